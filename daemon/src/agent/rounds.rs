//! A turn's loop: a reply, its calls, and the next reply, until there is an answer.

use futures::TryStreamExt;
use swb_protocol::{ChatMessage, Progress, Result, Role, ToolCall};

use super::calls::CallRunner;
use super::mistakes::{self, FailureCounts};
use super::turn::Turn;
use super::{output, paging, schedule, tool_messages};
use crate::model::Ending;

impl Turn<'_> {
    /// Returns the answer and the finish reason.
    pub async fn rounds(
        &mut self,
        runner: &CallRunner<'_>,
        most_rounds: usize,
        result_bytes: usize,
    ) -> Result<(String, String)> {
        let mut failures = FailureCounts::default();
        // A paused reply's text is the start of the next one's.
        let mut answer = String::new();
        for round in 1..=most_rounds {
            let (reply, misfit) = self.next_reply(&answer).await?;
            if let Some(value) = self.output.as_ref().and_then(|it| it.value.as_ref()) {
                return Ok((value.to_string(), "stop".into()));
            }
            if let Some(fault) = misfit {
                self.send_back(&reply, &fault, round == most_rounds).await?;
                answer.clear();
                continue;
            }
            answer += &reply.content;
            let ending = Ending::of(&reply);
            let calls = &reply.tool_calls;
            // A byte for each token of the window leaves a round's results about a quarter of it.
            let cap = result_bytes.min(paging::share(self.window, calls.len().max(1)));
            let first = self.messages.len();
            match why_not_run(ending, round == most_rounds) {
                None => self.run_calls(runner, calls, cap).await?,
                Some(why) => {
                    for call in calls {
                        self.settle(tool_messages::unanswered(call, why), cap).await?;
                    }
                }
            }
            let goes_on = match ending {
                Ending::Whole | Ending::Cut => !calls.is_empty(),
                Ending::Paused => true,
                Ending::Refused | Ending::Broken => false,
            };
            if !goes_on {
                if let Some(problem) = mistakes::call_as_text(&answer, &self.specs) {
                    self.lacks.push(problem.clone());
                    self.who.observer.report(Progress::Warning { problem });
                }
                let reason = match ending {
                    Ending::Whole if mistakes::rests_on_unparsed_call(&reply, &self.specs) => {
                        "unparsed_call"
                    }
                    Ending::Whole if answer.trim().is_empty() => "empty",
                    _ => reply.finish_reason.as_deref().unwrap_or_default(),
                };
                return Ok((answer, reason.into()));
            }
            if failures.note(calls, &self.messages[first..]) {
                let reason = if ending == Ending::Cut { "length" } else { "repeated_failure" };
                return Ok((answer, reason.into()));
            }
            if !calls.is_empty() && round < most_rounds {
                answer.clear();
            }
        }
        Ok((answer, "max_rounds".into()))
    }

    /// Tells the model why its answer does not fit the schema, or fails if it has had its chances.
    async fn send_back(
        &mut self,
        reply: &ChatMessage,
        fault: &str,
        is_last_round: bool,
    ) -> Result<()> {
        let complaint = output::complaint(fault);
        for call in &reply.tool_calls {
            self.settle(tool_messages::unanswered(call, &complaint), usize::MAX).await?;
        }
        if let Some(output) = &mut self.output {
            output.count_misfit(reply, fault, is_last_round)?;
        }
        if reply.tool_calls.is_empty() {
            self.append(vec![ChatMessage::new(Role::User, complaint).into()]).await?;
        }
        let reason = format!("the answer does not fit the schema: {fault}");
        self.who.observer.report(Progress::Retrying { reason, seconds: 0.0 });
        Ok(())
    }

    /// Leaves the results in the order of the calls.
    async fn run_calls(
        &mut self,
        runner: &CallRunner<'_>,
        calls: &[ToolCall],
        cap: usize,
    ) -> Result<()> {
        let first = self.messages.len();
        let (pages, others): (Vec<_>, Vec<_>) =
            calls.iter().partition(|call| call.name == paging::NAME);
        for call in pages {
            let page = self.transcript.read_more(&call.arguments, cap).await;
            self.settle(tool_messages::answered(call, page), cap).await?;
        }
        let mut planned = Vec::new();
        for call in others {
            match runner.plan(call).await {
                Ok(call) => planned.push(call),
                Err(result) => self.settle(*result, cap).await?,
            }
        }
        let transcript = tokio::sync::Mutex::new(&mut self.transcript);
        let mut results = schedule::run(runner, planned, &transcript, cap);
        while let Some(result) = results.try_next().await? {
            self.who.observer.report(Progress::Message { message: Box::new(result.clone()) });
            self.messages.push(result);
        }
        self.messages[first..].sort_by_cached_key(|result| {
            calls.iter().position(|call| Some(&call.id) == result.tool_call_id.as_ref())
        });
        Ok(())
    }
}

/// What the model is told in place of the results, if its reply's calls must not run.
fn why_not_run(ending: Ending, is_last_round: bool) -> Option<&'static str> {
    match ending {
        Ending::Whole if is_last_round => {
            Some("Not run: this turn has reached its limit on rounds.")
        }
        Ending::Whole => None,
        Ending::Cut => Some(
            "Not run: the reply was cut off at the token limit, so none of its calls ran. \
             Make fewer or smaller calls.",
        ),
        _ => Some("Not run: the reply with this call did not end normally."),
    }
}
