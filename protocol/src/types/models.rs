//! The configured models, and whether they answer.

use crate::{Json, Problem};

wire! {
    #[serde(default)]
    pub struct ModelListParams {
        /// Lists this model only.
        pub name: Option<String>,
        /// Asks each model's server whether its address and key are good. It costs no tokens.
        pub check: bool,
    }

    pub struct ModelAddParams {
        pub name: String,
        /// The entry as it would be written under `models`.
        pub entry: Json,
        /// Replaces an entry of the same name.
        #[serde(default)]
        pub replace: bool,
    }

    pub struct ModelList {
        pub models: Vec<ModelStatus>,
    }

    pub struct ModelStatus {
        pub name: String,
        /// Whether it is used when none is named.
        pub default: bool,
        /// `chat`, `responses` or `messages`. Like the next two, it is absent if the entry is broken.
        pub api: Option<String>,
        /// Without its credentials and query.
        pub base_url: Option<String>,
        /// The provider's name for it.
        pub model: Option<String>,
        pub problem: Option<Problem>,
    }
}
