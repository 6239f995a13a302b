//! Turns the blocks of a prompt into a question. A block that cannot be passed on fails the prompt.

use std::fs;

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use swb_protocol::{AskParams, Error, ErrorKind, Image, Result};
use url::Url;

const LARGEST_LINKED_FILE: u64 = 256 * 1024;

/// Editors split a sentence at each mention, so the pieces are joined as they are. What is
/// mentioned goes into the context.
pub fn question(blocks: Vec<ContentBlock>, mut params: AskParams) -> Result<AskParams> {
    for block in blocks {
        match block {
            ContentBlock::Text(it) => params.question.push_str(&it.text),
            ContentBlock::Image(it) => {
                params.images.push(Image { mime_type: it.mime_type, data: it.data })
            }
            ContentBlock::ResourceLink(it) => mention(&mut params, &it.uri, linked_text(&it.uri)),
            ContentBlock::Resource(it) => match it.resource {
                Resource::TextResourceContents(it) => mention(&mut params, &it.uri, Some(it.text)),
                Resource::BlobResourceContents(it) => {
                    let mime_type = it.mime_type.filter(|kind| kind.starts_with("image/"));
                    let mime_type = mime_type.ok_or_else(|| unusable(&it.uri))?;
                    params.images.push(Image { mime_type, data: it.blob });
                }
                _ => return Err(unusable("a resource in the prompt")),
            },
            _ => return Err(unusable("a part of the prompt")),
        }
    }
    Ok(params)
}

fn mention(params: &mut AskParams, uri: &str, text: Option<String>) {
    params.question.push_str(&format!("<{uri}>"));
    if let Some(text) = text {
        let resource = format!("<resource uri={uri:?}>\n{}\n</resource>\n", text.trim_end());
        params.context.get_or_insert_default().push_str(&resource);
    }
}

/// The agent has no file tools of its own, so a link to a small text file is followed for it.
fn linked_text(uri: &str) -> Option<String> {
    let path = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()?;
    fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_LINKED_FILE)?;
    fs::read_to_string(path).ok()
}

fn unusable(what: &str) -> Error {
    ErrorKind::InvalidParams
        .error(format!("{what} is neither text nor an image, so the model cannot be given it"))
        .hint("Remove it, and send the prompt again.")
}
