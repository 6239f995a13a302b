//! The JSON-RPC 2.0 envelope. Only the envelope is read: params, results and errors stay text.

use std::fmt::{self, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::push_quoted;
use crate::scan::{self, Span};
use crate::{Error, ErrorKind, Json};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Id {
    Number(serde_json::Number),
    Text(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Request {
        id: Id,
        method: String,
        params: Option<Json>,
    },
    Notification {
        method: String,
        params: Option<Json>,
    },
    /// `id` is `None` when the peer could not tell which request it was refusing.
    Response {
        id: Option<Id>,
        outcome: Result<Json, Json>,
    },
}

struct Envelope<'a> {
    /// The inner `None` is a null.
    id: Option<Option<Id>>,
    method: Option<String>,
    params: Option<Span<'a>>,
    result: Option<Span<'a>>,
    error: Option<Span<'a>>,
}

impl Message {
    /// The error comes with the message's id, where that much could be read.
    pub fn parse(text: &str) -> Result<Self, (Option<Id>, Error)> {
        let text = unpadded(text);
        let Envelope { id, method, params, result, error } =
            Envelope::read(text).ok_or_else(|| diagnose(text))?;
        let params = params.map(Json::from);
        if id == Some(None) && method.is_some() {
            return Err((None, invalid("a request's id cannot be null")));
        }
        match (id.flatten(), method, error, result) {
            (Some(id), Some(method), ..) => Ok(Self::Request { id, method, params }),
            (None, Some(method), ..) => Ok(Self::Notification { method, params }),
            (id, None, Some(error), _) => Ok(Self::Response { id, outcome: Err(error.into()) }),
            (id, None, None, Some(result)) => Ok(Self::Response { id, outcome: Ok(result.into()) }),
            (id, ..) => Err((id, invalid("it has no method, result or error"))),
        }
    }

    /// A message's id and method, as [`Message::parse`] finds them, with no copy of its payload.
    pub fn peek(text: &str) -> Option<(Option<Id>, Option<String>)> {
        Envelope::read(unpadded(text)).map(|envelope| (envelope.id.flatten(), envelope.method))
    }

    /// Reads a successful reply in the memory that it came in. Anything else is given back.
    pub fn parse_result(bytes: Vec<u8>) -> Result<Self, Vec<u8>> {
        let mut reply_id = None;
        let result = Json::cut_from(bytes, |text| match Envelope::read(text)? {
            Envelope { id: Some(id), method: None, result, error: None, .. } => {
                reply_id = id;
                result
            }
            _ => None,
        })?;
        Ok(Self::Response { id: reply_id, outcome: Ok(result) })
    }

    /// Appends what stands before the payload to `head`, and returns the payload, so that a large
    /// one can be sent without a copy. The whole is those two and a closing brace.
    pub fn split(self, head: &mut String) -> Option<Json> {
        let (id, method, payload) = match self {
            Self::Request { id, method, params } => {
                (Some(Some(id)), Some(method), params.map(|params| (r#","params":"#, params)))
            }
            Self::Notification { method, params } => {
                (None, Some(method), params.map(|params| (r#","params":"#, params)))
            }
            Self::Response { id, outcome: Ok(result) } => {
                (Some(id), None, Some((r#","result":"#, result)))
            }
            Self::Response { id, outcome: Err(error) } => {
                (Some(id), None, Some((r#","error":"#, error)))
            }
        };
        head.push_str(r#"{"jsonrpc":"2.0""#);
        if let Some(id) = id {
            head.push_str(r#","id":"#);
            match id {
                Some(Id::Number(number)) => _ = write!(head, "{number}"),
                Some(Id::Text(text)) => push_quoted(head, &text),
                None => head.push_str("null"),
            }
        }
        if let Some(method) = method {
            head.push_str(r#","method":"#);
            push_quoted(head, &method);
        }
        let (key, payload) = payload?;
        head.push_str(key);
        Some(payload)
    }

    pub fn into_text(self) -> String {
        let mut head = String::with_capacity(64);
        let payload = self.split(&mut head);
        [head.as_str(), payload.as_ref().map_or("", Json::text), "}"].concat()
    }
}

impl<'a> Envelope<'a> {
    /// `None` if it is not an object, or a member is repeated or has the wrong type.
    fn read(text: &'a str) -> Option<Self> {
        let [mut id, mut method, mut params, mut result, mut error] = [None; 5];
        scan::members(text, |key, value| {
            let slot = match key {
                "id" => &mut id,
                "method" => &mut method,
                "params" => &mut params,
                "result" => &mut result,
                "error" => &mut error,
                _ => return Some(()),
            };
            slot.replace(value).is_none().then_some(())
        })?;
        let not_null = |span: &Span<'_>| span.text() != "null";
        Some(Self {
            id: id.map(read_id).transpose().ok()?,
            method: method.map_or(Ok(None), read_method).ok()?,
            params: params.filter(not_null),
            result,
            error: error.filter(not_null),
        })
    }
}

impl Id {
    /// The id as a number, even if the peer sent it back in quotes or as a float.
    pub fn as_u64(&self) -> Option<u64> {
        match self {
            Self::Number(number) => number.as_u64().or_else(|| {
                number.as_f64().filter(|n| n.fract() == 0.0 && *n >= 0.0).map(|n| n as u64)
            }),
            Self::Text(text) => text.parse().ok(),
        }
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self::Number(number.into())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Json::of(self).fmt(f)
    }
}

fn unpadded(text: &str) -> &str {
    crate::without_bom(text).trim_start()
}

fn read_id(id: Span<'_>) -> serde_json::Result<Option<Id>> {
    match id.text().parse::<u64>() {
        Ok(number) => Ok(Some(number.into())),
        Err(_) => serde_json::from_str(id.text()),
    }
}

fn read_method(name: Span<'_>) -> serde_json::Result<Option<String>> {
    match name.plain_string() {
        Some(name) => Ok(Some(name.to_owned())),
        None => serde_json::from_str(name.text()),
    }
}

fn diagnose(text: &str) -> (Option<Id>, Error) {
    match Json::from_text(text) {
        Err(error) => {
            let error = ErrorKind::Parse.error(format!("the message is not JSON: {error}"));
            (
                None,
                error.hint("Send one JSON-RPC 2.0 object per line, or per Content-Length frame."),
            )
        }
        Ok(json) if json.is_object() => (
            json.members().read("id"),
            invalid("a member is repeated, or its id or method has the wrong type"),
        ),
        Ok(_) => (None, invalid("it is not an object, and batches are not supported")),
    }
}

fn invalid(reason: &str) -> Error {
    ErrorKind::InvalidRequest
        .error(format!("the message is not JSON-RPC: {reason}"))
        .hint(r#"A request looks like {"jsonrpc":"2.0","id":1,"method":"tools/list"}"#)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn payloads_pass_through_verbatim() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        for payload in ["null", r#"{"b":1.10,"a":"\ud83d"}"#, "1e999", &deep] {
            let text = format!(r#"{{"jsonrpc":"2.0","id":"x","result":{payload}}}"#);
            assert_eq!(Message::parse(&text).unwrap().into_text(), text);
            assert_eq!(Message::parse_result(text.clone().into()).unwrap().into_text(), text);
        }
        let latin1 = b"{\"id\":1,\"result\":\"caf\xe9\"}".to_vec();
        assert_eq!(Message::parse_result(latin1.clone()), Err(latin1));
    }

    #[test]
    fn malformed_messages_keep_their_id_where_they_have_one() {
        for (text, id, kind) in [
            ("{oops", None, ErrorKind::Parse),
            (r#"{"id":null,"method":"m"}"#, None, ErrorKind::InvalidRequest),
            (r#"[1,"m",{},1,1]"#, None, ErrorKind::InvalidRequest),
            (r#"{"id":7}"#, Some(7), ErrorKind::InvalidRequest),
            (r#"{"id":7,"method":3}"#, Some(7), ErrorKind::InvalidRequest),
            (r#"{"id":7,"method":"a","method":"b"}"#, Some(7), ErrorKind::InvalidRequest),
            (r#"{"id":{},"method":"m"}"#, None, ErrorKind::InvalidRequest),
        ] {
            let (found, error) = Message::parse(text).unwrap_err();
            assert_eq!((found, error.kind), (id.map(Id::from), kind), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn requests_round_trip(id: String, method: String, params: Option<Vec<String>>) {
            let request = || Message::Request {
                id: Id::Text(id.clone()),
                method: method.clone(),
                params: params.as_ref().map(Json::of),
            };
            prop_assert_eq!(Message::parse(&request().into_text()).unwrap(), request());
        }
    }
}
