//! Finds the variables that a server has from this shell, but would lack behind an editor's bridge.

use std::sync::Arc;

use swb_protocol::{Problem, Severity};

use crate::config::servers::withholding::{BridgeEntry, Withholding};
use crate::config::{Caller, Entry, Launch, Target};
use crate::editors::{self, Editor};

/// The bridge entries of the editors that withhold variables.
pub struct Bridges(Vec<(&'static Editor, BridgeEntry)>);

impl Bridges {
    pub async fn read(caller: Arc<Caller>) -> Self {
        let mut all = Vec::new();
        for editor in editors::ALL.into_iter().filter(|editor| editor.withholding.is_some()) {
            let bridges = BridgeEntry::load(editor, Arc::clone(&caller)).await;
            all.extend(bridges.into_iter().map(|bridge| (editor, bridge)));
        }
        Self(all)
    }

    /// `launch` is what `caller` gets. Each variable that an editor withholds is taken away in
    /// turn, to see whether the launch then fails or changes.
    pub fn problems(&self, entry: &Entry, launch: &Launch, caller: &Caller) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut report = |severity, error| {
            let problem = Problem::new(severity, Some(&entry.name), error);
            if problems.iter().all(|known: &Problem| known.hint != problem.hint) {
                problems.push(problem);
            }
        };
        for (editor, bridge) in self.0.iter().filter(|(_, bridge)| bridge.offers(&entry.name)) {
            let withholding = Withholding::through(editor, bridge.clone());
            let mut fails_whatever_is_set = false;
            if let Err(error) = entry.launch(&behind(&withholding, caller, None)) {
                fails_whatever_is_set = true;
                report(Severity::Error, error);
            }
            for (name, value) in caller.env.iter() {
                let Some(fault) = withholding.fault(name, &entry.name) else { continue };
                match entry.launch(&behind(&withholding, caller, Some(name))) {
                    Err(error) if !fails_whatever_is_set || error.hint == fault.hint => {
                        report(Severity::Error, fault);
                    }
                    Ok(other)
                        if other.fingerprint != launch.fingerprint
                            && !is_stray(launch, name, value) =>
                    {
                        report(Severity::Warning, fault);
                    }
                    _ => {}
                }
            }
        }
        problems
    }
}

fn behind(withholding: &Arc<Withholding>, caller: &Caller, without: Option<&str>) -> Caller {
    let mut env = (*caller.env).clone();
    env.retain(|name, _| Some(name.as_str()) != without);
    let withholding = Some(Arc::clone(withholding));
    Caller { env: Arc::new(env), withholding, ..caller.clone() }
}

/// A variable that splits instances although the entry does not name it. Nothing shows that the
/// server needs it, and the editor would not give it to the server directly either.
fn is_stray(launch: &Launch, name: &str, value: &str) -> bool {
    let Target::Program(program) = &launch.target else { return false };
    program.inheritance.splits(name, value)
        && !program.inheritance.names(name)
        && !program.env.contains_key(name)
}
