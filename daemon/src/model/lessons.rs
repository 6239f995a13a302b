//! What an endpoint has refused, so that it is not sent again. A lesson is kept only once a request
//! that followed it has succeeded, and only until the daemon stops.

use swb_protocol::{Json, Object};

use super::ToolSpec;

/// The parts of a request that it can do without.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Omit {
    pub thinking: bool,
    /// The wish to get the reasoning back in encrypted form.
    pub encryption: bool,
    pub sampling: bool,
    /// The breaks between consecutive messages of the user.
    pub breaks: bool,
}

/// The members of a request that we add of ourselves or send back, and that it works without.
pub const OPTIONAL_MEMBERS: [&str; 13] = [
    "stream_options",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "store",
    "include",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "extra_content",
    "cache_control",
    "strict",
    "annotations",
];
/// The two names of Chat Completions' cap on output. Each stands in for the other.
const CAPS: [&str; 2] = ["max_tokens", "max_completion_tokens"];
/// The members that hold lists of our own objects. A schema or a call's input is under none of them.
const LISTS: [&str; 6] = ["messages", "input", "tools", "system", "content", "tool_calls"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lessons {
    pub omit: Omit,
    pub members: Vec<&'static str>,
    /// The most that may be asked for where the user has set no cap on output.
    pub output_cap: Option<u32>,
    /// Each with the provider's reason. A tool whose definition changes is tried again.
    pub tools: Vec<(ToolSpec, String)>,
}

impl Lessons {
    /// The part that holds for other requests too.
    pub fn lasting(self) -> Self {
        let Omit { encryption, breaks, .. } = self.omit;
        Self { omit: Omit { encryption, breaks, ..Omit::default() }, ..self }
    }

    pub fn apply_to(&self, body: &mut Object) {
        if self.members.is_empty() {
            return;
        }
        for [refused, other] in [CAPS, [CAPS[1], CAPS[0]]] {
            if let Some(cap) = body.get(refused).filter(|_| self.members.contains(&refused)) {
                body.insert(other, cap.clone());
                break;
            }
        }
        self.strip(body);
    }

    fn strip(&self, object: &mut Object) {
        object.retain(|key| !self.members.contains(&key));
        for key in LISTS {
            let Some(mut items) = object.read::<Vec<Object>>(key) else { continue };
            for item in &mut items {
                self.strip(item);
            }
            object.insert(key, Json::of(&items));
        }
    }
}
