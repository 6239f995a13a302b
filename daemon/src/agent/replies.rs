//! Gets the model's next reply, and makes room in its window for that.

use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{ChatMessage, ErrorKind, Progress, Result};

use super::turn::Turn;
use super::warning::warning;
use super::{compaction, mistakes, paging};
use crate::model::{Delta, ModelMessage};

const OVERFLOWS: usize = 3;

impl Turn<'_> {
    /// Adds the next reply to the turn. If that is an answer which does not fit the turn's schema,
    /// it comes with the fault. `paused` is the text of the reply that this one goes on from.
    pub async fn next_reply(&mut self, paused: &str) -> Result<(ChatMessage, Option<String>)> {
        let mut entry = self.ask_model().await?;
        entry.message.model = Some(self.model.name.clone());
        if let Some((name, _)) = self.files.iter().find(|(_, file)| entry.was_made_without(file)) {
            return Err(ErrorKind::ModelError
                .error(format!("model {:?} cannot take the file {name:?}", self.model.name))
                .hint("Use a model that takes it, or send a smaller file."));
        }
        let misfit = match &mut self.output {
            Some(output) => output.judge(&mut entry, paused, &self.tool_set).await,
            None => None,
        };
        for call in &mut entry.message.tool_calls {
            (call.server, call.tool) = self.tool_set.meaning_of(call).unzip();
        }
        let message = entry.message.clone();
        self.append(vec![entry]).await?;
        Ok((message, misfit))
    }

    async fn ask_model(&mut self) -> Result<ModelMessage> {
        let observer = &self.who.observer;
        let tool_set = Arc::clone(&self.tool_set);
        let (mut set_aside, mut lacks) = (Vec::new(), Vec::new());
        let mut on_delta = |delta| {
            observer.report(match delta {
                Delta::Text(delta) => Progress::Text { delta },
                Delta::Thinking(delta) => Progress::Thinking { delta },
                Delta::SetAside { tool, reason } => {
                    let problem = tool_set.refused(&tool, &reason);
                    set_aside.push(tool);
                    lacks.push(problem.clone());
                    Progress::Warning { problem }
                }
                Delta::LeftOut { reason } => {
                    let message = format!("the model was not shown an image or a PDF: {reason}");
                    let problem = warning(
                        None,
                        message,
                        "Use a model that takes it, or a smaller one.".into(),
                    );
                    lacks.push(problem.clone());
                    Progress::Warning { problem }
                }
                Delta::Retrying { reason, wait } => {
                    Progress::Retrying { reason, seconds: wait.as_secs_f64() }
                }
            });
        };
        if self.is_crowded() {
            Box::pin(self.make_room()).await?;
        }
        let (mut overflows, mut was_asked_again) = (0, false);
        let entry = loop {
            if self.transcript.has_capped_results()
                && self.specs.iter().all(|spec| spec.name != paging::NAME)
            {
                self.specs.push(paging::spec());
            }
            let bound = self.output.as_ref().and_then(|it| it.bind(&self.model, &self.specs));
            let (model, tools) =
                bound.as_ref().map_or((&self.model, &self.specs[..]), |it| (it, &[]));
            match self
                .agent
                .models
                .complete(model, self.transcript.view(), tools, &mut on_delta)
                .await
            {
                Err(error) if error.kind == ErrorKind::ModelError && bound.is_some() => {
                    self.output.iter_mut().for_each(|it| it.may_bind = false);
                }
                Err(mut error) if error.kind == ErrorKind::Limit => {
                    overflows += 1;
                    let learned = self.agent.models.window(&self.model).await.map(|it| it as usize);
                    self.window =
                        (self.window.min(self.size()) * 2 / 3).min(learned.unwrap_or(usize::MAX));
                    if overflows > OVERFLOWS || !Box::pin(self.make_room()).await? {
                        error.kind = ErrorKind::ModelError;
                        return Err(error.hint(
                            "Send less, or offer fewer tools with --server. Set the model's \
                             contextWindow, so that results and tools are cut to fit.",
                        ));
                    }
                }
                Ok(entry)
                    if !was_asked_again
                        && mistakes::is_only_thought(&entry.message, &self.specs) =>
                {
                    was_asked_again = true;
                    self.meter.usage += entry.message.usage.unwrap_or_default();
                    let reason = "the model thought, but neither answered nor called".to_owned();
                    on_delta(Delta::Retrying { reason, wait: Duration::ZERO });
                }
                outcome => break outcome?,
            }
        };
        self.lacks.extend(lacks);
        self.specs.retain(|spec| !set_aside.contains(&spec.name));
        self.meter.usage += entry.message.usage.unwrap_or_default();
        Ok(entry)
    }

    fn size(&self) -> usize {
        compaction::size(&self.transcript, &self.specs)
    }

    /// Whether the next request would leave too little of the window for its reply.
    fn is_crowded(&self) -> bool {
        let reply = self.model.max_tokens.unwrap_or(0) as usize;
        self.size() + reply.clamp(self.window / 5, self.window / 2) > self.window
    }

    /// Returns whether the next request is any smaller.
    async fn make_room(&mut self) -> Result<bool> {
        let count = compaction::cut(self.transcript.recent(), self.window / 4);
        if count > 0 {
            self.compact(count).await?;
        }
        // The latest round is never summarised, and may have been capped for a larger window.
        let tightened = self.is_crowded() && self.transcript.tighten(self.window).await?;
        Ok(count > 0 || tightened)
    }

    async fn compact(&mut self, count: usize) -> Result<()> {
        self.who.observer.report(Progress::Compacting);
        loop {
            let Self { agent, model, transcript, window, .. } = &*self;
            match compaction::summarise(&agent.models, model, transcript, count, *window).await {
                // The window is smaller still than was thought.
                Err(error) if error.kind == ErrorKind::Limit && self.window > 1024 => {
                    self.window /= 2
                }
                outcome => {
                    let (summary, usage) = outcome?;
                    self.meter.usage += usage;
                    return self.transcript.compact(count, summary).await;
                }
            }
        }
    }
}
