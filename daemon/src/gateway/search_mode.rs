//! Search mode: the three meta-tools, as a host calls them.

use rmcp::model::ErrorCode;
use swb_protocol::{Json, Object};

use super::Host;
use super::era::{HostRequest, rpc_error_of, tool_result};
use crate::access::Naming;
use crate::tools::meta_tools::{self, Dispatched};
use crate::tools::{Kind, Requester};
use crate::upstream::{error_code, rpc_error};
use crate::wire::Outcome;

impl Host {
    /// A model's mistakes come back as results, which it gets to see.
    pub(super) async fn call_meta_tool(&self, who: &Requester, call: HostRequest) -> Outcome {
        let name = call.text("name")?;
        let arguments: Object = call.params.read("arguments").unwrap_or_default();
        let naming = if self.only_server().is_some() { Naming::Own } else { Naming::Merged };
        let outcome =
            match meta_tools::dispatch(&name, &arguments, naming, self.show(Kind::Tools)).await {
                Some(Ok(Dispatched::Text(text))) => Ok(tool_result(&text, false)),
                Some(Ok(Dispatched::Call(tool, arguments))) => {
                    self.call_found(who, call, &tool, arguments).await
                }
                Some(Err(error)) => Err(rpc_error_of(error)),
                None => {
                    let message =
                        format!("there is no tool named {name:?}. {}", meta_tools::INSTRUCTIONS);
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

    async fn call_found(
        &self,
        who: &Requester,
        mut call: HostRequest,
        tool: &str,
        arguments: Json,
    ) -> Outcome {
        call.params.set("name", tool);
        call.params.insert("arguments", arguments);
        // A view of one server passes any name on, but here only a model is calling.
        if self.only_server().is_some() && self.find(Kind::Tools, &call.params).await.is_some() {
            let view = self.catalog(Kind::Tools).await.map_err(rpc_error_of)?;
            view.find_for_model(tool, Naming::Own).map_err(rpc_error_of)?;
        }
        self.call_tool(who, call).await
    }
}
