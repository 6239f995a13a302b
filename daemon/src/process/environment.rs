//! What a server inherits from its caller: enough to run, and none of the user's secrets.

use std::collections::BTreeMap;

use crate::config::Env;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "SWB_HOME",
    "LANG", "LANGUAGE", "TZ", "TEMP", "TMP", "TMPDIR",
    "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY",
    "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY",
    "all_proxy", "https_proxy", "http_proxy", "no_proxy",
    "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE",
];
const PREFIXES: &[&str] = &["LC_", "XDG_"];

/// For a caller that has no PATH at all.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub fn inherited(caller: &Env) -> BTreeMap<&str, &str> {
    let passes = |name: &str| NAMES.contains(&name) || PREFIXES.iter().any(|p| name.starts_with(p));
    let passed = caller.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    [("PATH", DEFAULT_PATH)].into_iter().chain(passed.filter(|(name, _)| passes(name))).collect()
}
