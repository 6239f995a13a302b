//! What a URL asks to see. Its query stands for the flags of `swb mcp`.

use hyper::{StatusCode, Uri};
use percent_encoding::percent_decode_str;
use swb_protocol::{GatewayParams, suggest};

/// Our keys, and those that a user may take for ours.
const RESTRICTIONS: [&str; 5] = ["search", "profile", "session", "server", "tools"];

#[derive(Clone, Default, PartialEq)]
pub struct View {
    pub params: GatewayParams,
    pub session: Option<String>,
}

impl View {
    /// A key that is one of ours with a slip in it is refused, since it may be meant as a restriction.
    pub fn of(uri: &Uri) -> Result<Self, (StatusCode, String)> {
        let mut view = Self::default();
        view.params.servers = servers(uri.path())
            .ok_or_else(|| (StatusCode::NOT_FOUND, "use /mcp or /mcp/SERVER".to_owned()))?;
        for (key, value) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        {
            match (&*key, &*value) {
                ("search", "" | "true" | "1") => view.params.search = true,
                ("search", "false" | "0") => view.params.search = false,
                ("profile", _) if view.params.profile.is_none() => {
                    view.params.profile = Some(value.into())
                }
                ("session", name) if view.session.is_none() && !name.is_empty() => {
                    view.session = Some(value.into())
                }
                _ if !may_be_ours(&key.to_lowercase()) => {}
                _ => {
                    let why = format!(
                        "the query's {key:?} is not understood; it takes search, profile=NAME and \
                         session=NAME, each once; for one server, use /mcp/SERVER"
                    );
                    return Err((StatusCode::BAD_REQUEST, why));
                }
            }
        }
        Ok(view)
    }
}

fn may_be_ours(key: &str) -> bool {
    let overlaps = |ours: &&str| key.contains(ours) || key.len() > 2 && ours.starts_with(key);
    suggest(key, RESTRICTIONS).is_some() || RESTRICTIONS.iter().any(overlaps)
}

fn servers(path: &str) -> Option<Vec<String>> {
    Some(match path.strip_prefix("/mcp")?.trim_end_matches('/') {
        "" => Vec::new(),
        rest => vec![percent_decode_str(rest.strip_prefix('/')?).decode_utf8().ok()?.into_owned()],
    })
}
