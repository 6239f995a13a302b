//! What a variable is, going by its name and value: part of every server's environment, the choice
//! of an account, a secret, or a detail of one process. In each list, a final `*` ends a prefix.

use std::path::Path;

use crate::config::Env;
use crate::config::files::credentials::{self, is_credential_name};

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

/// Where programs keep their data, each with the place below the home folder that it defaults to.
const DATA_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_CACHE_HOME", ".cache"),
];

/// They only find programs, or name a locale, a display or a temporary folder.
#[rustfmt::skip]
const SURROUNDINGS: &[&str] = &[
    "PATH", "PATHEXT", "MANPATH", "INFOPATH", "FPATH", "COMSPEC", "SHELL", "EDITOR", "VISUAL",
    "PAGER", "BROWSER", "GIT_EDITOR", "GIT_PAGER", "GIT_ASKPASS", "SSH_ASKPASS", "HOMEBREW_*",
    "CONDA_*", "VIRTUAL_ENV_PROMPT", "COREPACK_*", "NoDefaultCurrentDirectoryInExePath", "SWB_HOME",
    "LANG", "LANGUAGE", "LC_*", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "TEMP", "TMP", "TMPDIR",
];

/// They describe one process, terminal, desktop or session of a host.
#[rustfmt::skip]
const SESSIONS: &[&str] = &[
    // A process, and the shell or service manager that started it.
    "_", "PWD", "OLDPWD", "SHLVL", "USER", "LOGNAME", "HOSTNAME", "MAIL", "PS1", "PROMPT",
    "PROMPT_COMMAND", "PROMPT_DIRTRIM", "PROMPT_EOL_MARK",
    "HISTFILE", "HISTFILESIZE", "HISTSIZE", "HISTCONTROL", "HISTIGNORE", "HISTTIMEFORMAT",
    "ZSH", "ZSH_*", "DIRENV_*", "__MISE_*", "STARSHIP_*", "ATUIN_*", "P9K_*", "_P9K_*",
    "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "MANAGERPID", "MEMORY_PRESSURE_*",
    "MOTD_SHOWN", "SWB_SERVER_OF", "SWB_LOG", "npm_config_user_agent",
    // A terminal.
    "TERM", "TERM_*", "TERMINFO*", "TERMINAL_EMULATOR", "COLORTERM", "COLORFGBG", "NO_COLOR",
    "FORCE_COLOR", "CLICOLOR*", "LS_COLORS", "LSCOLORS", "LESS", "LESS_*", "LESSOPEN", "LESSCLOSE",
    "LESSCHARSET", "LESSHISTFILE", "COLUMNS", "LINES", "TMUX", "TMUX_*", "STY",
    "WINDOW", "WINDOWID", "ZELLIJ*", "KITTY_*", "ALACRITTY_*", "WEZTERM_*", "GHOSTTY_*", "ITERM_*",
    "KONSOLE_*", "VTE_VERSION", "WARP_*", "WT_*", "WSL_INTEROP", "GPG_TTY", "SSH_TTY", "SSH_CLIENT",
    "SSH_CONNECTION",
    // A desktop.
    "XDG_*", "DBUS_*", "DESKTOP_*", "GDMSESSION", "GNOME_*", "GIO_LAUNCHED_*", "GTK_*", "GDK_*",
    "KDE_*", "QT_*", "SESSION_MANAGER", "SESSIONNAME", "SWAYSOCK", "I3SOCK", "HYPRLAND_*",
    "XMODIFIERS", "XCURSOR_*", "CHROME_DESKTOP", "ORIGINAL_XDG_CURRENT_DESKTOP", "XPC_*", "__CF*",
    "SECURITYSESSIONID", "LaunchInstanceID", "COMMAND_MODE",
    // A host's session.
    "AI_AGENT", "AGENT", "VSCODE_*", "ELECTRON_*", "CURSOR_TRACE_ID", "CLAUDECODE", "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_CHILD_*",
    "CLAUDE_CODE_LAUNCHED_*", "CODEX_THREAD_ID", "CODEX_SESSION_ID", "GEMINI_CLI",
    "GEMINI_CLI_NO_RELAUNCH", "OPENCODE", "OPENCODE_PID", "OPENCODE_RUN_ID",
    "OPENCODE_PROCESS_ROLE", "QWEN_CODE", "QWEN_CODE_CLI", "QWEN_CODE_LAUNCHER_PID",
    "QWEN_CODE_PROJECT_DIR", "QWEN_CODE_MODEL*", "QWEN_CODE_MANAGED_NPM_*", "QWEN_CODE_NO_RELAUNCH",
    "QWEN_CODE_STARTUP_VERSION", "COPILOT_CLI", "COPILOT_CLI_BINARY_VERSION",
    "COPILOT_CLI_RESOLVED_DIST_DIR", "CLINE_CONNECTOR_CLI_LAUNCH",
];

/// More of them, whose names may look like a credential's. Each opens only its own session.
#[rustfmt::skip]
const SESSION_KEYS: &[&str] = &[
    "CLAUDE_CODE_SESSION_*", "CLAUDE_CODE_MESSAGING_*", "GEMINI_CLI_IDE_*", "VSCODE_GIT_*",
    "KITTY_PUBLIC_KEY", "STARSHIP_SESSION_KEY", "GNOME_KEYRING_*", "XDG_ACTIVATION_TOKEN",
    "QWEN_CODE_SESSION_*", "QWEN_CODE_PRIVATE_RELAUNCH_*", "COPILOT_AGENT_SESSION_*",
];

/// What git sets for a hook. They are about one git command, which a shared server outlives.
#[rustfmt::skip]
const GIT_COMMAND: &[&str] = &[
    "GIT_AUTHOR_*", "GIT_COMMITTER_*", "GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR",
    "GIT_PREFIX", "GIT_EXEC_PATH", "GIT_EDITOR", "GIT_CONFIG_PARAMETERS", "GIT_REFLOG_ACTION",
    "GIT_CHERRY_PICK_HELP", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH", "GIT_PUSH_*", "GITHEAD_*",
];

/// Whether every server gets the variable.
pub fn is_base(name: &str, value: &str) -> bool {
    let is_wanted = [SELECTORS, SERVICES].iter().any(|list| has(list, name)) || is_toolchain(name);
    has(SYSTEM, name)
        || has(crate::os::SYSTEM_VARIABLES, name)
        || (is_wanted && credentials::in_urls(value).is_empty())
}

pub fn is_selector(name: &str) -> bool {
    SELECTORS.contains(&name)
}

/// Whether callers that differ in this variable would still have started the same server. One that
/// is not known here is not incidental: a spare process is cheap, and the wrong database is not.
pub fn is_incidental(name: &str) -> bool {
    let is_data_folder = DATA_FOLDERS.iter().any(|(known, _)| *known == name);
    let is_listed = has(SESSION_KEYS, name)
        || (has(SURROUNDINGS, name) || has(SESSIONS, name)) && !names_credential(name);
    is_listed && !is_data_folder || is_toolchain(name) || has(SERVICES, name)
}

/// Whether the variable names the data folder that programs would use without it.
pub fn is_default_data_folder(name: &str, caller: &Env) -> bool {
    let usual = DATA_FOLDERS.iter().find(|(known, _)| *known == name);
    match (usual, caller.get(crate::os::HOME), caller.get(name)) {
        (Some((_, usual)), Some(home), Some(value)) => {
            Path::new(home).join(usual) == *Path::new(value)
        }
        _ => false,
    }
}

/// Whether the variable is known to pick an account or an address.
pub fn picks_account(name: &str, value: &str) -> bool {
    is_selector(name) || !is_base(name, value) && (names_credential(name) || value.contains("://"))
}

/// The caller's variables without those that git has set, if git started the caller, as for a hook.
pub fn outside_git_command(caller: &Env) -> Option<Env> {
    if !caller.contains_key("GIT_EXEC_PATH") {
        return None;
    }
    let mut variables = caller.clone();
    variables.retain(|name, _| !has(GIT_COMMAND, name));
    Some(variables)
}

/// Whether the name says that the whole value is a secret.
pub fn names_credential(name: &str) -> bool {
    is_credential_name(name)
        && ![SYSTEM, SELECTORS, SERVICES, SESSIONS].iter().any(|list| list.contains(&name))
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
    fn a_prefix_covers_no_setting_or_key_of_another_program() {
        for name in ["HISTORY_DB_URL", "LESSON_DB", "PROMPT_DB", "WARP_API_KEY", "QT_LICENSE_TOKEN"]
        {
            assert!(!is_incidental(name), "{name}");
        }
        for name in
            ["HISTSIZE", "LESSOPEN", "OLDPWD", "KITTY_PUBLIC_KEY", "CLAUDE_CODE_MESSAGING_TOKEN"]
        {
            assert!(is_incidental(name), "{name}");
        }
    }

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
