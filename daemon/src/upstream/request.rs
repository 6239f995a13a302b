//! A request for a server, before a link has given it an id.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use swb_protocol::Object;

use super::{Item, Observer, Params};

/// The default time-out applies once a host stops waiting. A call that was not asked for progress
/// cannot show that it is alive, so it gets this long instead.
const WITHOUT_PROGRESS: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Request<'a> {
    pub method: &'a str,
    pub params: Params<'a>,
    pub meta: Object,
    /// The tool being called, whose schema may ask for HTTP headers.
    pub tool: Option<&'a Item>,
    pub observer: Option<&'a Arc<dyn Observer>>,
    /// How long the server may stay silent. Progress and open questions extend it.
    pub timeout: Duration,
    /// Whether `timeout` is only our default, which does not overrule a host that keeps its own.
    pub timeout_is_default: bool,
}

/// What ties later messages to a request, where its id does not.
#[derive(Default)]
pub(super) struct Correlation {
    /// A token that outlives the request, as a task's does.
    pub progress_token: Option<u64>,
    pub role: Role,
}

#[derive(Default, PartialEq)]
pub(super) enum Role {
    #[default]
    Request,
    /// A task, with the server's id for it.
    Task(String),
    /// A `subscriptions/listen`, with the resource that it asks for.
    Listen(Option<String>),
}

impl<'a> Request<'a> {
    /// A request of our own, with no time limit.
    pub(super) fn own(method: &'a str, params: Object, meta: Object) -> Self {
        Self {
            method,
            params: Params::Members(Cow::Owned(params)),
            meta,
            tool: None,
            observer: None,
            timeout: Duration::MAX,
            timeout_is_default: false,
        }
    }

    /// How long the server may stay silent.
    pub(super) fn longest_silence(&self) -> Duration {
        match self.timeout_is_default && !self.needs_progress() {
            true => self.timeout.max(WITHOUT_PROGRESS),
            false => self.timeout,
        }
    }

    /// Whether progress would be shown, or would put off a time-out. Asking for it slows a server.
    pub(super) fn needs_progress(&self) -> bool {
        self.observer.is_some_and(|observer| {
            let host_waits = self.timeout_is_default && observer.keeps_time();
            observer.wants_progress() || self.timeout != Duration::MAX && !host_waits
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Host {
        is_waiting: bool,
        has_token: bool,
    }

    impl Observer for Host {
        fn client_id(&self) -> u64 {
            1
        }

        fn keeps_time(&self) -> bool {
            self.is_waiting
        }

        fn wants_progress(&self) -> bool {
            self.has_token
        }
    }

    #[test]
    fn a_short_time_out_applies_only_to_a_call_that_can_put_it_off() {
        let timeout = Duration::from_secs(120);
        for (is_waiting, has_token, timeout_is_default, expected) in [
            (true, false, true, (false, WITHOUT_PROGRESS)),
            (true, true, true, (true, timeout)),
            (true, false, false, (true, timeout)),
            (false, false, true, (true, timeout)),
        ] {
            let host: Arc<dyn Observer> = Arc::new(Host { is_waiting, has_token });
            let own = Request::own("tools/call", Object::default(), Object::default());
            let request = Request { observer: Some(&host), timeout, timeout_is_default, ..own };
            assert_eq!((request.needs_progress(), request.longest_silence()), expected);
        }
    }
}
