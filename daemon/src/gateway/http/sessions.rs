//! The sessions of legacy HTTP hosts. Many never say goodbye, so unused ones expire.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use swb_protocol::Id;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::gateway::Host;
use crate::gateway::channel::ReplyChannel;
use crate::secret::Secret;

const IDLE: Duration = Duration::from_secs(30 * 60);
const MOST_SESSIONS: usize = 1024;

#[derive(Default)]
pub struct HttpSessions(Mutex<HashMap<String, Arc<HttpSession>>>);

/// Each running request and open stream holds a clone, which keeps it from expiring.
pub struct HttpSession {
    pub host: Arc<Host>,
    pub ended: CancellationToken,
    pub running: Mutex<HashMap<Id, CancellationToken>>,
    /// Its open streams of notices, the latest last.
    pub streams: Mutex<Vec<ReplyChannel>>,
    last_used: Mutex<Instant>,
}

impl HttpSessions {
    pub fn open(self: &Arc<Self>, host: Arc<Host>) -> (String, Arc<HttpSession>) {
        let id = Secret::random().expose().to_owned();
        let ended = CancellationToken::new();
        let last_used = Mutex::new(Instant::now());
        let session = Arc::new(HttpSession {
            host,
            ended: ended.clone(),
            running: Mutex::default(),
            streams: Mutex::default(),
            last_used,
        });
        if let Some(oldest) = self.to_evict() {
            self.close(&oldest);
        }
        self.0.lock().insert(id.clone(), Arc::clone(&session));
        tokio::spawn(ended.run_until_cancelled_owned(expire(Arc::downgrade(self), id.clone())));
        (id, session)
    }

    pub fn get(&self, id: &str) -> Option<Arc<HttpSession>> {
        let session = Arc::clone(self.0.lock().get(id)?);
        *session.last_used.lock() = Instant::now();
        Some(session)
    }

    pub fn close(&self, id: &str) {
        if let Some(session) = self.0.lock().remove(id) {
            session.ended.cancel();
            session.host.questions.close();
        }
    }

    /// No answer can reach these sessions any more, though their calls may finish.
    pub fn stop_asking(&self) {
        self.0.lock().values().for_each(|session| session.host.questions.close());
    }

    fn to_evict(&self) -> Option<String> {
        let sessions = self.0.lock();
        let all = sessions.iter().filter(|_| sessions.len() >= MOST_SESSIONS);
        all.min_by_key(|(_, s)| (Arc::strong_count(s) > 1, *s.last_used.lock()))
            .map(|(id, _)| id.clone())
    }
}

async fn expire(sessions: Weak<HttpSessions>, id: String) -> Option<()> {
    loop {
        tokio::time::sleep(IDLE).await;
        let sessions = sessions.upgrade()?;
        let unused = |s: &Arc<HttpSession>| {
            Arc::strong_count(s) == 1 && s.last_used.lock().elapsed() >= IDLE
        };
        if sessions.0.lock().get(&id).is_none_or(unused) {
            sessions.close(&id);
            return None;
        }
    }
}
