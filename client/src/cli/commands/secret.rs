//! `secret`: values that the config names as `${secret:NAME}`. None is ever an argument, or shown.

use swb_protocol::{
    Empty, MoveKeysParams, MovedKeys, PlainKey, Result, SecretInfo, SecretParams, SecretsDelete,
    SecretsList, SecretsMove, SecretsSet, SetSecretParams,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::input::{self, usage};
use crate::cli::ui::terminal::{self, BOLD, NAME, StyledText, Table};

pub const HELP: &str = "\
Write ${secret:NAME} in the config wherever a variable works.

Examples:
  swb secret set GITHUB_TOKEN
  swb add github --env 'GITHUB_TOKEN=${secret:GITHUB_TOKEN}' -- github-mcp-server stdio";

#[derive(clap::Subcommand)]
pub enum Action {
    /// Store a secret, from a hidden prompt or from stdin
    Set {
        /// What the config will call it
        name: String,
    },
    /// List the secrets' names (the default)
    List,
    /// Delete a secret, and stop the servers that use it
    Delete {
        /// Its name
        name: String,
    },
    /// Turn the keys that stand in the config as plain text into secrets
    Move {
        /// Show them, and move none
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(action: Option<Action>, format: Format) -> Result<()> {
    let mut client = CliClient::open()?;
    match action.unwrap_or(Action::List) {
        Action::Set { name } => {
            let params = SetSecretParams { value: read_value(&name)?, name };
            let info = client.request::<SecretsSet>("Storing the secret", &params)?;
            format.done(
                &info,
                &format!("Stored in {}. Use it as: ${{secret:{}}}", place(&info), info.name),
            )
        }
        Action::List => {
            format.show(&client.request::<SecretsList>("Listing secrets", &Empty {})?, |list| {
                let mut table = Table::default();
                for secret in &list.secrets {
                    table.row([StyledText::of(NAME, &secret.name), place(secret).into()]);
                }
                if list.secrets.is_empty() {
                    terminal::say("There are no secrets. To store one: swb secret set NAME");
                }
                table.print()
            })
        }
        Action::Delete { name } => {
            let done = format!("Deleted the secret {name}.");
            format.done(
                &client.request::<SecretsDelete>("Deleting the secret", &SecretParams { name })?,
                &done,
            )
        }
        Action::Move { dry_run } => {
            let moved =
                client.request::<SecretsMove>("Moving keys", &MoveKeysParams { dry_run })?;
            if moved.keys.is_empty() {
                return format.done(&moved, "The config has no key in plain text.");
            }
            format.show(&moved, |moved| terminal::print(moved.keys.iter().map(describe)))
        }
    }
}

/// After a command that may have written keys to the config. It asks only if `may_ask`.
pub fn offer_to_move(client: &mut CliClient, may_ask: bool) -> Result<()> {
    let MovedKeys { keys } =
        client.request::<SecretsMove>("Looking for keys", &MoveKeysParams { dry_run: true })?;
    if keys.is_empty() {
        return Ok(());
    }
    if !may_ask || !terminal::can_ask() {
        terminal::say(
            "The config has keys in plain text. To keep them as secrets, run: swb secret move",
        );
        return Ok(());
    }
    for key in &keys {
        terminal::say(describe(key));
    }
    if terminal::confirm("These keys are in plain text in the config. Keep them as secrets?") {
        client.request::<SecretsMove>("Moving keys", &MoveKeysParams::default())?;
    }
    Ok(())
}

fn read_value(name: &str) -> Result<String> {
    let value = match input::stdin_is_piped() {
        true => input::stdin()?.trim_end_matches(['\n', '\r']).to_owned(),
        false => terminal::ask_hidden(&StyledText::of(BOLD, name).plain(" (not shown): "))
            .unwrap_or_default(),
    };
    Some(value)
        .filter(|value| !value.is_empty())
        .ok_or_else(|| usage("no value was given; nothing was stored"))
}

fn describe(PlainKey { path, secret, .. }: &PlainKey) -> StyledText {
    StyledText::from(path.join(".")).plain(" -> ").styled(NAME, format!("${{secret:{secret}}}"))
}

fn place(secret: &SecretInfo) -> String {
    secret.file.as_ref().map_or("the keyring".to_owned(), |file| file.display().to_string())
}
