//! Where a tool's result goes, and which part of it.

use std::fs;
use std::path::PathBuf;

use swb_protocol::{ErrorKind, Json, Result};

use super::Format;
use crate::cli::input::usage;
use crate::cli::ui::results::{self, JsonView, Piece};

#[derive(clap::Args)]
pub struct Output {
    /// Write the result's text, or its image, to this file
    #[arg(short, long = "output", value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print only the result's structuredContent
    #[arg(long)]
    structured: bool,
    /// Print nothing on stdout if the tool answers with an error
    #[arg(long)]
    fail: bool,
}

impl Output {
    /// Refuses before the call what would lose its result afterwards.
    pub fn check(&self) -> Result<()> {
        let Some(file) = &self.output else { return Ok(()) };
        let has_folder =
            std::path::absolute(file).is_ok_and(|file| file.parent().is_some_and(|it| it.is_dir()));
        match has_folder && !file.is_dir() {
            true => Ok(()),
            false => {
                Err(usage(format!("{} is a folder, or its folder does not exist", file.display())))
            }
        }
    }

    pub fn deliver(&self, tool: &str, result: &Json, format: Format) -> Result<()> {
        let view = JsonView::of(result);
        if view.is_true("isError") {
            let failed = format!("{tool} answered with an error");
            if self.fail || self.structured || self.output.is_some() {
                let said = text_of(&results::of_tool(&view));
                return Err(ErrorKind::ServerError.error(format!("{failed}: {said}")));
            }
            format.show(result, |_| results::show(results::of_tool(&view)))?;
            return Err(ErrorKind::ServerError.error(failed));
        }
        let pieces = match (self.structured, view.get("structuredContent")) {
            (true, Some(structured)) => vec![Piece::Json(structured.raw())],
            (true, None) => {
                let said = text_of(&results::of_tool(&view));
                let message = format!("{tool} ran, but its result has no structuredContent");
                return Err(ErrorKind::ServerError.error(message).hint(format!("It said: {said}")));
            }
            (false, _) if format.json && self.output.is_none() => {
                return format.show(result, |_| Ok(()));
            }
            (false, _) if format.json => vec![Piece::Json(result.text())],
            (false, _) => results::of_tool(&view),
        };
        self.write(pieces)
    }

    /// The file takes the first image, audio or blob, or else all the text. The rest is printed.
    fn write(&self, mut pieces: Vec<Piece>) -> Result<()> {
        let Some(file) = &self.output else { return results::show(pieces) };
        let first_file = pieces.iter().enumerate().find_map(|(at, piece)| match piece {
            Piece::File { bytes, .. } => Some((at..at + 1, fs::write(file, bytes))),
            _ => None,
        });
        let (taken, written) =
            first_file.unwrap_or_else(|| (0..pieces.len(), fs::write(file, text_of(&pieces))));
        if written.is_ok() {
            pieces.drain(taken);
        }
        results::show(pieces)?;
        written.map_err(|error| {
            ErrorKind::Internal.error(format!(
                "cannot write {}, so the result was printed: {error}",
                file.display()
            ))
        })
    }
}

fn text_of(pieces: &[Piece]) -> String {
    let texts = pieces.iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        Piece::Json(raw) => Some(*raw),
        Piece::File { .. } => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}
