//! Tells a host when something that it can see has changed: unasked if it is legacy, and inside
//! `subscriptions/listen` if it is modern.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use futures::future::join_all;
use indexmap::IndexSet;
use swb_protocol::{Id, Json, Object};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Host;
use super::channel::{ReplyChannel, elicitation_complete, notification, reaches};
use super::era::{HostRequest, rpc_error_of};
use crate::access::{Server, View};
use crate::clients::MOST_SUBSCRIPTIONS;
use crate::config::ServerName;
use crate::registry::{Event, ServerEvent};
use crate::tools::{Kind, too_many_subscriptions};
use crate::upstream::revision::META_SUBSCRIPTION;
use crate::wire::Outcome;

/// Templates have no notice of their own.
const ANNOUNCED: [Kind; 3] = [Kind::Tools, Kind::Resources, Kind::Prompts];

/// One host's reading of the daemon's events.
struct ChangeListener {
    host: Weak<Host>,
    events: Receiver<Event>,
    moves: watch::Receiver<()>,
    kinds: Vec<Kind>,
    /// A modern host's listen carries only what it has asked for.
    hears_extensions: bool,
    /// What the host's lists rested on after the last reload.
    servers: Vec<Server>,
    pin_revision: u64,
    announced: [Option<Announced>; 4],
}

/// A list as it was when the host was last told of a change, and what the host had seen by then.
struct Announced {
    list: Arc<View>,
    seen: Arc<View>,
}

enum Change {
    List(Kind),
    Log(Arc<Object>),
    ElicitationComplete(String),
}

impl Host {
    /// Starts a legacy host's notices. Nothing is worked out for one that has no stream open, since
    /// it may have gone for good. If it opens one, it is told what has changed meanwhile.
    pub(super) fn follow_changes(self: &Arc<Self>) {
        let (host, mut channels) = (Arc::downgrade(self), self.channel.subscribe());
        let follow = async move {
            while channels.wait_for(Option::is_some).await.is_ok() {
                tokio::select! {
                    biased;
                    _ = channels.changed() => {}
                    _ = Box::pin(announce_changes(&host)) => return,
                }
            }
        };
        self.follower.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(follow)));
    }

    /// There is no telling which updates of resources an earlier stream delivered, so a new one
    /// begins with an update of each that has had any.
    pub(super) fn set_notice_channel(&self, channel: Option<ReplyChannel>) {
        if let Some(channel) = &channel {
            for uri in self.updated_resources.lock().iter() {
                channel
                    .send(notification("resources/updated", &Object::default().with("uri", uri)));
            }
        }
        self.channel.send_replace(channel);
    }

    pub(super) async fn subscribe(self: &Arc<Self>, uri: String) -> Result<(), Json> {
        let (host, followed) = (Arc::downgrade(self), uri.clone());
        let updated = move |params: Object| {
            if let Some(host) = host.upgrade() {
                host.updated_resources.lock().insert(followed.clone());
                if let Some(channel) = host.notice_channel() {
                    channel.send(notification("resources/updated", &params));
                }
            }
            std::future::ready(())
        };
        let subscription = self.watch(&uri, updated).await?;
        self.subscriptions.lock().insert(uri, subscription);
        Ok(())
    }

    /// Runs until the host cancels it.
    pub(super) async fn listen(
        self: &Arc<Self>,
        id: &Id,
        call: &HostRequest,
        channel: &ReplyChannel,
    ) -> Outcome {
        let filter: Object = call.params.read("notifications").unwrap_or_default();
        let flag = |kind: &Kind| format!("{}ListChanged", kind.capability());
        let kinds: Vec<Kind> =
            ANNOUNCED.into_iter().filter(|kind| filter.read(&flag(kind)) == Some(true)).collect();
        let mut honoured =
            kinds.iter().fold(Object::default(), |all, kind| all.with(&flag(kind), &true));
        let mut follower = ChangeListener::new(self, kinds);

        let tag = Object::default().with(META_SUBSCRIPTION, id);
        // Updates wait here until the acknowledgement has gone out.
        let (updates, mut updated) = tokio::sync::mpsc::channel(1);
        let asked: IndexSet<String> = filter.read("resourceSubscriptions").unwrap_or_default();
        if asked.len() > MOST_SUBSCRIPTIONS {
            return Err(rpc_error_of(too_many_subscriptions()));
        }
        let attempts = asked.iter().map(|uri| {
            let updates = updates.clone();
            self.watch(uri, move |params| {
                let updates = updates.clone();
                async move { drop(updates.send(params).await) }
            })
        });
        let subscriptions = join_all(attempts.collect::<Vec<_>>()).await;
        let accepted = asked.iter().zip(&subscriptions).filter(|(_, attempt)| attempt.is_ok());
        let uris: Vec<_> = accepted.map(|(uri, _)| uri).collect();
        if !uris.is_empty() {
            honoured.set("resourceSubscriptions", &uris);
        }
        let tagged = Object::default().with("_meta", &tag);
        channel.send(notification(
            "subscriptions/acknowledged",
            &tagged.clone().with("notifications", &honoured),
        ));

        let lists = follower.run(|change| {
            if let Change::List(kind) = change {
                channel.send(list_changed(kind, &tagged));
            }
        });
        let resources = async {
            while let Some(params) = updated.recv().await {
                let params = Object::with(params, "_meta", &tag);
                channel.send(notification("resources/updated", &params));
            }
        };
        tokio::join!(lists, resources);
        Ok(tagged.to_json())
    }
}

impl ChangeListener {
    fn new(host: &Arc<Host>, mut kinds: Vec<Kind>) -> Self {
        // The meta-tools never change.
        kinds.retain(|kind| *kind != Kind::Tools || !host.view.search);
        let events = host.gateway.registry.events();
        let access = &host.gateway.tools.access;
        Self {
            host: Arc::downgrade(host),
            events,
            moves: host.guard.client.moves.subscribe(),
            kinds,
            hears_extensions: false,
            servers: access.servers(&host.guard.client),
            pin_revision: access.pins.revision(),
            announced: Default::default(),
        }
    }

    async fn run(&mut self, announce: impl Fn(Change)) {
        loop {
            let event = tokio::select! {
                event = self.events.recv() => Some(event),
                _ = self.moves.changed() => None,
            };
            let Some(host) = self.host.upgrade() else { return };
            // With no `touched`, the lists of any server may have changed.
            let (change, touched, reshaped) = match event {
                None => {
                    self.servers_edited(&host);
                    (None, None, false)
                }
                Some(Ok(Event::Server { server, recipients, change })) => {
                    let access = &host.gateway.tools.access;
                    if !host.sees(&server)
                        || !access.may_hear(&host.guard.client, &server, &recipients)
                    {
                        continue;
                    }
                    if let ServerEvent::ElicitationComplete(id) = &change
                        && host.awaited_completions.take(&server, id)
                    {
                        announce(Change::ElicitationComplete(id.clone()));
                    }
                    if self.hears_extensions {
                        host.hear_extension(&change);
                    }
                    (Some(change), Some(vec![server]), false)
                }
                // Rules change lists too, without touching any server.
                Some(Ok(Event::ConfigRead(_))) => {
                    let edited = self.servers_edited(&host);
                    let reshaped = edited.as_ref().is_none_or(|edited| !edited.is_empty());
                    (None, edited, reshaped)
                }
                Some(Err(RecvError::Lagged(_))) => (None, None, true),
                Some(Ok(Event::Stopping)) => continue,
                Some(Err(RecvError::Closed)) => return,
            };
            if let Some(ServerEvent::Log(params)) = &change {
                announce(Change::Log(Arc::clone(params)));
            }
            for kind in self.kinds.clone() {
                let about = |other: &Kind| other.capability() == kind.capability();
                let changed = match &change {
                    Some(ServerEvent::ListChanged(other)) => about(other),
                    Some(ServerEvent::ListRefreshed(other)) if about(other) => {
                        self.differs(&host, *other, touched.as_deref()).await == Some(true)
                    }
                    Some(_) => false,
                    // With nothing to compare, a host that may have listed elsewhere is told anyway.
                    None => {
                        let mut differs = None;
                        for other in Kind::ALL.into_iter().filter(about) {
                            differs =
                                differs.max(self.differs(&host, other, touched.as_deref()).await);
                        }
                        differs.unwrap_or(reshaped)
                    }
                };
                if changed {
                    announce(Change::List(kind));
                }
            }
        }
    }

    /// The servers whose entry or rules have changed since this was last asked. `None` stands for all.
    fn servers_edited(&mut self, host: &Host) -> Option<Vec<ServerName>> {
        let access = &host.gateway.tools.access;
        let before = std::mem::replace(&mut self.servers, access.servers(&host.guard.client));
        let mut before: HashMap<_, _> = before.iter().map(|it| (&it.entry.name, it)).collect();
        let mut edited = Vec::new();
        for server in &self.servers {
            if before.remove(&server.entry.name).is_none_or(|before| !before.is(server)) {
                edited.push(server.entry.name.clone());
            }
        }
        edited.extend(before.into_keys().cloned());
        edited.retain(|server| host.sees(server));
        let pin_revision = std::mem::replace(&mut self.pin_revision, access.pins.revision());
        (pin_revision == self.pin_revision).then_some(edited)
    }

    /// Whether a list has changed since the host saw it or was told so. `None` if it never saw it.
    async fn differs(
        &mut self,
        host: &Host,
        kind: Kind,
        touched: Option<&[ServerName]>,
    ) -> Option<bool> {
        let seen = host.last_seen(kind)?;
        let told =
            self.announced[kind as usize].as_ref().filter(|told| Arc::ptr_eq(&told.seen, &seen));
        let list = match touched {
            Some(servers) => {
                host.catalog_since(told.map_or(&seen, |told| &told.list), servers).await
            }
            None => Box::pin(host.catalog(kind)).await,
        };
        let Ok(list) = list else { return Some(true) };
        let seen = host.last_seen(kind)?;
        // A host that was told and has not listed here since may have listed on another connection.
        let announced = &mut self.announced[kind as usize];
        let told = announced.take().filter(|told| Arc::ptr_eq(&told.seen, &seen));
        let same = told.as_ref().map_or(&seen, |told| &told.list).offers_the_same(&list);
        *announced = Some(Announced { list, seen });
        Some(!same)
    }
}

/// Runs until the legacy host has gone.
async fn announce_changes(host: &Weak<Host>) -> Option<()> {
    let mut listener = ChangeListener::new(&host.upgrade()?, ANNOUNCED.to_vec());
    listener.hears_extensions = true;
    // This has it compare the lists at once.
    listener.moves.mark_changed();
    let announce = |change| {
        let Some((channel, host)) =
            host.upgrade().and_then(|host| Some((host.notice_channel()?, host)))
        else {
            return;
        };
        match change {
            Change::List(kind) => channel.send(list_changed(kind, &Object::default())),
            Change::Log(params)
                if reaches(&params, host.log_level.lock().as_deref().unwrap_or_default()) =>
            {
                channel.offer(notification("message", &params));
            }
            Change::Log(_) => {}
            Change::ElicitationComplete(id) => channel.send(elicitation_complete(&id)),
        }
    };
    listener.run(announce).await;
    None
}

fn list_changed(kind: Kind, params: &Object) -> swb_protocol::Message {
    notification(&format!("{}/list_changed", kind.capability()), params)
}
