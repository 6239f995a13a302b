//! Several servers' instructions as one text of bounded length, for a merged view or the agent.

use swb_protocol::{Problem, Severity, swb_command};

const LONGEST_PROBLEM: usize = 240;

/// Which servers are missing and why, then each server's own text, in `room` UTF-16 units. No
/// server's text crowds out another's. `None` if there is nothing to say.
pub fn merged(problems: &[Problem], sections: &[(String, String)], room: usize) -> Option<String> {
    let missing: Vec<String> =
        problems.iter().filter_map(missing_server).map(|line| format!("- {line}")).collect();
    let mut parts = Vec::new();
    if !missing.is_empty() {
        let heading = "## Unavailable servers\n\nIf these are needed, tell the user what to run.";
        parts.push(format!("{heading}\n{}", missing.join("\n")));
    }
    parts.extend(sections.iter().map(|(server, text)| format!("## {server}\n\n{}", text.trim())));
    (!parts.is_empty()).then(|| fit(parts, room))
}

/// What the host is told of a server that is left out of its lists.
pub fn missing_server(problem: &Problem) -> Option<String> {
    let server = problem.server.as_deref().filter(|_| problem.severity == Severity::Error)?;
    let cause = problem.message.lines().next().unwrap_or_default();
    let cause = clipped(cause.trim_end_matches(". It last printed:"), LONGEST_PROBLEM);
    // The errors for a missing login or missing trust end in the command that helps.
    let step = problem.hint.as_deref().filter(|hint| hint.contains("swb trust"));
    Some(match step {
        _ if cause.contains("swb login") => cause,
        Some(step) => format!("{cause}. {step}"),
        None => format!("{cause}. Run: {}", swb_command("doctor --server=", &[server])),
    })
}

/// Joins `parts` within `room`. The short ones stay whole, and the long ones share what is left.
fn fit(mut parts: Vec<String>, mut room: usize) -> String {
    const GAP: &str = "\n\n";
    let mut shortest_first: Vec<&mut String> = parts.iter_mut().collect();
    shortest_first.sort_by_cached_key(|part| length(part));
    let mut left = shortest_first.len();
    for part in shortest_first {
        *part = clipped(part, (room / left).saturating_sub(GAP.len()));
        room = room.saturating_sub(length(part) + GAP.len());
        left -= 1;
    }
    parts.retain(|part| !part.is_empty());
    parts.join(GAP)
}

fn clipped(text: &str, most: usize) -> String {
    if length(text) <= most {
        return text.to_owned();
    }
    let mut used = 0;
    let kept = text.chars().take_while(|c| {
        used += c.len_utf16();
        used < most
    });
    kept.chain((most > 0).then_some('…')).collect()
}

fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_instructions_share_the_room_and_short_ones_stay_whole() {
        const LONGEST: usize = 2048;
        let merged = |problems, sections: &[_]| merged(problems, sections, LONGEST);
        let section = |name: &str, text: String| (name.to_owned(), text);
        let sections = [
            section("a", "a".repeat(5000)),
            section("b", "Be brief.".into()),
            section("c", "😀".repeat(5000)),
        ];
        let text = merged(&[], &sections).unwrap();
        assert!((LONGEST - 8..=LONGEST).contains(&length(&text)), "{}", length(&text));
        assert!(text.contains("a…\n\n## b\n\nBe brief.\n\n## c\n\n😀"), "{text}");
        assert!(text.matches('a').count().abs_diff(2 * text.matches('😀').count()) < 8);
        assert!(length(&merged(&[], &vec![section("a", "text".into()); 3000]).unwrap()) <= LONGEST);
        assert_eq!(merged(&[], &[]), None);
    }
}
