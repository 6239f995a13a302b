//! Who may see and call what. Every way in asks here, and so does all that shows or counts tools or
//! passes on a server's words.
//!
//! A name leads to a [`Server`]: an entry, and the rules on it for this client. Its rules judge a
//! list into a [`Section`], and the sections of a client's servers make its [`View`].

mod copies;
pub mod names;
pub mod pins;
mod policy;
mod rules;
mod search;
mod section;
mod terms;
mod view;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

use self::pins::{PinName, Pins};
pub use self::policy::{Policy, Standpoint, Verdict};
use self::rules::Rules;
pub use self::section::{Audience, Offer, Section};
pub use self::view::{Naming, View};
use crate::clients::Client;
use crate::config::{Caller, Config, Entry, Scope, ServerName, Settings};
use crate::registry::Recipients;
use crate::upstream::Kind;

const VIEWS_KEPT: usize = 16;

pub struct Access {
    pub pins: Arc<Pins>,
    settings: Arc<Settings>,
    state: Mutex<State>,
}

/// A server as one client has it.
#[derive(Clone)]
pub struct Server {
    pub entry: Arc<Entry>,
    pub rules: Arc<Rules>,
}

#[derive(Default)]
struct State {
    config: Arc<Config>,
    /// By each client's id and the address of its caller, since a host's agents share its id.
    clients: HashMap<(u64, usize), ClientServers>,
    current: Shared,
    /// What was in use before the last reload. What is not asked for by the next one is dropped.
    earlier: Shared,
}

/// What clients that see the same have in common.
#[derive(Default)]
struct Shared {
    /// The latest last.
    rules: HashMap<ServerName, Vec<Arc<Rules>>>,
    /// The latest first.
    views: Vec<Arc<View>>,
}

/// What the names that a client has used stand for, and what that was worked out from.
struct ClientServers {
    caller: Weak<Caller>,
    attached: Arc<[Arc<Entry>]>,
    has_profile: bool,
    by_name: HashMap<ServerName, Server>,
}

impl Server {
    /// Whether nothing in the config tells the two apart.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.entry, &other.entry) && Arc::ptr_eq(&self.rules, &other.rules)
    }
}

impl Access {
    pub fn new(settings: Arc<Settings>, pins: Arc<Pins>) -> Arc<Self> {
        Arc::new(Self { pins, settings, state: Mutex::default() })
    }

    /// What `name` stands for to this client, even if its profile leaves that server out.
    pub fn server(&self, client: &Client, name: &str) -> Option<Server> {
        let config = self.settings.current();
        let mut state = self.state.lock();
        if let Some(known) = state.servers_of(client, &config).get(name) {
            return Some(known.clone());
        }
        let (entry, pin_name) = entry_for(client, &config, name)?;
        let caller = client.caller();
        let standpoint = Standpoint {
            workspace: caller.workspace.as_deref(),
            subfolder: client.subfolder(),
            profile: client.profile(),
            names_one_server: client.names_one_server.load(Ordering::Relaxed),
        };
        let policy =
            Policy::new(&config, &self.settings.places.config, &entry, pin_name, standpoint);
        let server = Server { rules: state.rules_for(policy, &self.pins), entry };
        let key = if *server.entry.name == *name { server.entry.name.clone() } else { name.into() };
        state.servers_of(client, &config).insert(key, server.clone());
        Some(server)
    }

    /// Every server that this client may use, in the config's order and then its own.
    pub fn servers(&self, client: &Client) -> Vec<Server> {
        let config = self.settings.current();
        let attached = Arc::clone(&client.attached.lock());
        let mut entries = config.servers(client.caller().workspace.as_deref());
        entries.retain(|entry| attached.iter().all(|own| own.name != entry.name));
        let all = entries.into_iter().chain(attached.iter());
        let servers = all.filter_map(|entry| self.server(client, &entry.name));
        servers.filter(|server| server.rules.policy.check_server().is_ok()).collect()
    }

    /// Whether the client may be told what an instance of the server `name` says or does.
    pub fn may_hear(&self, client: &Client, name: &str, instance: &Recipients) -> bool {
        self.server(client, name).is_some_and(|Server { entry, rules }| {
            rules.policy.check_server().is_ok() && instance.includes(client, &entry)
        })
    }

    /// Drops what only departed clients have seen. The latest view of each kind stays, for the next
    /// shell, and so do each server's latest rules.
    pub fn tidy(&self) {
        let State { clients, current, earlier, .. } = &mut *self.state.lock();
        clients.retain(|_, known| known.caller.strong_count() > 0);
        clients.shrink_to_fit();
        current.views.append(&mut earlier.views);
        let mut has_latest = [false; 4];
        current.views.retain(|view| {
            !std::mem::replace(&mut has_latest[view.kind as usize], true)
                || Arc::strong_count(view) > 1
        });
        earlier.rules.retain(|server, _| !current.rules.contains_key(server));
        for all in current.rules.values_mut().chain(earlier.rules.values_mut()) {
            let latest = all.pop();
            all.retain(|rules| Arc::strong_count(rules) > 1);
            all.extend(latest);
            all.iter().for_each(|rules| rules.forget_old_lists());
        }
    }

    pub fn view(&self, kind: Kind, sections: Vec<Arc<Section>>) -> Arc<View> {
        let State { current, earlier, .. } = &mut *self.state.lock();
        let has_them = |view: &Arc<View>| {
            view.kind == kind
                && view.sections.iter().map(Arc::as_ptr).eq(sections.iter().map(Arc::as_ptr))
        };
        let known = [&mut current.views, &mut earlier.views]
            .into_iter()
            .find_map(|views| Some(views.remove(views.iter().position(has_them)?)));
        let view = known.unwrap_or_else(|| Arc::new(View::new(kind, sections)));
        current.views.insert(0, Arc::clone(&view));
        current.views.truncate(VIEWS_KEPT);
        view
    }
}

impl State {
    fn servers_of(
        &mut self,
        client: &Client,
        config: &Arc<Config>,
    ) -> &mut HashMap<ServerName, Server> {
        if !Arc::ptr_eq(&self.config, config) {
            self.move_to(config);
        }
        let (caller, attached) = (client.caller(), client.attached.lock());
        let has_profile = client.profile().is_some();
        let still_holds = |known: &ClientServers| {
            Arc::ptr_eq(&known.attached, &attached) && known.has_profile == has_profile
        };
        let key = (client.id, Arc::as_ptr(&caller).addr());
        if !self.clients.get(&key).is_some_and(still_holds) {
            self.clients.retain(|_, known| known.caller.strong_count() > 0);
            let (caller, attached) = (Arc::downgrade(&caller), Arc::clone(&attached));
            let fresh =
                ClientServers { caller, attached, has_profile, by_name: HashMap::default() };
            self.clients.insert(key, fresh);
        }
        &mut self.clients.get_mut(&key).expect("it has just been put there").by_name
    }

    /// Forgets what the new config has changed, and nothing else.
    fn move_to(&mut self, config: &Arc<Config>) {
        let before = std::mem::replace(&mut self.config, Arc::clone(config));
        let has_same_rules = before.has_same_rules(config);
        self.clients.retain(|_, known| {
            let Some(caller) = known.caller.upgrade() else { return false };
            known.by_name.retain(|name, Server { entry, .. }| {
                let now = config.server(name, caller.workspace.as_deref());
                // A project's server is judged by whether it hides one of the user's.
                let has_same_namesake =
                    || before.user.get(name).is_some() == config.user.get(name).is_some();
                now.is_some_and(|now| Arc::ptr_eq(now, entry))
                    && (entry.project.is_none() || has_same_namesake())
            });
            has_same_rules
        });
        self.earlier = std::mem::take(&mut self.current);
        for (name, rules) in &mut self.earlier.rules {
            let in_use = rules.extract_if(.., |it| Arc::strong_count(it) > 1);
            self.current.rules.insert(name.clone(), in_use.collect());
        }
        self.current.rules.retain(|_, rules| !rules.is_empty());
    }

    fn rules_for(&mut self, policy: Policy, pins: &Arc<Pins>) -> Arc<Rules> {
        let name = policy.names[0].clone();
        let known = [&mut self.current, &mut self.earlier].into_iter().find_map(|shared| {
            let all = shared.rules.get_mut(&name)?;
            Some(all.remove(all.iter().position(|it| *it.policy == policy)?))
        });
        let rules = known.unwrap_or_else(|| Arc::new(Rules::new(policy, Arc::clone(pins))));
        self.current.rules.entry(name).or_default().push(Arc::clone(&rules));
        rules
    }
}

/// The entry that `name` stands for to this client, and the pin that covers it.
fn entry_for(client: &Client, config: &Config, name: &str) -> Option<(Arc<Entry>, PinName)> {
    let caller = client.caller();
    let attached = client.attached.lock().iter().find(|entry| &*entry.name == name).cloned();
    if let Some(attached) = attached {
        return Some(copies::under_rules_of_originals(&attached, config, &caller));
    }
    let mut entry = config.server(name, caller.workspace.as_deref())?;
    // `--share` wrote this host's entry for the user's own server. A project's namesake is not what the
    // host means, unless that has been approved and has taken its place in the editor.
    let may_be_meant = (entry.trusted || entry.was_approved)
        && (entry.scope == Scope::Host || !config.is_shared(name));
    if client.names_one_server.load(Ordering::Relaxed) && !may_be_meant {
        entry = config.user.get(name).filter(|own| own.scope == Scope::Host).unwrap_or(entry);
    }
    Some((Arc::clone(entry), PinName::of(entry)))
}
