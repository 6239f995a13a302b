//! The tasks that hosts can ask about. Each host has a share of the table, so none can fill it for
//! the others.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use parking_lot::Mutex;
use rmcp::model::ErrorCode;
use swb_protocol::Json;
use tokio_util::task::AbortOnDropHandle;

use super::task::Task;
use crate::clients::Clients;
use crate::clutter;
use crate::store::Store;
use crate::upstream::rpc_error;
use crate::wire::spool;

const MOST_OF_A_HOST: usize = 1024;
/// Past this many, a task that was collected or left behind makes way for each new one.
const MOST_IN_ALL: usize = 2048;
/// Among more than this many, a task that has been collected stays only for [`SECOND_CHANCE`].
const FEW: usize = 64;
/// A host whose reply was lost on the way asks again within this time.
const SECOND_CHANCE: Duration = Duration::from_secs(30);

pub struct Tasks {
    by_id: Arc<Mutex<TasksById>>,
    store: Store,
    clients: Arc<Clients>,
}

/// Each task, with what runs its call and then lets it expire.
type TasksById = HashMap<String, (Arc<Task>, AbortOnDropHandle<()>)>;

impl Tasks {
    pub fn new(store: Store, clients: Arc<Clients>) -> Self {
        Self { by_id: Arc::default(), store, clients }
    }

    /// Whether `host` may start another. A task whose outcome has been collected does not count.
    pub fn has_room(&self, host: u64) -> bool {
        let tasks = self.by_id.lock();
        let own = tasks.values().filter(|(task, _)| task.host == host && !task.is_collected());
        (tasks.len() < MOST_OF_A_HOST || own.count() < MOST_OF_A_HOST) && !spool::is_full()
    }

    pub(super) fn insert(&self, task: Arc<Task>, call: BoxFuture<'static, ()>) {
        let (table, own) = (Arc::downgrade(&self.by_id), Arc::clone(&task));
        let driver = tokio::spawn(async move {
            call.await;
            tokio::select! {
                () = own.expired() => {}
                () = until_needless(&own, &table) => {}
            }
            let _gone = table.upgrade().and_then(|table| table.lock().remove(&own.id));
            clutter::left_in_memory();
        });
        let mut tasks = self.by_id.lock();
        if tasks.len() >= MOST_IN_ALL {
            make_room(&mut tasks, &self.clients);
        }
        tasks.insert(task.id.clone(), (task, AbortOnDropHandle::new(driver)));
    }

    /// `host` takes the task over if an earlier daemon left it.
    pub(super) async fn find(&self, id: &str, host: u64) -> Result<Arc<Task>, Json> {
        let known = || self.by_id.lock().get(id).map(|(task, _)| Arc::clone(task));
        if let Some(task) = known() {
            return Ok(task);
        }
        let saved = self.store.saved_task(id).await.and_then(|it| serde_json::from_str(&it).ok());
        if let Some(task) = known() {
            return Ok(task);
        }
        let task = saved.and_then(|saved| Task::restore(id.to_owned(), host, saved));
        let task = Arc::new(task.ok_or_else(unknown)?);
        self.insert(Arc::clone(&task), async {}.boxed());
        self.store.forget_task(id);
        Ok(task)
    }

    pub(super) async fn save(&self) {
        let tasks: Vec<_> = self.by_id.lock().values().map(|(task, _)| Arc::clone(task)).collect();
        for task in tasks {
            if let Some(saved) = task.save().await {
                self.store.save_task(&task.id, Json::of(&saved).into_text());
                // One at a time is in memory.
                if let Err(error) = self.store.check().await {
                    tracing::warn!("the result of a task may not have been saved: {error}");
                }
            }
        }
    }
}

async fn until_needless(task: &Task, table: &Weak<Mutex<TasksById>>) {
    task.until_collected().await;
    let is_crowded = || table.upgrade().is_some_and(|table| table.lock().len() > FEW);
    if is_crowded() {
        tokio::time::sleep(SECOND_CHANCE).await;
    }
    if !is_crowded() {
        std::future::pending().await
    }
}

/// Drops the tasks that have been collected. If there are none, it drops one of the departed host that
/// has the most: the oldest that has ended, or else the oldest. A host that is still there loses none.
fn make_room(tasks: &mut TasksById, clients: &Clients) {
    tasks.retain(|_, (task, _)| !task.is_collected());
    if tasks.len() < MOST_IN_ALL {
        return;
    }
    let all = tasks.values().map(|(task, _)| task);
    let left_over: Vec<_> = all.filter(|task| task.is_left_behind(clients)).collect();
    let mut counts: HashMap<u64, usize> = HashMap::new();
    left_over.iter().for_each(|task| *counts.entry(task.host).or_default() += 1);
    let rank = |task: &&Arc<Task>| (counts[&task.host], !task.is_running(), Reverse(task.created));
    if let Some(task) = left_over.into_iter().max_by_key(rank).cloned() {
        task.end(None);
        tasks.remove(&task.id);
    }
}

pub fn no_room() -> Json {
    let message = match spool::is_full() {
        true => "there is no room for a task's result, in memory or on disk. See: swb logs".into(),
        false => format!("{MOST_OF_A_HOST} of this host's tasks run or wait to be collected"),
    };
    rpc_error(ErrorCode::INTERNAL_ERROR, &message)
}

fn unknown() -> Json {
    let message = "there is no such task. It has expired, or was lost with an earlier daemon, so its \
                   outcome is unknown: the call may have run. Check before you repeat it.";
    rpc_error(ErrorCode::INVALID_PARAMS, message)
}
