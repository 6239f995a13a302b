//! Anthropic signs a thinking block together with the system text, the tools and all earlier
//! messages, and refuses it beside any others. A running hash tells which blocks still hold.
//!
//! Hashes are stored. Changing what goes into them costs every stored chat its thinking.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use ring::digest::{Context, SHA256};
use swb_protocol::{ChatMessage, Role};

use super::ToolSpec;

pub struct BindingHasher(Context);

impl BindingHasher {
    /// `tools` are sorted by name, because their order is not signed.
    pub fn new(system: &str, tools: &[&ToolSpec]) -> Self {
        let mut binding = Self(Context::new(&SHA256));
        binding.add("system", [system]);
        for ToolSpec { name, description, parameters } in tools {
            binding
                .add("tool", [name, description.as_deref().unwrap_or_default(), parameters.text()]);
        }
        binding
    }

    pub fn push(&mut self, message: &ChatMessage) {
        let label = match message.role {
            Role::Assistant => "assistant",
            Role::Tool if message.is_error => "error",
            Role::Tool => "result",
            Role::System | Role::User => "user",
        };
        self.add(label, [&message.content, message.tool_call_id.as_deref().unwrap_or_default()]);
        for image in &message.images {
            self.add("image", [&image.mime_type, &image.data]);
        }
        for call in &message.tool_calls {
            self.add("call", [&call.id, &call.name, &call.arguments]);
        }
    }

    /// What a reply at this point is bound to.
    pub fn hash(&self) -> String {
        BASE64_STANDARD_NO_PAD.encode(&self.0.clone().finish().as_ref()[..16])
    }

    fn add<const N: usize>(&mut self, label: &str, fields: [&str; N]) {
        for field in [label].into_iter().chain(fields) {
            self.0.update(&(field.len() as u64).to_le_bytes());
            self.0.update(field.as_bytes());
        }
    }
}
