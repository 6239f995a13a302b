//! One server's part of a view: each item of one list, with its audience and its verdict.

use std::mem::discriminant;
use std::sync::Arc;

use compact_str::CompactString;
use indexmap::IndexMap;
use swb_protocol::{DisabledTool, Error, Result};

use super::pins::Drift;
use super::policy::{Pinned, Policy, Verdict};
use crate::config::{Pin, ServerName};
use crate::upstream::{Item, Kind, List};

pub struct Section {
    pub server: ServerName,
    /// Why some of what the server listed is not here.
    pub set_aside: Vec<String>,
    /// The size of all the items.
    pub(super) bytes: usize,
    offers: IndexMap<CompactString, Offer>,
    policy: Arc<Policy>,
    pinned: Pinned,
}

#[derive(Clone)]
pub struct Offer {
    pub server: ServerName,
    /// With the user's overrides in place.
    pub item: Arc<Item>,
    pub verdict: Verdict,
    pub is_read_only: bool,
}

/// Whom a list is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// It is not shown the tools that are only for an app's page.
    Model,
    /// The user, or a host that shows apps.
    All,
}

impl Section {
    pub(super) fn new(policy: Arc<Policy>, kind: Kind, list: &List, pinned: Pinned) -> Self {
        let server = policy.names[0].clone();
        let offer = |item: &Arc<Item>| {
            let ((verdict, is_read_only), item) = match kind {
                Kind::Tools => {
                    (policy.judge(item, &pinned), item.overridden(policy.override_of(&item.key)))
                }
                _ => ((Verdict::Allow, true), Arc::clone(item)),
            };
            (
                item.key.as_str().into(),
                Offer { server: server.clone(), item, verdict, is_read_only },
            )
        };
        Self {
            offers: list.items().map(offer).collect(),
            bytes: list.items().map(|item| item.raw.text().len()).sum(),
            set_aside: list.set_aside().map(str::to_owned).collect(),
            server,
            policy,
            pinned,
        }
    }

    pub fn shown_to(&self, audience: Audience) -> impl Iterator<Item = &Offer> {
        self.offers.values().filter(move |offer| offer.is_for(audience))
    }

    /// The item called `key`, or why it is refused. `None` if the server does not list it.
    pub fn get(&self, key: &str) -> Result<Option<&Offer>> {
        match self.offers.get(key) {
            Some(Offer { verdict: Verdict::Refuse(refusal), .. }) => Err(Error::clone(refusal)),
            Some(offer) => Ok(Some(offer)),
            None => self.policy.blocked(key, &self.pinned).map_or(Ok(None), Err),
        }
    }

    /// The tools that a rule refuses. One that a pin blocks is not named, since even its name is
    /// text that the user has not accepted.
    pub fn ruled_out(&self) -> impl Iterator<Item = DisabledTool> {
        self.offers.iter().filter_map(|(name, offer)| match &offer.verdict {
            Verdict::Refuse(refusal) if self.policy.blocked(name, &self.pinned).is_none() => {
                Some(DisabledTool {
                    server: self.server.to_string(),
                    name: name.to_string(),
                    reason: refusal.message.clone(),
                })
            }
            _ => None,
        })
    }

    /// Whether a rule keeps the client from any tool that the server lists, or from those that it does not.
    pub fn withholds_tools(&self) -> bool {
        self.offers.values().any(|offer| !offer.is_for(Audience::All))
            || self.policy.refusal("").is_some()
            || self.policy.has_filters()
    }

    /// Whether two sections of one policy can stand for each other. One that has drifted cannot, since
    /// it remembers who has been told.
    pub(super) fn is_twin_of(&self, other: &Self) -> bool {
        let is_settled = |it: &Self| it.drift().is_none_or(|drift| drift.summary.is_none());
        let is_same = |(a, b): (&Offer, &Offer)| {
            (Arc::ptr_eq(&a.item, &b.item) || a.item == b.item)
                && (&a.verdict, a.is_read_only) == (&b.verdict, b.is_read_only)
        };
        is_settled(self)
            && is_settled(other)
            && discriminant(&self.pinned) == discriminant(&other.pinned)
            && (self.bytes, self.offers.len()) == (other.bytes, other.offers.len())
            && self.set_aside == other.set_aside
            && self.offers.values().zip(other.offers.values()).all(is_same)
    }

    pub fn drift(&self) -> Option<&Drift> {
        match &self.pinned {
            Pinned::Compared(drift) => Some(drift),
            _ => None,
        }
    }

    /// The drift that keeps tools out of this list, if any does.
    pub fn blocking_drift(&self) -> Option<&Drift> {
        self.drift().filter(|drift| self.policy.pin == Pin::Block && drift.summary.is_some())
    }

    /// The server's instructions, or under `"block"` the accepted ones in place of any that differ.
    pub fn instructions(&self, given: Option<String>) -> Option<String> {
        self.blocking_drift().and_then(|drift| drift.earlier_instructions.clone()).unwrap_or(given)
    }
}

impl Offer {
    pub fn is_for(&self, audience: Audience) -> bool {
        !matches!(self.verdict, Verdict::Refuse(_))
            && (audience == Audience::All || self.item.app.model_may_call)
    }
}
