//! `install`: shows what would change in an editor's config, asks, and has the daemon write it.
//!
//! The write names the preview's hash, so what is written is what was shown.

mod binary;

use swb_protocol::{ConfigInstall, ErrorKind, InstallParams, InstallResult, MovedServer, Result};

use self::binary::Binary;
use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, BAD, BOLD, CAUTION, GOOD, NAME, StyledText};

pub const HELP: &str = "\
Editors: claude-desktop, claude-code, cursor, vscode, windsurf, zed, codex, gemini, cline,
opencode, qwen, copilot, mcporter

Examples:
  swb install --share
  swb install claude-code --share --follow
  swb install cursor
  swb install codex --share --dry-run
  swb install cursor --undo
  swb install --undo";

#[derive(clap::Args)]
pub struct Args {
    /// The editor or agent, such as cursor. Without one, --share and --undo cover them all
    #[arg(required_unless_present_any = ["share", "undo"])]
    editor: Option<String>,
    /// Run the editor's servers in Switchboard, under the names and rules that they have now
    #[arg(long, conflicts_with_all = ["search", "undo"])]
    share: bool,
    /// Give each sub-agent its own instances, in its own worktree (Claude Code)
    #[arg(long, requires = "share")]
    follow: bool,
    /// Offer the editor three tools that find, describe and call the rest
    #[arg(long)]
    search: bool,
    /// Offer the editor only the tools of this key of "profiles" in the config
    #[arg(long, value_name = "NAME", conflicts_with_all = ["share", "undo"])]
    profile: Option<String>,
    /// Remove the bridge, and return the servers that were shared
    #[arg(long, conflicts_with = "search")]
    undo: bool,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Write without asking
    #[arg(short, long)]
    yes: bool,
}

pub fn run(
    Args { editor, share, follow, search, profile, undo, dry_run, yes }: Args,
    format: Format,
) -> Result<()> {
    let binary = Binary::find()?;
    let params = InstallParams {
        editor: editor.unwrap_or_default(),
        command: Some(binary.path.clone()),
        search,
        profile,
        share,
        follow,
        undo,
        dry_run: true,
        expect: None,
    };
    let mut client = CliClient::open()?;
    let preview = client.request::<ConfigInstall>("Reading the editor's config", &params)?;
    if !format.json {
        terminal::print(describe(&preview))?;
    }
    terminal::problems(&preview.problems);
    if binary.cached.is_some() && !undo {
        terminal::say("This swb is in a package cache, so the editor gets a copy of it.");
    }
    if preview.changes.is_empty() && !undo && !dry_run {
        binary.keep()?;
    }
    let editor = &preview.editor;
    if editor.is_empty() {
        let state = if undo { "has Switchboard installed" } else { "was found" };
        return format.done(&preview, &format!("Nothing to do: no editor {state}."));
    }
    if preview.changes.is_empty() && share {
        return format.done(&preview, &format!("Nothing to do: there is no more to share in {editor}. To give an editor the servers that you have added here, run: swb install EDITOR"));
    }
    if preview.changes.is_empty() {
        let state = if undo { "not installed" } else { "already installed" };
        return format
            .done(&preview, &format!("Nothing to do: Switchboard is {state} in {editor}."));
    }
    if dry_run {
        return format.done(&preview, "Nothing was written, because of --dry-run.");
    }
    if !yes && let Err(refusal) = ask(format) {
        return format.show(&preview, |_| Ok(())).and(Err(refusal));
    }
    if !undo {
        binary.keep()?;
    }
    let params = InstallParams { dry_run: false, expect: Some(preview.hash.clone()), ..params };
    let has_checks = preview.servers.iter().any(|server| server.runs.is_some());
    let label = if has_checks { "Checking the servers" } else { "Writing the editor's config" };
    let result = client.request::<ConfigInstall>(label, &params)?;
    format.show(&result, |result| {
        let failed = result.servers.iter().filter(|server| !preview.servers.contains(server));
        terminal::print(failed.filter_map(describe_server).collect::<Vec<_>>())?;
        for backup in result.changes.iter().filter_map(|change| change.backup.as_ref()) {
            terminal::say(format!("Backup: {}", backup.display()));
        }
        terminal::say(if undo {
            format!("Removed Switchboard from {editor}.")
        } else if !result.written {
            "Nothing was changed.".to_owned()
        } else {
            let named = if params.editor.is_empty() { String::new() } else { format!(" {editor}") };
            format!("Installed. Restart {editor}. To reverse this: swb install{named} --undo")
        });
        Ok(())
    })?;
    match result.written && share {
        true => super::secret::offer_to_move(&mut client, !yes),
        false => Ok(()),
    }
}

fn ask(format: Format) -> Result<()> {
    let refusal = ErrorKind::NotPermitted.error("nothing was changed");
    if format.json || !terminal::stdout_is_terminal() || !terminal::can_ask() {
        return Err(refusal.hint("To make the changes that are shown, add --yes."));
    }
    if terminal::confirm("Make these changes?") { Ok(()) } else { Err(refusal) }
}

fn describe(preview: &InstallResult) -> Vec<StyledText> {
    let mut lines = Vec::new();
    for change in &preview.changes {
        lines.push(StyledText::of(BOLD, change.file.to_string_lossy()));
        let style = |line: &str| if line.starts_with('+') { GOOD } else { BAD };
        lines.extend(change.diff.iter().map(|line| StyledText::of(style(line), line)));
        lines.push(StyledText::default());
    }
    for servers in
        preview.servers.chunk_by(|a, b| (&a.editor, &a.project) == (&b.editor, &b.project))
    {
        let MovedServer { editor, project, .. } = &servers[0];
        let described = Vec::from_iter(servers.iter().filter_map(describe_server));
        if !described.is_empty() && (*editor != preview.editor || project.is_some()) {
            let place = project.as_ref().map(|it| format!(", in {}", it.display()));
            lines.push(StyledText::of(BOLD, format!("{editor}{}:", place.unwrap_or_default())));
        }
        lines.extend(described);
    }
    if preview.servers.iter().any(|server| server.runs.is_some()) {
        let note = "Before it leaves the editor, each is started once as a check.";
        lines.push(StyledText::default().plain(note));
    }
    lines.extend(preview.notes.iter().map(StyledText::from));
    lines
}

fn describe_server(server: &MovedServer) -> Option<StyledText> {
    let name = StyledText::of(NAME, &server.name);
    match (&server.stays, &server.runs) {
        (Some(why), _) => Some(name.styled(CAUTION, " stays: ").plain(why)),
        (None, Some(how)) => Some(name.plain(" runs as ").plain(how)),
        (None, None) => None,
    }
}
