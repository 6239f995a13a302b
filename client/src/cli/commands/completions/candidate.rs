//! One suggestion for the shell to offer.

/// A whole word that could stand at the cursor.
pub struct Candidate {
    pub word: String,
    pub about: String,
}

impl Candidate {
    pub fn new(word: impl Into<String>, about: Option<impl ToString>) -> Self {
        Self { word: word.into(), about: about.map(|it| it.to_string()).unwrap_or_default() }
    }

    pub fn bare(word: impl Into<String>) -> Self {
        Self::new(word, None::<&str>)
    }
}
