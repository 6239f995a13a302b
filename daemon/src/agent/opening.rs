//! The messages that open a turn: a server's prompt, and the question with what is attached
//! to it. An attachment that cannot be had fails the turn before it costs a token.

use swb_protocol::{AskParams, ChatMessage, ErrorKind, Image, ReadParams, Result, Role, suggest};

use super::content;
use crate::access::Audience;
use crate::blocking;
use crate::config::server_name::readings;
use crate::tools::{Kind, Requester, Tools};

#[derive(Default)]
pub struct Opening {
    pub messages: Vec<ChatMessage>,
    /// The images and PDFs among the client's files, by name.
    pub files: Vec<(String, Image)>,
}

/// Fails on params that contradict each other, and on a history that no API would take.
pub fn check(params: &AskParams) -> Result<()> {
    let wrong = |what: String| Err(ErrorKind::InvalidParams.error(what));
    if params.chat.is_some() && !params.messages.is_empty() {
        return wrong("give either a `chat`, which keeps its own history, or `messages`".into());
    }
    if params.no_tools && !params.servers.is_empty() {
        return wrong("`noTools` and `servers` cannot be combined".into());
    }
    if params.max_rounds == Some(0) {
        return wrong("`maxRounds` must be above zero".into());
    }
    let mut open: Vec<&str> = Vec::new();
    for message in params.messages.iter().chain([&ChatMessage::default()]) {
        if message.role == Role::Tool {
            let id = message.tool_call_id.as_deref().unwrap_or_default();
            let Some(at) = open.iter().position(|it| *it == id) else {
                return wrong(format!(
                    "in `messages`, the result {id:?} follows no call with that id"
                ));
            };
            open.swap_remove(at);
        } else if let Some(id) = open.first() {
            return wrong(format!("in `messages`, the call {id:?} is not followed by its result"));
        } else {
            open.extend(message.tool_calls.iter().map(|call| call.id.as_str()));
        }
    }
    Ok(())
}

pub async fn read(tools: &Tools, who: &Requester, params: &AskParams) -> Result<Opening> {
    let mut messages = match &params.prompt {
        Some(prompt) => content::prompt_messages(&tools.prompt(who, prompt.clone()).await?),
        None => Vec::new(),
    };
    let mut question = ChatMessage::new(Role::User, "");
    for given in &params.resources {
        let resource = locate(tools, who, given, &params.servers).await?;
        content::attach(&mut question, &tools.read(who, resource).await?);
    }
    let mut files = Vec::new();
    for file in params.files.iter().cloned() {
        let size = file.data.len();
        let attach = move || content::attach_file(&mut question, &file).map(|it| (question, it));
        let picture;
        (question, picture) = blocking::compute(size, attach).await?;
        files.extend(picture);
    }
    if let Some(context) = &params.context {
        content::add_text(&mut question, &format!("<context>\n{}\n</context>", context.trim_end()));
    }
    content::add_text(&mut question, &params.question);
    question.images.extend(params.images.iter().cloned());
    if !question.content.trim().is_empty() || !question.images.is_empty() {
        messages.push(question);
    }
    let awaits_answer =
        params.messages.last().is_some_and(|it| matches!(it.role, Role::User | Role::Tool));
    if messages.is_empty() && !awaits_answer {
        return Err(ErrorKind::InvalidParams
            .error("there is no question")
            .hint("Give a question, or a prompt that has messages."));
    }
    Ok(Opening { messages, files })
}

/// Finds the server of a `URI` or a `SERVER:URI`. A bare URI must be offered by exactly one of
/// `servers`, or of all servers if that is empty.
async fn locate(
    tools: &Tools,
    who: &Requester,
    given: &str,
    servers: &[String],
) -> Result<ReadParams> {
    let at = |server: &str, uri: &str| ReadParams {
        server: server.into(),
        uri: uri.into(),
        session: None,
    };
    if let Some((server, uri)) = splits(given).find(|(server, _)| tools.entry(who, server).is_ok())
    {
        return Ok(at(server, uri));
    }
    let resources = tools.list(who, Kind::Resources, servers).await?;
    let mut owners = resources.view.servers_with(given);
    if owners.is_empty() {
        owners = tools.list(who, Kind::Templates, servers).await?.view.servers_with(given);
    }
    match owners.as_slice() {
        [server] => Ok(at(server, given)),
        [] => {
            let near = suggest(
                given,
                resources.view.shown_to(Audience::All).map(|it| it.item.key.as_str()),
            );
            let hint = match (near, resources.pending.first()) {
                (_, Some(server)) => {
                    format!("Server {server:?} is still starting. SERVER:URI waits for it.")
                }
                (Some(near), _) => format!("Did you mean {near}?"),
                _ => "See `swb resources`, or name the server: SERVER:URI".into(),
            };
            Err(ErrorKind::UnknownName
                .error(format!("no server lists the resource {given:?}"))
                .hint(hint))
        }
        [first, ..] => Err(ErrorKind::InvalidParams
            .error(format!("several servers offer {given:?}: {}", owners.join(", ")))
            .hint(format!("Name one: {first}:{given}"))),
    }
}

/// The ways to read `given` as `SERVER:URI`. A server's name is often its URIs' scheme too, so the
/// colon of `://` is not one of them.
fn splits(given: &str) -> impl Iterator<Item = (&str, &str)> {
    let halves =
        Vec::from_iter(readings(given, ':').filter_map(|(server, uri)| Some((server, uri?))));
    halves.into_iter().rev().take_while(|(_, uri)| !uri.starts_with("//"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheme_is_not_a_server() {
        assert_eq!(splits("demo://guide:1").next(), None);
        assert_eq!(splits("demo:demo://guide").collect::<Vec<_>>(), [("demo", "demo://guide")]);
    }
}
