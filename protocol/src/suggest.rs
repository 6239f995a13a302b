//! The "did you mean" behind every mistyped name.

/// A hint is not worth more work than this, which compares 10,000 names of 20 letters.
const MOST_STEPS: usize = 4_000_000;

/// The known name closest to `typed`, if one is close enough to be a slip.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing two names costs the product of their lengths, and nobody types a longer one.
    if typed.len() > 256 {
        return None;
    }
    let typed = typed.to_lowercase();
    let length = typed.chars().count();
    let slips = (length / 3).clamp(1, 4);
    known
        .into_iter()
        .filter(|name| name.chars().count().abs_diff(length) <= slips)
        .take(MOST_STEPS / (length * length).max(1))
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= slips)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_near_misses_are_suggested() {
        let known = ["add", "multiply", "command"];
        assert_eq!(suggest("dad", known), Some("add"));
        assert_eq!(suggest("Multipy", known), Some("multiply"));
        assert_eq!(suggest("divide", known), None);
    }
}
