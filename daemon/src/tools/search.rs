//! Ranks tools against a query with BM25.
//!
//! Words are split at case changes and punctuation, so `getUserName` and `get_user_name` read
//! alike. Chinese, Japanese and Korean have no spaces to split at, so they are indexed by single
//! characters and by pairs.

use foldhash::HashMap;

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// A word in a tool's name counts as this many in its description.
const NAME_WEIGHT: f32 = 3.0;
/// A query is a few words. The rest of a pasted page adds only time.
const QUERY_TERMS: usize = 64;

pub struct Index {
    /// For each term, the documents that have it and how often.
    postings: HashMap<String, Vec<(u32, f32)>>,
    lengths: Vec<f32>,
}

impl Index {
    /// Each document is a name and the text that describes it.
    pub fn new(documents: impl Iterator<Item = (String, String)>) -> Self {
        let mut index = Self { postings: HashMap::default(), lengths: Vec::new() };
        for (number, (name, text)) in (0..).zip(documents) {
            let mut length = 0.0;
            for (field, weight) in [(name, NAME_WEIGHT), (text, 1.0)] {
                terms(&field, |term| {
                    index.count(term, number, weight);
                    length += weight;
                });
            }
            index.lengths.push(length);
        }
        index
    }

    /// The positions of the documents that match, best first.
    pub fn search(&self, query: &str) -> Vec<usize> {
        let mut wanted: Vec<String> = Vec::new();
        terms(query, |term| {
            if wanted.len() < QUERY_TERMS && !wanted.iter().any(|known| known == term) {
                wanted.push(term.to_owned());
            }
        });
        let count = self.lengths.len() as f32;
        let average = self.lengths.iter().sum::<f32>() / count;
        let mut scores = vec![0.0; self.lengths.len()];
        for postings in wanted.iter().filter_map(|term| self.postings.get(term)) {
            let holders = postings.len() as f32;
            let rarity = (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln();
            for &(document, frequency) in postings {
                let damping = K1 * (1.0 - B + B * self.lengths[document as usize] / average);
                scores[document as usize] +=
                    rarity * frequency * (K1 + 1.0) / (frequency + damping);
            }
        }
        let mut found: Vec<usize> = (0..scores.len()).filter(|&at| scores[at] > 0.0).collect();
        found.sort_by(|&a, &b| f32::total_cmp(&scores[b], &scores[a]));
        found
    }

    fn count(&mut self, term: &str, document: u32, weight: f32) {
        match self.postings.get_mut(term) {
            Some(postings) => match postings.last_mut() {
                Some((last, frequency)) if *last == document => *frequency += weight,
                _ => postings.push((document, weight)),
            },
            None => drop(self.postings.insert(term.to_owned(), vec![(document, weight)])),
        }
    }
}

fn terms(text: &str, mut found: impl FnMut(&str)) {
    // `run` is a whole word such as `github`, and `part` its piece since the last capital: `hub`.
    let mut run = String::new();
    let mut part = 0;
    let mut previous = ' ';
    for c in text.chars().chain([' ']) {
        let in_word = c.is_alphanumeric() && !is_unspaced(c);
        if part < run.len() && (!in_word || c.is_uppercase() && previous.is_lowercase()) {
            found(stem(&run[part..]));
            if !in_word && part > 0 {
                found(stem(&run));
            }
            part = run.len();
        }
        if in_word && c.is_ascii() {
            run.push(c.to_ascii_lowercase());
        } else if in_word {
            run.extend(c.to_lowercase());
        } else {
            run.clear();
            part = 0;
        }
        if is_unspaced(c) {
            found(c.encode_utf8(&mut [0; 4]));
            if is_unspaced(previous) {
                found(&String::from_iter([previous, c]));
            }
        }
        previous = c;
    }
}

/// Lets `files`, `file` and `filed`, or `queries` and `query`, meet.
fn stem(word: &str) -> &str {
    let endings: &[&str] = match word.as_bytes() {
        [.., b's', b's'] => &[],
        [.., b's'] => &["ies", "es", "s"],
        [.., b'g' | b'd' | b'e' | b'y'] => &["e", "y", "ing", "ed"],
        _ => &[],
    };
    let mut stems = endings.iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= 3).unwrap_or(word)
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tool_that_a_person_means_comes_first() {
        let tools = [
            ("fs read_file", "Read the contents of a file"),
            ("fs listDirectories", "Shows files and folders in a directory"),
            ("hub create_issue", "Opens an issue on GitHub"),
            ("天气 query", "查询城市的天气预报"),
            ("profile hobby", "查询用户的爱好"),
        ];
        let index =
            Index::new(tools.iter().map(|(name, text)| (name.to_string(), text.to_string())));
        for (query, first) in [
            ("reading files", 0),
            ("list directory", 1),
            ("github", 2),
            ("明天天气", 3),
            ("爱好", 4),
            ("QUERIES", 3),
        ] {
            assert_eq!(index.search(query).first(), Some(&first), "{query}");
        }
        assert_eq!(index.search("zebra ???"), [0usize; 0]);
    }
}
