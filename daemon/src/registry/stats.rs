//! What an instance knows of its use, and passes on to the one that replaces it.

use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};

use super::Client;
use super::losses::ClientKey;
use crate::clients::Thread;

/// How many of the clients that have left are recognised if they come back.
const PAST_USERS: usize = 32;

#[derive(Clone, Default)]
pub struct Stats {
    pub calls: u64,
    pub restarts: u64,
    pub last_error: Option<String>,
    /// Set while a remote server's session stands but its address does not answer.
    pub unreachable: bool,
    /// Set from a request that wanted a login until the next login, or a call that needs none.
    pub needs_login: bool,
    /// Set by the first call of a client that is not among the past users.
    pub has_new_user: bool,
    /// By client and thread, since each thread's model must be told of a loss.
    users: HashMap<UserKey, User>,
    past_users: Vec<ClientKey>,
    /// The users of an earlier instance that have not called since.
    awaited: Vec<ClientKey>,
    /// Why state was last lost, and whether anyone has been told.
    reset: Option<(String, bool)>,
}

/// The thread is boxed, since most clients have none and every instance has a row for each.
type UserKey = (u64, Option<Box<Thread>>);

#[derive(Clone)]
struct User {
    client: Weak<Client>,
    missed_reset: bool,
    /// Whether it has been told that the instance works in another project.
    warned: bool,
}

impl Stats {
    pub fn note_reset(&mut self, reason: &str) {
        self.reset = Some((format!("it {reason}"), false));
        for user in self.users.values_mut() {
            user.missed_reset = true;
        }
    }

    /// Takes on the news of an earlier instance's end.
    pub fn inherit(&mut self, reason: String, users: Vec<ClientKey>) {
        self.reset = Some((reason, false));
        self.awaited = users;
    }

    pub fn untold_reset(&self) -> Option<String> {
        self.reset.clone().filter(|(_, told)| !told).map(|(reason, _)| reason)
    }

    /// Counts a call, and returns the reset that its client has yet to hear of. Every client that
    /// used the lost state hears once. So does the next caller of all, since a shell's commands
    /// are a new client each.
    pub fn note_call(&mut self, client: &Arc<Client>, listening: bool) -> Option<String> {
        self.calls += 1;
        let user = user_key(client);
        match self.users.get_mut(&user) {
            None => self.add_user(client),
            Some(known) if known.client.strong_count() == 0 => {
                known.client = Arc::downgrade(client)
            }
            Some(_) => {}
        }
        let (reason, told) = self.reset.as_mut().filter(|_| listening)?;
        let first = !std::mem::replace(told, true);
        let missed = std::mem::take(&mut self.users.get_mut(&user)?.missed_reset);
        (first || missed).then(|| reason.clone())
    }

    /// True once for each client that has made a call.
    pub fn first_warning(&mut self, client: &Client) -> bool {
        self.users
            .get_mut(&user_key(client))
            .is_some_and(|user| !std::mem::replace(&mut user.warned, true))
    }

    /// Whether a client with such an id has made a call, and may make more.
    pub fn has_user(&self, fits: impl Fn(u64) -> bool) -> bool {
        self.users.iter().any(|((id, _), user)| fits(*id) && user.client.strong_count() > 0)
    }

    pub fn connected_users(&self) -> impl Iterator<Item = Arc<Client>> {
        self.users.values().filter_map(|user| user.client.upgrade())
    }

    pub fn clients(&self) -> usize {
        self.connected_users().map(|client| client.id).collect::<HashSet<_>>().len()
    }

    pub fn past_users(&self) -> Vec<ClientKey> {
        [&self.awaited[..], &self.past_users].concat().into_iter().rev().take(PAST_USERS).collect()
    }

    pub fn forget_departed_users(&mut self, is_connected: impl Fn(u64) -> bool) {
        self.users.retain(|(id, _), _| is_connected(*id));
        self.users.shrink_to_fit();
    }

    fn add_user(&mut self, client: &Arc<Client>) {
        if self.users.len() == self.users.capacity() {
            self.users.retain(|_, user| user.client.strong_count() > 0);
        }
        let key = ClientKey::of(client);
        let missed_reset = self.awaited.contains(&key);
        self.awaited.retain(|other| *other != key);
        if !self.past_users.contains(&key) {
            self.past_users.drain(..self.past_users.len().saturating_sub(PAST_USERS - 1));
            self.past_users.push(key);
            self.has_new_user = true;
        }
        let user = User { client: Arc::downgrade(client), missed_reset, warned: false };
        self.users.insert(user_key(client), user);
    }
}

fn user_key(client: &Client) -> UserKey {
    (client.id, client.thread.clone().map(Box::new))
}
