//! An entry that a client attaches is a copy of each configured server that has its name, its command
//! line or its address. It is disabled, restricted, pinned and confined as they are.

use std::sync::Arc;

use super::pins::PinName;
use crate::config::{Caller, Config, Entry, Pin};

struct Original<'a> {
    entry: &'a Entry,
    has_its_name: bool,
    runs_the_same: bool,
}

/// The entry as it is to run, and the pin that covers it.
pub fn under_rules_of_originals(
    attached: &Entry,
    config: &Config,
    caller: &Caller,
) -> (Arc<Entry>, PinName) {
    let mut copy = attached.clone();
    let mut pin_name = PinName::of(attached);
    let originals = originals(attached, config, caller);
    // With two accounts at its address, there is no telling which one it means.
    if let [Original { entry, runs_the_same: true, .. }] = originals[..] {
        copy.use_login_of(entry);
    }
    for Original { entry, has_its_name, runs_the_same } in originals {
        copy.aliases.extend([&entry.name].into_iter().chain(&entry.aliases).cloned());
        copy.has_a_namesake |= has_its_name && !runs_the_same;
        copy.add_rules(entry.tool_rules.clone());
        copy.add_sandbox_of(entry);
        if entry.disabled {
            copy.disabled = true;
            copy.source.clone_from(&entry.source);
        }
        if entry.pin == Pin::Block || runs_the_same && copy.pin == Pin::Off {
            copy.pin = entry.pin;
            pin_name = PinName { is_borrowed: !runs_the_same, ..PinName::of(entry) };
        }
    }
    (Arc::new(copy), pin_name)
}

fn originals<'a>(attached: &Entry, config: &'a Config, caller: &Caller) -> Vec<Original<'a>> {
    let mut entries = config.servers(caller.workspace.as_deref());
    let is_hidden = |own: &&Arc<Entry>| entries.iter().all(|it| !Arc::ptr_eq(it, own));
    entries.extend(config.user.entries.values().filter(is_hidden).collect::<Vec<_>>());
    let target = attached.target(caller);
    let compare = |entry: &'a Arc<Entry>| Original {
        entry,
        has_its_name: entry.name == attached.name || entry.aliases.contains(&attached.name),
        runs_the_same: entry
            .rough_target(caller)
            .zip(target.as_ref())
            .is_some_and(|(a, b)| a.is_same_server(b)),
    };
    let mut originals: Vec<_> = entries.into_iter().filter(|it| it.trusted).map(compare).collect();
    // `staging` and `prod` may differ only in their variables, and then the name tells them apart.
    let is_settled = originals.iter().any(|it| it.has_its_name && it.runs_the_same);
    originals.retain(|it| it.has_its_name || it.runs_the_same && !is_settled);
    originals
}
