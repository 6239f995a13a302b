//! The jobs on one subject, which run one at a time and in order.
//!
//! The worker goes straight on to the next job. If each waited for its caller's turn on a busy relay
//! thread, a hundred quick jobs would take seconds.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::time::Instant;

/// The subjects that have a job running or waiting.
static LANES: Mutex<BTreeMap<String, Weak<Lane>>> = Mutex::new(BTreeMap::new());

type Job = Box<dyn FnOnce() + Send>;

/// A job that waits for its turn is dropped with this.
pub type Ticket = Arc<Mutex<Option<Job>>>;

pub struct Lane {
    pub subject: String,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    busy_since: Option<Instant>,
    waiting: VecDeque<Weak<Mutex<Option<Job>>>>,
}

impl Lane {
    pub fn of(subject: String) -> Arc<Self> {
        let mut lanes = LANES.lock();
        if let Some(lane) = lanes.get(&subject).and_then(Weak::upgrade) {
            return lane;
        }
        lanes.retain(|_, lane| lane.strong_count() > 0);
        let lane = Arc::new(Self { subject: subject.clone(), queue: Mutex::default() });
        lanes.insert(subject, Arc::downgrade(&lane));
        lane
    }

    /// When the job that is running began.
    pub fn busy_since(&self) -> Option<Instant> {
        self.queue.lock().busy_since
    }

    /// Starts `job`, which must not panic, or gives it a ticket if another is running.
    pub fn add(self: &Arc<Self>, job: Job) -> Option<Ticket> {
        let mut queue = self.queue.lock();
        if queue.busy_since.is_some() {
            let ticket = Arc::new(Mutex::new(Some(job)));
            queue.waiting.push_back(Arc::downgrade(&ticket));
            return Some(ticket);
        }
        queue.busy_since = Some(Instant::now());
        let lane = Arc::clone(self);
        super::on_worker(move || {
            job();
            while let Some(job) = lane.next_job() {
                job();
            }
        });
        None
    }

    fn next_job(&self) -> Option<Job> {
        let mut queue = self.queue.lock();
        let mut tickets = std::iter::from_fn(|| queue.waiting.pop_front());
        let job = tickets.find_map(|ticket| ticket.upgrade()?.lock().take());
        queue.busy_since = job.is_some().then(Instant::now);
        job
    }
}
