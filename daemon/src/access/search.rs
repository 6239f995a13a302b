//! Ranks tools against a query with BM25.
//!
//! A few keywords are taken as they are. In a sentence, the words that any question has count for
//! little, synonyms count a little, and so does the fit of a tool's whole server.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::terms::{is_stop_word, stem, synonyms, words};

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// A word in a tool's name counts as this many in its description.
const NAME_WEIGHT: f32 = 3.0;
/// A description says first what the tool does. After this many words come examples and notes.
const OPENING_WORDS: usize = 30;
const LATER_WEIGHT: f32 = 0.5;
const STOP_WEIGHT: f32 = 0.1;
const SYNONYM_WEIGHT: f32 = 0.3;
/// The share of the mean score of its server's tools that a match gets on top.
const SERVER_WEIGHT: f32 = 0.3;
/// A query of no more words than this is keywords, whichever they are.
const KEYWORDS: usize = 3;
/// A query is a sentence or two. The rest of a pasted page adds only time.
const QUERY_TERMS: usize = 64;

#[derive(Default)]
pub struct Index {
    terms: HashMap<String, usize>,
    /// For each term, the documents that have it and how often.
    postings: Vec<Vec<(u32, f32)>>,
    lengths: Vec<f32>,
    /// How many documents each server has. Those of one server are neighbours.
    servers: Vec<usize>,
}

pub struct Document<'a> {
    pub server: &'a str,
    pub name: String,
    pub description: String,
    pub parameters: String,
}

impl Index {
    pub fn new<'a>(documents: impl Iterator<Item = Document<'a>>) -> Self {
        let mut index = Self::default();
        // Stemming is the costly part, and few words are new.
        let mut term_of_word: HashMap<String, usize> = HashMap::default();
        let mut last_server = None;
        for (number, document) in (0..).zip(documents) {
            if last_server.replace(document.server) != Some(document.server) {
                index.servers.push(0);
            }
            *index.servers.last_mut().expect("one was just added") += 1;
            let mut length = 0.0;
            let mut count = |word: &str, weight: f32| {
                let term = term_of_word.get(word).copied().unwrap_or_else(|| {
                    *term_of_word.entry(word.to_owned()).or_insert(index.term(&stem(word)))
                });
                match index.postings[term].last_mut() {
                    Some((last, frequency)) if *last == number => *frequency += weight,
                    _ => index.postings[term].push((number, weight)),
                }
                length += weight;
            };
            words(document.server, |word| count(word, NAME_WEIGHT));
            words(&document.name, |word| count(word, NAME_WEIGHT));
            let mut weights = std::iter::repeat_n(1.0, OPENING_WORDS);
            words(&document.description, |word| {
                count(word, weights.next().unwrap_or(LATER_WEIGHT))
            });
            words(&document.parameters, |word| count(word, 1.0));
            index.lengths.push(length);
        }
        index
    }

    /// The positions of the documents that match, best first.
    pub fn search(&self, query: &str) -> Vec<usize> {
        let (wanted, is_sentence) = weighted_terms(query);
        let count = self.lengths.len() as f32;
        let average = self.lengths.iter().sum::<f32>() / count;
        let mut scores = vec![0.0; self.lengths.len()];
        for (term, weight) in &wanted {
            let Some(postings) = self.terms.get(term).map(|at| &self.postings[*at]) else {
                continue;
            };
            let holders = postings.len() as f32;
            let rarity = (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln();
            for &(document, frequency) in postings {
                let damping = K1 * (1.0 - B + B * self.lengths[document as usize] / average);
                scores[document as usize] +=
                    weight * rarity * frequency * (K1 + 1.0) / (frequency + damping);
            }
        }
        let mut found: Vec<usize> = (0..scores.len()).filter(|&at| scores[at] > 0.0).collect();
        if is_sentence {
            self.favour_fitting_servers(&mut scores);
        }
        found.sort_by(|&a, &b| f32::total_cmp(&scores[b], &scores[a]));
        found
    }

    fn favour_fitting_servers(&self, mut scores: &mut [f32]) {
        for &size in &self.servers {
            let own = scores.split_off_mut(..size).expect("each document has a score");
            let mean = own.iter().sum::<f32>() / size as f32;
            for score in own.iter_mut() {
                *score += SERVER_WEIGHT * mean;
            }
        }
    }

    fn term(&mut self, term: &str) -> usize {
        let next = self.postings.len();
        let at = *self.terms.entry(term.to_owned()).or_insert(next);
        self.postings.resize_with(next.max(at + 1), Vec::new);
        at
    }
}

/// A query's terms with their weights, and whether it is a sentence.
fn weighted_terms(query: &str) -> (IndexMap<String, f32>, bool) {
    let mut terms: IndexMap<String, f32> = IndexMap::new();
    words(query, |word| {
        if terms.len() < QUERY_TERMS {
            let weight = if is_stop_word(word) { STOP_WEIGHT } else { 1.0 };
            let known = terms.entry(stem(word).into_owned()).or_default();
            *known = known.max(weight);
        }
    });
    if terms.len() <= KEYWORDS || terms.values().all(|weight| *weight == 1.0) {
        for weight in terms.values_mut() {
            *weight = 1.0;
        }
        return (terms, false);
    }
    for group in synonyms() {
        if group.iter().any(|term| terms.get(&**term) == Some(&1.0)) {
            for term in group {
                terms.entry(term.into_owned()).or_insert(SYNONYM_WEIGHT);
            }
        }
    }
    (terms, true)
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
            ("help faq", "Tells you what you can do with this, and how to do it if you want to"),
        ];
        let index = Index::new(tools.iter().map(|(name, text)| {
            let (server, name) = name.split_once(' ').unwrap();
            Document {
                server,
                name: name.into(),
                description: text.to_string(),
                parameters: "".into(),
            }
        }));
        for (query, first) in [
            ("reading files", 0),
            ("list directory", 1),
            ("github", 2),
            ("明天天气", 3),
            ("爱好", 4),
            ("QUERIES", 3),
            ("Can you tell me what I have to do if I want to open an issue?", 2),
            ("I want to make a ticket", 2),
        ] {
            assert_eq!(index.search(query).first(), Some(&first), "{query}");
        }
        assert_eq!(index.search("zebra ???"), [0usize; 0]);
    }
}
