//! Makes the best of output that is not one clean message, so that a sloppy server costs at most
//! the call that it garbled, and leaves none waiting.

use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{Error, ErrorKind, FrameError, Json, Message};

use super::link::Link;

/// What looks like a reply inside other text may be a debug line, with the real reply to follow.
const GRACE: Duration = Duration::from_millis(250);

/// A message that a server is printing over several lines.
#[derive(Default)]
pub struct Unfinished {
    text: Vec<u8>,
    depth: usize,
}

impl Link {
    pub fn recover(self: &Arc<Self>, text: &str, error: &Error, parent: Option<u64>) {
        // Revision 2025-03-26 allows batches, and some servers forget a newline.
        let parts = serde_json::from_str(text).ok().unwrap_or_else(|| values(text));
        let messages: Vec<Message> =
            parts.iter().filter_map(|part| Message::parse(part.text()).ok()).collect();
        if !messages.is_empty() {
            for message in messages {
                self.dispatch(message, parent);
            }
            return;
        }
        self.server_log.record("stdout", text);
        let Some(id) = reply_id(text, text).filter(|id| self.is_open(*id)) else { return };
        let embedded =
            text.find('{').and_then(|at| Message::parse(values(&text[at..]).first()?.text()).ok());
        let link = Arc::clone(self);
        let what = format!("sent a reply that cannot be read ({})", error.message);
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            if let Some(reply @ Message::Response { .. }) = embedded {
                link.dispatch(reply, None);
            }
            link.fail(id, &what);
        });
    }

    pub fn receive_oversized(&self, error: &FrameError) {
        self.server_log.record("swb", &format!("dropped: {error}"));
        if let FrameError::TooLarge { head, tail, .. } = error
            && let Some(id) = reply_id(head, tail)
        {
            self.fail(id, &format!("sent a reply that was dropped: {error}"));
        }
    }

    fn fail(&self, id: u64, what: &str) {
        self.finish(id, Err(self.error(ErrorKind::OutcomeUnknown, what)));
    }
}

impl Unfinished {
    pub fn is_open(&self) -> bool {
        self.depth > 0
    }

    /// Passes a line of stdout to the link, or keeps it until the message that it is part of is whole.
    /// Pretty-printed JSON opens a bracket only at the end of a line, and closes one at the start.
    pub fn feed(&mut self, link: &Arc<Link>, line: &[u8]) {
        let whole = line.starts_with(b"{\"") && line.ends_with(b"}");
        if self.depth == 0 && line != b"{" || whole {
            return link.receive(line, None);
        }
        self.text.extend_from_slice(line);
        self.depth += usize::from(matches!(line.last(), Some(b'{' | b'[')));
        self.depth -= usize::from(matches!(line.first(), Some(b'}' | b']')));
        let is_json = line.first().is_some_and(|first| b"\"{}[]-0123456789tfn".contains(first));
        if self.depth == 0 || !is_json || self.text.len() > crate::wire::message_limit() {
            link.receive(&std::mem::take(self).text, None);
        }
    }
}

/// The JSON values that `text` starts with.
fn values(text: &str) -> Vec<Json> {
    serde_json::Deserializer::from_str(text).into_iter().map_while(Result::ok).collect()
}

/// The id of a reply that cannot be parsed. SDKs put it before the result or at the very end.
fn reply_id(head: &str, tail: &str) -> Option<u64> {
    let number_after = |text: &str| {
        let text = text.trim_start().strip_prefix(':')?.trim_start().trim_start_matches('"');
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        Some((digits.parse::<u64>().ok()?, rest.matches(['}', ']']).count()))
    };
    let body =
        ["\"result\"", "\"error\"", "\"method\""].iter().filter_map(|key| head.find(key)).min();
    let (envelope, rest) = head.split_at(body.unwrap_or(head.len()));
    if rest.starts_with("\"method\"")
        || !(head.contains("\"jsonrpc\"") || tail.contains("\"jsonrpc\""))
    {
        return None;
    }
    let in_front = envelope.split_once("\"id\"").and_then(|(_, after)| number_after(after));
    let behind =
        || number_after(tail.rsplit_once("\"id\"")?.1).filter(|(_, closers)| *closers == 1);
    in_front.or_else(behind).map(|(id, _)| id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_reply_is_traced_to_its_request_and_no_other() {
        for (text, id) in [
            (r#"{"jsonrpc": "2.0", "id": 7, "result": {"id": 3, "x": NaN}}"#, Some(7)),
            (r#"{"result":{"id":3,"x":NaN},"jsonrpc":"2.0","id":7}"#, Some(7)),
            (r#"{"result":{"x":NaN},"id":"7","jsonrpc":"2.0"}"#, Some(7)),
            (r#"working...{"jsonrpc":"2.0","id":7,"result":{}}"#, Some(7)),
            (r#"{"jsonrpc":"2.0","id":7}"#, Some(7)),
            (r#"{"jsonrpc":"2.0","result":{"x":NaN,"id":3}}"#, None),
            (r#"got {"jsonrpc":"2.0","id":7,"method":"tools/call"}"#, None),
            (r#"{"level":"info","id":7,"result":NaN}"#, None),
        ] {
            assert_eq!(reply_id(text, text), id, "{text}");
        }
    }
}
