//! The messages that open a turn: a server's prompt, and the question with what is attached
//! to it. An attachment that cannot be had fails the turn before it costs a token.

use swb_protocol::{AskParams, ChatMessage, ErrorKind, ReadParams, Result, Role, suggest};

use super::content;
use crate::access::Audience;
use crate::tools::{Kind, Requester, Tools};

pub async fn messages(
    tools: &Tools,
    who: &Requester,
    params: &AskParams,
) -> Result<Vec<ChatMessage>> {
    let mut messages = match &params.prompt {
        Some(prompt) => content::prompt_messages(&tools.prompt(who, prompt.clone()).await?),
        None => Vec::new(),
    };
    let mut question = ChatMessage::new(Role::User, "");
    for given in &params.resources {
        let resource = locate(tools, who, given, &params.servers).await?;
        content::attach(&mut question, &tools.read(who, resource).await?);
    }
    if let Some(context) = &params.context {
        content::add_text(&mut question, &format!("<context>\n{}\n</context>", context.trim_end()));
    }
    content::add_text(&mut question, &params.question);
    question.images.extend(params.images.iter().cloned());
    if !question.content.trim().is_empty() || !question.images.is_empty() {
        messages.push(question);
    }
    if messages.is_empty() {
        return Err(ErrorKind::InvalidParams
            .error("there is no question")
            .hint("Give a question, or a prompt that has messages."));
    }
    Ok(messages)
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
    let halves = given.match_indices(':').map(|(at, _)| (&given[..at], &given[at + 1..]));
    halves.take_while(|(_, uri)| !uri.starts_with("//"))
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
