//! Names for chats that were given none: easy to say, to type and to tell apart.

use std::hash::{BuildHasher, RandomState};

const FIRST: &str = "amber bold brisk calm clear coral crisp dusky eager early fair gentle glad \
    golden green hazel jolly keen lively lucky mellow misty noble olive quiet rapid rosy silver \
    snowy sunny swift warm";
const SECOND: &str = "aspen badger birch brook cedar comet crane delta falcon fern finch fjord fox \
    grove harbor heron island lark lynx maple meadow moss otter owl pine raven reef river robin \
    summit willow wren";

/// A name such as `misty-heron` that `taken` does not know.
pub fn fresh(taken: impl Fn(&str) -> bool) -> String {
    let pick = |words: &'static str| {
        let words: Vec<_> = words.split(' ').collect();
        words[RandomState::new().hash_one(()) as usize % words.len()]
    };
    let stem = format!("{}-{}", pick(FIRST), pick(SECOND));
    let numbered = (2_u64..).map(|number| format!("{stem}-{number}"));
    [stem.clone()].into_iter().chain(numbered).find(|name| !taken(name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_taken_name_gets_a_number() {
        assert!(super::fresh(|name| !name.ends_with("-3")).ends_with("-3"));
        assert_eq!(super::fresh(|_| false).split('-').count(), 2);
    }
}
