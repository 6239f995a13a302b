//! How much memory processes hold.

use std::collections::{HashMap, HashSet};
use std::iter;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// This process's resident memory, in bytes.
pub fn own_memory() -> Option<u64> {
    let own = Pid::from_u32(std::process::id());
    Some(read(ProcessesToUpdate::Some(&[own]))?.process(own)?.memory())
}

/// The resident memory of each process together with its descendants, in bytes.
pub fn memory_by_tree() -> HashMap<u32, u64> {
    let Some(system) = read(ProcessesToUpdate::All) else { return HashMap::new() };
    let mut trees = HashMap::new();
    for (pid, process) in system.processes() {
        // Windows reuses the id of a parent that has gone, which can make a loop.
        let mut seen = HashSet::new();
        let ancestors = iter::successors(Some(*pid), |pid| system.process(*pid)?.parent());
        for ancestor in ancestors.take_while(|pid| seen.insert(*pid)) {
            *trees.entry(ancestor.as_u32()).or_default() += process.memory();
        }
    }
    trees
}

fn read(which: ProcessesToUpdate) -> Option<System> {
    crate::blocking::assert_off_relay();
    let mut system = System::new().ok()?;
    let what = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(which, false, what);
    Some(system)
}
