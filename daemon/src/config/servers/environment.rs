//! What a variable is, going by its name and value: part of every server's environment, the choice
//! of an account, a secret, or a detail of one process. In each list, a final `*` ends a prefix.

use crate::config::files::template::is_credential_name;

/// Passed whatever they hold: behind a proxy that wants a password, nothing works without it.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "SWB_HOME",
    "LANG", "LANGUAGE", "LC_*", "TZ", "TEMP", "TMP", "TMPDIR", "XDG_*",
    "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY",
    "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY",
    "all_proxy", "https_proxy", "http_proxy", "no_proxy",
    "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE",
];

/// Each picks an account or a target, so callers that differ in one cannot share a server.
#[rustfmt::skip]
const SELECTORS: &[&str] = &[
    "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_ENDPOINT_URL", "AZURE_CONFIG_DIR", "AZURE_SUBSCRIPTION_ID",
    "AZURE_TENANT_ID", "CLOUDSDK_ACTIVE_CONFIG_NAME", "CLOUDSDK_CONFIG", "CLOUDSDK_CORE_ACCOUNT",
    "CLOUDSDK_CORE_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT",
    "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY",
    "CONTAINER_HOST", "CONTAINER_CONNECTION", "KUBECONFIG", "GH_HOST", "GH_CONFIG_DIR", "GNUPGHOME",
];

/// Version managers and toolchains.
#[rustfmt::skip]
const TOOLCHAINS: &[&str] = &[
    "ASDF_*", "MISE_*", "NVM_*", "FNM_*", "VOLTA_HOME", "N_PREFIX", "NODENV_*", "PYENV_*", "RBENV_*",
    "SDKMAN_DIR", "HOMEBREW_PREFIX", "NIX_PATH", "NIX_PROFILES", "NIX_LD*", "NIX_SSL_CERT_FILE",
    "JAVA_HOME", "MAVEN_HOME", "GRADLE_USER_HOME", "ANDROID_HOME", "DOTNET_ROOT", "DEVELOPER_DIR",
    "SDKROOT", "GOROOT", "GOPATH", "GOBIN", "GOMODCACHE", "GOTOOLCHAIN", "CARGO_HOME", "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN", "GEM_HOME", "GEM_PATH", "BUN_INSTALL", "DENO_DIR", "PNPM_HOME",
    "COREPACK_HOME", "NPM_CONFIG_PREFIX", "NPM_CONFIG_CACHE", "VIRTUAL_ENV", "CONDA_PREFIX",
    "CONDA_EXE", "MAMBA_ROOT_PREFIX", "PIPX_HOME", "PIPX_BIN_DIR", "UV_CACHE_DIR", "UV_TOOL_DIR",
    "UV_PYTHON", "UV_PYTHON_INSTALL_DIR", "PLAYWRIGHT_BROWSERS_PATH",
];

/// Key agents and package mirrors.
#[rustfmt::skip]
const SERVICES: &[&str] = &[
    "SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO",
    "NPM_CONFIG_REGISTRY", "NPM_CONFIG_USERCONFIG", "NPM_CONFIG_CAFILE", "npm_config_registry",
    "npm_config_userconfig", "npm_config_cafile", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER",
    "BUN_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST", "PIP_CONFIG_FILE", "PIP_CERT", "UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE", "UV_NATIVE_TLS", "UV_PYTHON_INSTALL_MIRROR", "GOPROXY",
    "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB", "RUSTUP_DIST_SERVER", "PLAYWRIGHT_DOWNLOAD_HOST",
];

/// They describe one process, terminal or session of a host, and so differ for every caller.
#[rustfmt::skip]
const PER_PROCESS: &[&str] = &[
    "_", "PATH", "PWD", "OLDPWD", "SHLVL", "TERM", "TERM_*", "COLORTERM", "COLUMNS", "LINES", "TMUX*",
    "WINDOWID", "GPG_TTY", "SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "XDG_SESSION_*",
    "XDG_ACTIVATION_TOKEN", "STARSHIP_SESSION_KEY", "KITTY_*", "VSCODE_*", "AI_AGENT", "CLAUDECODE",
    "CLAUDE_CODE_SESSION_*", "CLAUDE_CODE_MESSAGING_*", "CLAUDE_CODE_CHILD_*",
    "CLAUDE_CODE_LAUNCHED_*", "CODEX_THREAD_ID", "OPENCODE_PID", "OPENCODE_RUN_ID", "SWB_SERVER_OF",
];

/// What hosts use to reach their own models and their own parts.
#[rustfmt::skip]
const HOSTS_OWN: &[&str] = &[
    "ANTHROPIC_*", "CLAUDE_CODE_*", "AWS_BEARER_TOKEN_BEDROCK", "OPENAI_API_KEY", "CODEX_*",
    "AZURE_OPENAI_API_KEY", "GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY",
    "OPENCODE_*", "OPENROUTER_API_KEY", "QWEN_*", "DASHSCOPE_API_KEY", "COPILOT_*", "CURSOR_*",
    "CLINE_*",
];

/// Whether every server gets the variable.
pub fn is_base(name: &str, value: &str) -> bool {
    let is_wanted = [SELECTORS, SERVICES].iter().any(|list| has(list, name)) || is_toolchain(name);
    has(SYSTEM, name)
        || has(crate::os::SYSTEM_VARIABLES, name)
        || (is_wanted && url_credentials(value).is_empty())
}

pub fn is_selector(name: &str) -> bool {
    SELECTORS.contains(&name)
}

/// Whether the variable only finds programs or describes a process.
pub fn is_incidental(name: &str) -> bool {
    has(PER_PROCESS, name) || is_toolchain(name)
}

pub fn is_hosts_own(name: &str) -> bool {
    has(HOSTS_OWN, name)
}

/// Whether the name says that the whole value is a secret.
pub fn names_credential(name: &str) -> bool {
    const LOOKALIKES: [&str; 5] = ["ASKPASS", "KEYRING", "KEYTIMEOUT", "MAX_", "TOKENIZERS"];
    const ENDINGS: [&str; 4] = ["_PAT", "_PWD", "_DSN", "_CONNECTION_STRING"];
    (is_credential_name(name) || ENDINGS.iter().any(|ending| name.ends_with(ending)))
        && !LOOKALIKES.iter().any(|word| name.contains(word))
        && ![SYSTEM, SELECTORS, SERVICES].iter().any(|list| list.contains(&name))
}

/// The passwords and tokens in a value that holds one URL or several.
pub fn url_credentials(value: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for (at, separator) in value.match_indices("://") {
        let rest = value[at + separator.len()..].split(' ').next().unwrap_or_default();
        let authority = rest.split('/').next().unwrap_or_default();
        if let Some((user, _)) = authority.rsplit_once('@') {
            match user.split_once(':') {
                Some((user, "")) => found.push(user),
                Some((_, password)) => found.push(password),
                // For ssh it is a login name. Package mirrors take a token in that place.
                None if value[..at].ends_with("ssh") => {}
                None => found.push(user),
            }
        }
        let query = rest.split_once('?').map_or("", |(_, query)| query);
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        found.extend(pairs.filter(|(name, _)| is_credential_name(name)).map(|(_, value)| value));
    }
    found
}

/// A manager's prefix also covers its tokens, as in `MISE_GITHUB_TOKEN`.
fn is_toolchain(name: &str) -> bool {
    has(TOOLCHAINS, name) && !names_credential(name)
}

fn has(list: &[&str], name: &str) -> bool {
    list.iter().any(|item| match item.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => *item == name,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_base_set_takes_no_secret_but_a_proxys_password() {
        for (name, value, passes) in [
            ("DOCKER_HOST", "ssh://me@build.example", true),
            ("MISE_DATA_DIR", "/opt/mise", true),
            ("MISE_GITHUB_TOKEN", "abc", false),
            ("PIP_INDEX_URL", "https://mirror.example/@scope/simple", true),
            ("PIP_INDEX_URL", "https://me:pw@mirror.example", false),
            ("PIP_INDEX_URL", "https://abc@mirror.example", false),
            ("PIP_INDEX_URL", "https://mirror.example/?token=abc", false),
            ("GOPROXY", "https://a.example,https://me:pw@b.example", false),
            ("HTTPS_PROXY", "http://me:pw@proxy.example", true),
            ("AWS_SECRET_ACCESS_KEY", "abc", false),
        ] {
            assert_eq!(is_base(name, value), passes, "{name}={value}");
        }
    }
}
