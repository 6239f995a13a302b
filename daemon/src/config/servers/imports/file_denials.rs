//! The `approvals.deny` of an imported file of Switchboard's own kind, such as a team's.

use swb_protocol::Problem;

use super::{ImportedServer, exclude};
use crate::config::files::document::Document;
use crate::config::files::outline::Declaration;
use crate::config::files::table::Table;
use crate::config::policy::globs::on_tools_of;
use crate::config::policy::report::SectionReport;
use crate::config::{Approval, Approvals, warning};

/// Turns a file's denials into exclusions on its own servers, and warns of those that name none.
pub fn apply_denials(
    document: &Document,
    servers: &mut [ImportedServer],
    problems: &mut Vec<Problem>,
) {
    for rule in denials_in(document, problems) {
        let mut is_applied = false;
        for Declaration { name, body, .. } in servers.iter_mut().map(|it| &mut it.declared) {
            let patterns = Vec::from_iter(on_tools_of(&rule, name));
            is_applied |= !patterns.is_empty();
            exclude(body, patterns);
        }
        if !is_applied {
            let what = format_args!(
                "the denial {rule:?} names none of this file's servers, so it is not imported"
            );
            let error = Table::root(document).error("approvals", what);
            problems.push(warning(None, error.hint("Repeat it in your own config.")));
        }
    }
}

/// The file's other approvals are about a whole daemon, so they are reported and left out.
fn denials_in(document: &Document, problems: &mut Vec<Problem>) -> Vec<String> {
    let root = Table::root(document);
    let mut report = SectionReport::default();
    let Approvals { rules } = Approvals::read(&root, &mut report);
    problems.extend(report.into_problems());
    let mut denials = Vec::new();
    for (approval, globs) in rules {
        // A list in braces may name several servers, so it cannot be split between them.
        let (whole, split): (Vec<_>, Vec<_>) = globs.patterns().iter().cloned().partition(|it| {
            it.split('.').next().is_some_and(|start| start.contains('{') && !start.contains('}'))
        });
        if approval != Approval::Deny || !whole.is_empty() {
            let what = format_args!("some of `{}` is not imported", approval.key());
            problems.push(warning(
                None,
                root.error("approvals", what).hint("Repeat those rules in your own config."),
            ));
        }
        if approval == Approval::Deny {
            denials = split;
        }
    }
    denials
}
