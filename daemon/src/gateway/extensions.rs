//! A host that sees one server shares with it the methods and notices that we do not know.
//!
//! We cannot tell what such a method does, so none reaches a server whose tools a rule withholds.

use std::sync::Arc;

use swb_protocol::{ErrorKind, Json, Message, Object, Result};
use tokio::sync::mpsc;

use super::era::{HostRequest, rpc_error_of};
use super::{Host, skills};
use crate::registry::ServerEvent;
use crate::tools::{Kind, Requester};
use crate::upstream::extensions::{self, is_extension};
use crate::wire::Outcome;

const QUEUED_NOTICES: usize = 64;

/// The method and params of each notice that waits for the server. Its host stays until it is sent.
pub type NoticeQueue = mpsc::Sender<(Arc<Host>, String, Option<Json>)>;

impl Host {
    pub(super) fn passes_on(&self, method: &str) -> bool {
        self.only_server().is_some() && is_extension(method) || skills::METHODS.contains(&method)
    }

    /// Keeps what the host declares, for the handshake of a server that it starts.
    pub(super) fn note_extensions(&self, call: &HostRequest) {
        let declares_any =
            |all: &&Json| extensions::MEMBERS.iter().any(|it| all.text().contains(it));
        if let Some(all) = call.capabilities().filter(declares_any)
            && self.only_server().is_some()
        {
            let mut declared = Object::default();
            extensions::pass_on(&all.members(), &mut declared, |_| true);
            self.guard.client.declare_extensions(declared);
        }
    }

    pub(super) async fn extension_request(&self, who: &Requester, call: HostRequest) -> Outcome {
        let Some(server) = self.only_server() else { return self.skills_request(who, call).await };
        if !skills::METHODS.contains(&call.method.as_str()) {
            self.check_no_rule(server, &call.method).await.map_err(rpc_error_of)?;
        }
        self.relay(who, server, call).await.map_err(rpc_error_of)
    }

    /// Passes a host's notice on after its earlier ones. It waits while many do, as for a server
    /// that is starting, so the host is not read from meanwhile.
    pub(super) async fn extension_notice(self: &Arc<Self>, method: String, params: Option<Json>) {
        let queue = self.extension_notices.get_or_init(|| {
            let (queue, mut waiting): (NoticeQueue, _) = mpsc::channel(QUEUED_NOTICES);
            tokio::spawn(async move {
                while let Some((host, method, params)) = waiting.recv().await {
                    if let Err(error) = host.notify_server(method, params).await {
                        tracing::info!("dropped a host's notification: {:.300}", error.message);
                    }
                }
            });
            queue
        });
        let _ = queue.send((Arc::clone(self), method, params)).await;
    }

    async fn notify_server(&self, method: String, params: Option<Json>) -> Result<()> {
        let Some(server) = self.only_server() else { return Ok(()) };
        self.check_no_rule(server, &method).await?;
        self.gateway.tools.notify(&self.background_requester(), server, method, params).await
    }

    /// Gives a legacy host what an extension of its one server has sent outside any call.
    pub(super) fn hear_extension(&self, event: &ServerEvent) {
        let Some(channel) = self.notice_channel().filter(|_| self.only_server().is_some()) else {
            return;
        };
        match event {
            ServerEvent::Extension(notice) => channel.send(notification(&notice.0, &notice.1)),
            ServerEvent::Question(stray) => {
                let Some((question, answer)) = stray.0.lock().take() else { return };
                let questions = Arc::clone(&self.questions);
                tokio::spawn(async move {
                    let send = |asked| channel.send(asked);
                    let outcome = questions.ask(&question.method, question.params, &send).await;
                    outcome.map(|outcome| answer.send(outcome))
                });
            }
            _ => {}
        }
    }

    async fn check_no_rule(&self, server: &str, method: &str) -> Result<()> {
        if self.catalog(Kind::Tools).await?.sections.iter().all(|it| !it.withholds_tools()) {
            return Ok(());
        }
        Err(ErrorKind::NotPermitted.error(format!(
            "{method:.200} is not passed to server {server:?}, since it could get round the rules \
             that withhold some of its tools"
        )))
    }
}

pub(super) fn notification(method: &str, params: &Object) -> Message {
    Message::Notification { method: method.to_owned(), params: Some(params.to_json()) }
}
