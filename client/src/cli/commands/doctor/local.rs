//! The checks that need no daemon: this shell's variables, and the files that a daemon starts from.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use swb_protocol::{Error, ErrorKind, Places};

use super::report::{Check, Diagnosis, Stage};

/// A proxy that would be asked for loopback addresses. Its URL may hold a password, so is not shown.
pub fn proxy(variable: &dyn Fn(&str) -> Option<String>) -> Option<Error> {
    let first = |names: &[&'static str]| {
        names.iter().find_map(|name| Some((*name, variable(name).filter(|it| !it.is_empty())?)))
    };
    let (name, _) = first(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"])?;
    let (list, exempt) = first(&["no_proxy", "NO_PROXY"]).unwrap_or(("NO_PROXY", String::new()));
    let is_exempt = |host: &&str| {
        exempt.split([',', ' ']).any(|entry| {
            entry == "*"
                || entry.trim_start_matches('.') == *host
                || *host == "127.0.0.1" && entry.starts_with("127.0.0.") && entry.contains('/')
        })
    };
    let proxied: Vec<_> =
        ["localhost", "127.0.0.1"].into_iter().filter(|h| !is_exempt(h)).collect();
    let message = format!(
        "{name} puts a proxy in front of {}. Switchboard goes direct, but its servers and your \
         editors inherit the variable",
        proxied.join(" and ")
    );
    let kept = if exempt.is_empty() { String::new() } else { format!("${list},") };
    let fix = format!("In your shell's profile: export {list}=\"{kept}localhost,127.0.0.1,::1\"");
    (!proxied.is_empty()).then(|| ErrorKind::Config.error(message).hint(fix))
}

/// Only the daemon understands the file, so without one it can fail this check but not pass it.
pub fn config(mut check: Check, file: &Path) -> Check {
    use io::ErrorKind::{NotADirectory, NotFound};
    let fault =
        fs::File::open(file).err().filter(|e| !matches!(e.kind(), NotFound | NotADirectory));
    check.verdict = check.verdict.max(Diagnosis::Skipped);
    check.error(fault.map(|error| {
        ErrorKind::Config
            .error(format!("cannot read {}: {error}", file.display()))
            .hint("Make it yours and readable, with chown and chmod.")
    }))
}

/// The daemon's own reason for not starting, and whatever stands in the way of its files.
pub fn daemon(reason: Error, places: &Places) -> Check {
    let files = [&*places.lock, &places.database].into_iter().chain(places.socket_file());
    let folders = files.filter_map(Path::parent).chain([&*places.logs]);
    let nearest = folders.filter_map(|folder| folder.ancestors().find(|path| path.exists()));
    let obstacles = nearest.collect::<BTreeSet<_>>().into_iter().filter_map(obstacle);
    Check::new(Stage::Daemon, None, "").error([reason].into_iter().chain(obstacles))
}

fn obstacle(folder: &Path) -> Option<Error> {
    let written = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(b"swb"));
    let (what, fix) = match written.err()?.kind() {
        _ if !folder.is_dir() => ("is a file, where a folder is needed", "Move it away"),
        io::ErrorKind::StorageFull => ("is on a full disk", "Free some space"),
        _ => ("cannot be written to", "Make it yours and writable"),
    };
    let error = ErrorKind::Config.error(format!("{} {what}", folder.display()));
    Some(error.hint(format!("{fix}, or point SWB_HOME at another folder.")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_fine_once_loopback_is_exempt_by_name_and_by_number() {
        for (exempt, fine) in [
            ("", false),
            ("localhost", false),
            ("notlocalhost,127.0.0.1", false),
            ("localhost, 127.0.0.1", true),
            (".localhost,127.0.0.0/8", true),
            ("*", true),
        ] {
            let variable = |name: &str| match name {
                "HTTP_PROXY" => Some("http://proxy.example".to_owned()),
                "no_proxy" => Some(exempt.to_owned()),
                _ => None,
            };
            assert_eq!(proxy(&variable).is_none(), fine, "{exempt}");
        }
    }
}
