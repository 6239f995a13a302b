//! How a caller takes part in a running request: progress, cancellation and questions.
//!
//! The defaults never agree to anything, so a question that nobody handles is refused.

use std::ops::ControlFlow;

use swb_protocol::{
    ApprovalParams, Decision, Event, Implementation, InputParams, Json, Object, Progress,
};

/// Takes part in a request made with [`Client::request_with`](crate::Client::request_with).
///
/// Every method has a default, and runs on the thread that made the request.
///
/// This one prints a model's answer as it comes, approves one server's tools, and cancels the
/// turn once another thread sets a flag:
///
/// ```no_run
/// use std::ops::ControlFlow;
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// use swb_client::{Client, Observer};
/// use swb_protocol::{ApprovalParams, AskParams, ChatsAsk, Decision, Progress};
///
/// static STOP: AtomicBool = AtomicBool::new(false);
///
/// struct Printer;
///
/// impl Observer for Printer {
///     fn progress(&mut self, progress: Progress) {
///         if let Progress::Text { delta } = progress {
///             print!("{delta}");
///         }
///     }
///
///     fn approve(&mut self, call: &ApprovalParams, _: &mut dyn FnMut() -> bool) -> Decision {
///         if call.server == "math" { Decision::Once } else { Decision::No }
///     }
///
///     fn tick(&mut self) -> ControlFlow<()> {
///         if STOP.load(Ordering::Relaxed) {
///             return ControlFlow::Break(());
///         }
///         ControlFlow::Continue(())
///     }
/// }
///
/// let mut client = Client::builder("my-program").approvals(true).connect()?;
/// let question = AskParams { question: "What is 18 + 24?".into(), ..Default::default() };
/// client.request_with::<ChatsAsk>(&question, &mut Printer)?;
/// # Ok::<(), swb_protocol::Error>(())
/// ```
pub trait Observer {
    /// Called between messages, and several times a second while none comes.
    ///
    /// `Break` cancels the request, at the server too. It then fails with
    /// [`Cancelled`](swb_protocol::ErrorKind::Cancelled), and the client can be used again. What
    /// a tool has already done is not undone.
    fn tick(&mut self) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// The daemon's name and version, during the first request on each connection.
    fn connected(&mut self, _daemon: Implementation) {}

    /// A step of this request: a server's start, progress or log, or a piece of a model's answer.
    /// The daemon drops some of these for a client that reads too slowly.
    fn progress(&mut self, _progress: Progress) {}

    /// An event that this connection has subscribed to, and that arrived during this request.
    fn event(&mut self, _event: Event) {}

    /// Decides whether a model may call a tool. The default is no.
    ///
    /// The daemon asks only with [`ClientBuilder::approvals`](crate::ClientBuilder::approvals).
    /// An implementation that waits for a person should poll `still_open`, which does not block,
    /// and return once it is false: the daemon has then withdrawn the question.
    fn approve(
        &mut self,
        _call: &ApprovalParams,
        _still_open: &mut dyn FnMut() -> bool,
    ) -> Decision {
        Decision::No
    }

    /// Answers a server's question with MCP's elicitation result, such as
    /// `{"action": "accept", "content": {"name": "x"}}`. The default declines.
    ///
    /// The daemon asks only with
    /// [`ClientBuilder::elicitation`](crate::ClientBuilder::elicitation). `still_open` is as in
    /// [`Observer::approve`].
    fn elicit(&mut self, _question: &InputParams, _still_open: &mut dyn FnMut() -> bool) -> Json {
        Object::default().with("action", "decline").to_json()
    }
}

/// Ignores progress, never cancels, and refuses every question.
pub(crate) struct NullObserver;

impl Observer for NullObserver {}
