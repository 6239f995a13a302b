//! Search mode: the three meta-tools, as a host calls them.

use rmcp::model::ErrorCode;
use swb_protocol::Object;

use super::era::{HostRequest, rpc_error_of, tool_result};
use super::{Host, lists};
use crate::tools::{Kind, Requester, meta_tools};
use crate::upstream::{error_code, rpc_error};
use crate::wire::Outcome;

impl Host {
    /// A model's mistakes come back as results, which it gets to see.
    pub(super) async fn call_meta_tool(&self, who: &Requester, call: HostRequest) -> Outcome {
        let arguments: Object = call.params.read("arguments").unwrap_or_default();
        let outcome = match call.text("name")?.as_str() {
            meta_tools::SEARCH => self.search(&arguments).await,
            meta_tools::DESCRIBE => self.describe(arguments).await,
            meta_tools::CALL => self.call_found(who, call, &arguments).await,
            other => {
                let message =
                    format!("there is no tool named {other:?}. {}", meta_tools::INSTRUCTIONS);
                return Err(rpc_error(ErrorCode::INVALID_PARAMS, &message));
            }
        };
        outcome.or_else(|error| {
            match (error_code(&error), error.members().read::<String>("message")) {
                (Some(ErrorCode::INVALID_PARAMS), Some(message)) => Ok(tool_result(&message, true)),
                _ => Err(error),
            }
        })
    }

    async fn search(&self, arguments: &Object) -> Outcome {
        let catalog = self.show(Kind::Tools).await.map_err(rpc_error_of)?;
        let found = meta_tools::search(&catalog, arguments, self.only_server().is_none()).await;
        Ok(tool_result(&found.map_err(rpc_error_of)?, false))
    }

    async fn describe(&self, mut arguments: Object) -> Outcome {
        let name: String = arguments.read("name").unwrap_or_default();
        let found = self.find(Kind::Tools, &arguments).await;
        let Some(tool) = found.filter(|tool| tool.app.model_may_call) else {
            // Resolving the name fails with a better message, which suggests a near match.
            self.unprefix(Kind::Tools, &mut arguments).await?;
            return Err(rpc_error(
                ErrorCode::INVALID_PARAMS,
                &format!("there is no tool named {name:?}"),
            ));
        };
        let tool = lists::presentable(Kind::Tools, &tool, true);
        Ok(tool_result(&meta_tools::describe(tool, &name), false))
    }

    async fn call_found(&self, who: &Requester, mut call: HostRequest, outer: &Object) -> Outcome {
        call.params.set("name", &outer.get("name"));
        call.params.set("arguments", &meta_tools::inner_arguments(outer).map_err(rpc_error_of)?);
        if self.only_server().is_some()
            && let Some(tool) = self.find(Kind::Tools, &call.params).await
            && !tool.app.model_may_call
        {
            let message = format!("there is no tool named {:?}", tool.key);
            return Err(rpc_error(ErrorCode::INVALID_PARAMS, &message));
        }
        self.call_tool(who, call).await
    }
}
