//! A policy, with what has been worked out from it. All clients with that policy share one.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use swb_protocol::{Error, ErrorKind, Result};

use super::pins::Pins;
use super::policy::{Pinned, Policy};
use super::section::Section;
use crate::blocking;
use crate::config::{Launch, Pin};
use crate::upstream::{Kind, List};

/// A host may call any name, so only this many refusals are remembered.
const NAMES_REMEMBERED: usize = 1024;
const LONGEST_NAME: usize = 256;
/// A pin that only warns is not worth a longer wait for the disk.
const WARNING_WAIT: Duration = Duration::from_millis(250);

pub struct Rules {
    pub policy: Arc<Policy>,
    pins: Arc<Pins>,
    refusals: Mutex<HashMap<Box<str>, Option<Error>>>,
    /// A section for each list that is still in use.
    sections: Mutex<Vec<KnownSection>>,
    /// The different ones among them. Instances that list the same have one, so their hosts share a view.
    distinct: Arc<Mutex<Vec<Weak<Section>>>>,
}

struct KnownSection {
    list: Weak<List>,
    pin_revision: u64,
    section: Shared<BoxFuture<'static, Result<Arc<Section>>>>,
}

impl Rules {
    pub(super) fn new(policy: Policy, pins: Arc<Pins>) -> Self {
        Self {
            policy: Arc::new(policy),
            pins,
            refusals: Mutex::default(),
            sections: Mutex::default(),
            distinct: Arc::default(),
        }
    }

    /// Fails if a rule refuses the tool by its name. Its cost does not grow with the rules.
    pub fn check_tool(&self, tool: &str) -> Result<()> {
        let mut refusals = self.refusals.lock();
        let refusal = refusals.get(tool).cloned().unwrap_or_else(|| {
            let refusal = self.policy.refusal(tool);
            if refusals.len() < NAMES_REMEMBERED && tool.len() <= LONGEST_NAME {
                refusals.insert(tool.into(), refusal.clone());
            }
            refusal
        });
        refusal.map_or(Ok(()), Err)
    }

    /// The section for `list`, if it has been made and still holds.
    pub fn known_section(&self, list: &Arc<List>) -> Option<Arc<Section>> {
        let sections = self.sections.lock();
        let known = sections.iter().find(|known| self.is_for(known, list))?;
        known.section.peek()?.as_ref().ok().cloned()
    }

    /// Judges a list that `launch` gave. With `"pin": "block"`, this fails if the pin cannot be read.
    pub async fn section(
        &self,
        kind: Kind,
        list: &Arc<List>,
        launch: Arc<Launch>,
        instructions: Option<String>,
    ) -> Result<Arc<Section>> {
        let section = {
            let mut sections = self.sections.lock();
            // A failure is tried again.
            sections.retain(|known| {
                known.list.strong_count() > 0
                    && known.pin_revision == self.pins.revision()
                    && known.section.peek().is_none_or(Result::is_ok)
            });
            let known = sections.iter().position(|known| self.is_for(known, list));
            let at = known.unwrap_or_else(|| {
                sections.push(self.begin_section(kind, list, launch, instructions));
                sections.len() - 1
            });
            sections[at].section.clone()
        };
        if self.policy.pin != Pin::Warn || kind != Kind::Tools {
            return section.await;
        }
        match blocking::within(WARNING_WAIT, section).await {
            Some(Ok(section)) => Ok(section),
            _ => Ok(judge(Arc::clone(&self.policy), kind, Arc::clone(list), Pinned::Unknown).await),
        }
    }

    pub(super) fn forget_old_lists(&self) {
        self.sections.lock().retain(|known| known.list.strong_count() > 0);
    }

    /// A task does the work, so that it is not lost with a caller who gives up.
    fn begin_section(
        &self,
        kind: Kind,
        list: &Arc<List>,
        launch: Arc<Launch>,
        instructions: Option<String>,
    ) -> KnownSection {
        let (policy, pins, own_list) =
            (Arc::clone(&self.policy), Arc::clone(&self.pins), Arc::clone(list));
        let distinct = Arc::clone(&self.distinct);
        let task = tokio::spawn(async move {
            let pinned = if kind == Kind::Tools && policy.pin != Pin::Off {
                let drift =
                    pins.compare(&policy.pin_name, launch, Arc::clone(&own_list), instructions);
                Pinned::Compared(Box::new(drift.await?))
            } else {
                Pinned::NotCompared
            };
            let section = judge(policy, kind, own_list, pinned).await;
            let mut distinct = distinct.lock();
            distinct.retain(|other| other.strong_count() > 0);
            let twin =
                distinct.iter().filter_map(Weak::upgrade).find(|other| other.is_twin_of(&section));
            distinct.extend(twin.is_none().then(|| Arc::downgrade(&section)));
            Ok(twin.unwrap_or(section))
        });
        let section =
            task.map(|done| done.map_err(|error| ErrorKind::Internal.error(error.to_string()))?);
        KnownSection {
            list: Arc::downgrade(list),
            pin_revision: self.pins.revision(),
            section: section.boxed().shared(),
        }
    }

    fn is_for(&self, known: &KnownSection, list: &Arc<List>) -> bool {
        known.list.as_ptr() == Arc::as_ptr(list) && known.pin_revision == self.pins.revision()
    }
}

async fn judge(policy: Arc<Policy>, kind: Kind, list: Arc<List>, pinned: Pinned) -> Arc<Section> {
    let size = list.items().map(|item| item.raw.text().len()).sum();
    blocking::compute(size, move || Arc::new(Section::new(policy, kind, &list, pinned))).await
}
