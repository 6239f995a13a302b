//! A schema's checker, which is built at its first use. It takes many times the memory of its schema,
//! so only the latest are kept, and an earlier one is built again if it is needed.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use swb_protocol::Json;
use tokio::sync::OnceCell;

use super::checker::Checker;
use crate::blocking::{self, ANY_SIZE};

const MOST_KEPT: usize = 2048;

/// The oldest first.
static KEPT: Mutex<VecDeque<Arc<Slot>>> = Mutex::new(VecDeque::new());

/// It holds `None` for a schema that cannot be checked here.
type Slot = OnceCell<Option<Arc<Checker>>>;

#[derive(Debug, Default)]
pub struct LazyChecker(Mutex<Weak<Slot>>);

/// Drops the checkers of tools that no list has any more.
pub fn forget_unused_checkers() {
    KEPT.lock().retain(|slot| Arc::weak_count(slot) > 0);
}

impl LazyChecker {
    /// What is certainly wrong with `value`, by the schema that is the `member` of `tool`.
    pub async fn faults(&self, tool: &Json, member: &'static str, value: &Json) -> Option<String> {
        let slot = self.slot();
        if !slot.initialized() {
            let tool = tool.clone();
            let build = move || Checker::new(tool.members().get(member)?).map(Arc::new);
            Box::pin(slot.get_or_init(|| blocking::compute(ANY_SIZE, build))).await;
        }
        slot.get()?.as_ref()?.faults(value).await
    }

    fn slot(&self) -> Arc<Slot> {
        let mut known = self.0.lock();
        known.upgrade().unwrap_or_else(|| {
            let slot = Arc::default();
            *known = Arc::downgrade(&slot);
            let mut kept = KEPT.lock();
            if kept.len() == MOST_KEPT {
                kept.pop_front();
            }
            kept.push_back(Arc::clone(&slot));
            slot
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_checker_that_has_made_way_is_built_again() {
        let tool = Json::of(&json!({"inputSchema": {"required": ["a"]}}));
        let (first, nothing) = (LazyChecker::default(), Json::empty_object());
        let fault = first.faults(&tool, "inputSchema", &nothing).await;
        assert!(fault.is_some());
        (0..MOST_KEPT).for_each(|_| drop(LazyChecker::default().slot()));
        assert!(first.0.lock().upgrade().is_none());
        assert_eq!(first.faults(&tool, "inputSchema", &nothing).await, fault);
    }
}
