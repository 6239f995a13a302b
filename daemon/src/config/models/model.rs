//! A model entry with one caller's values filled in: all that is needed to talk to it.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::net::Tls;
use crate::secret::Secret;

#[derive(Clone, Debug)]
pub struct Model {
    /// The key in the `models` table, or the provider's name for a model that has no entry.
    pub name: String,
    pub api: Api,
    /// A valid http or https URL with no trailing slash.
    pub base_url: String,
    /// The provider's name for the model.
    pub model: String,
    pub api_key: Option<Secret>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub context_window: Option<u32>,
    pub system_prompt: Option<String>,
    pub stream: bool,
    /// Valid as HTTP headers.
    pub headers: Vec<(String, Secret)>,
    pub extra_body: Map<String, Value>,
    pub tls: Tls,
    /// The files of CA certificates that the caller's variables name.
    pub ca_bundles: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    /// Its name in the config.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }
}
