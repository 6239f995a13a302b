//! Tells the user of a model's key in a project's `.env`. That file is never used for models, or a
//! cloned project could send questions, and the user's own key, wherever it liked.

use std::path::{Path, PathBuf};

use super::files::disk::read_text;
use super::files::dotenv;
use crate::blocking;

const USUAL: [&str; 6] = [
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OLLAMA_HOST",
    "SWB_MODEL",
];
const LARGEST_FILE: usize = 1 << 20;

/// A hint for a model's `fault`, if a `.env` in one of `folders` has the variable that is missing.
/// `own_file` is the user's `.env`.
pub async fn hint(fault: &str, folders: Vec<PathBuf>, own_file: &Path) -> Option<String> {
    let named = fault.split_once("the variable ").and_then(|(_, rest)| rest.split(' ').next());
    let wanted: Vec<String> = match named {
        Some(name) => vec![name.to_owned()],
        None if fault.contains("no model is") => USUAL.map(str::to_owned).into(),
        None => return None,
    };
    let own_file = own_file.to_owned();
    let subject = format!("the .env in {:?}", folders.first()?);
    let look = move || {
        let mut files = folders.iter().map(|it| it.join(".env")).filter(|it| *it != own_file);
        files.find_map(|file| {
            let values = dotenv::parse(&file, &read_text(&file, LARGEST_FILE).ok()??).ok()?;
            let name = wanted.iter().find(|name| values.contains_key(*name))?;
            let file = file.display();
            let own_file = own_file.display();
            Some(format!(
                "{file} has {name}, but a project's .env is not read for models. \
                 Export it, or put it in {own_file}"
            ))
        })
    };
    blocking::run(subject, look).await.ok()?
}
