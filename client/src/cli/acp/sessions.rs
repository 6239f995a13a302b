//! The editor's open sessions, by id. An id is the name of a chat, which its first turn creates.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, thread};

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    CloseSessionResponse, ListSessionsRequest, ListSessionsResponse, LoadSessionRequest,
    LoadSessionResponse, NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse,
    SessionId, SessionInfo,
};
use parking_lot::Mutex;
use swb_protocol::{AskParams, ChatsList, Empty, Error, ErrorKind, Result};

use super::editor::{EditorConnection, reply};
use super::session::{self, AcpSession, Opening, SessionHandle};

const PREFIX: &str = "acp-";
const FOLDER_LETTERS: usize = 24;

pub struct AcpSessions {
    /// What the command line says about every turn.
    flags: AskParams,
    open: Mutex<HashMap<SessionId, SessionHandle>>,
}

impl AcpSessions {
    pub fn new(flags: AskParams) -> Self {
        Self { flags, open: Mutex::default() }
    }

    pub fn create(
        &self,
        NewSessionRequest { cwd, mcp_servers, .. }: NewSessionRequest,
        responder: Responder<NewSessionResponse>,
        editor: EditorConnection,
    ) {
        let id = SessionId::new(chat_name(&cwd, fastrand::u32(..)));
        match AcpSession::new(id.clone(), cwd, mcp_servers, self.flags.clone(), editor) {
            Ok(session) => {
                drop(self.open.lock().insert(id, session.start(Opening::New(responder))))
            }
            Err(error) => reply(responder, Err(error)),
        }
    }

    /// A session that is already open is closed first, since its folder and servers may differ.
    pub fn load(
        &self,
        LoadSessionRequest { session_id: id, cwd, mcp_servers, .. }: LoadSessionRequest,
        responder: Responder<LoadSessionResponse>,
        editor: EditorConnection,
    ) {
        self.open.lock().remove(&id);
        let may_be_empty = is_generated(&id.0);
        match AcpSession::new(id.clone(), cwd, mcp_servers, self.flags.clone(), editor) {
            Ok(session) => {
                let handle = session.start(Opening::Load { responder, may_be_empty });
                self.open.lock().insert(id, handle);
            }
            Err(error) => reply(responder, Err(error)),
        }
    }

    pub fn prompt(&self, request: PromptRequest, responder: Responder<PromptResponse>) {
        match self.open.lock().get(&request.session_id) {
            Some(handle) => handle.prompt(request, responder),
            None => reply(responder, Err(session::not_open(&request.session_id))),
        }
    }

    pub fn cancel(&self, id: &SessionId) {
        if let Some(handle) = self.open.lock().get_mut(id) {
            handle.cancel();
        }
    }

    pub fn close(&self, id: &SessionId) -> Result<CloseSessionResponse> {
        self.open.lock().remove(id).ok_or_else(|| session::not_open(id))?;
        Ok(CloseSessionResponse::new())
    }
}

/// A chat whose folder is not known is offered in any.
pub fn list(request: ListSessionsRequest, responder: Responder<ListSessionsResponse>) {
    thread::spawn(move || reply(responder, chats(request.cwd)));
}

fn chats(cwd: Option<PathBuf>) -> Result<ListSessionsResponse> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let wanted = cwd.as_deref().map(real);
    let cwd = cwd.map_or_else(env::current_dir, Ok).map_err(|error| {
        Error::new(ErrorKind::InvalidParams, format!("cannot find the current folder: {error}"))
    })?;
    let chats = session::client_in(cwd.clone())?.request::<ChatsList>(&Empty {})?.chats;
    let sessions = chats.into_iter().filter_map(|chat| {
        let folder = match (chat.folder, &wanted) {
            (Some(folder), Some(wanted)) if real(&folder) != *wanted => return None,
            (Some(folder), None) => folder,
            _ => cwd.clone(),
        };
        Some(SessionInfo::new(chat.name, folder).title(chat.title).updated_at(chat.updated_at))
    });
    Ok(ListSessionsResponse::new(sessions.collect()))
}

/// A name that says where the chat began, and needs no quotes in a shell.
fn chat_name(cwd: &Path, number: u32) -> String {
    let folder = cwd.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let folder: String = folder.chars().take(FOLDER_LETTERS).collect();
    let words = folder.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!("{PREFIX}{}{number:08x}", words.flat_map(|word| [word, "-"]).collect::<String>())
}

/// Such a name may have no chat yet. Any other name without one is a mistake.
fn is_generated(name: &str) -> bool {
    let number = name.rsplit('-').next().unwrap_or_default();
    name.starts_with(PREFIX) && number.len() == 8 && number.bytes().all(|b| b.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_readable_word() {
        for (cwd, expected) in [
            ("/src/shop", "acp-shop-000000ff"),
            ("/src/My App (old)\n", "acp-my-app-old-000000ff"),
            ("/src/商店", "acp-商店-000000ff"),
            ("/abcdefghijklmnopqrstuvwxyz", "acp-abcdefghijklmnopqrstuvwx-000000ff"),
            ("/", "acp-000000ff"),
        ] {
            assert_eq!(chat_name(Path::new(cwd), 255), expected);
            assert!(is_generated(expected));
        }
        assert!(!["notes", "acp-notes", "shop-000000ff"].into_iter().any(is_generated));
    }
}
