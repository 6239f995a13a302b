//! Tells the providers with rules of their own by their host. Any other host may be any server.

use url::Url;

use crate::config::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    DeepSeek,
    Mistral,
    Other,
}

const DOMAINS: [(&str, Provider); 6] = [
    (".openai.com", Provider::OpenAi),
    (".openai.azure.com", Provider::OpenAi),
    (".anthropic.com", Provider::Anthropic),
    (".googleapis.com", Provider::Gemini),
    (".deepseek.com", Provider::DeepSeek),
    (".mistral.ai", Provider::Mistral),
];

impl Provider {
    pub fn of(model: &Model) -> Self {
        let url = Url::parse(&model.base_url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let known = DOMAINS.iter().find(|(domain, _)| host.ends_with(domain));
        known.map_or(Self::Other, |&(_, provider)| provider)
    }
}
