//! The command line that runs a record's package, and nothing in its place.

use swb_protocol::Result;

use super::proposal::refusal;
use super::server_json::Package;

/// Each kind of package, the program that runs it, and the domains of that program's own index.
const RUNNERS: [(&str, &str, &[&str]); 4] = [
    ("npm", "npx", &["npmjs.org", "npmjs.com"]),
    ("pypi", "uvx", &["pypi.org"]),
    ("oci", "docker", &["docker.io", "docker.com"]),
    ("nuget", "dnx", &["nuget.org"]),
];

/// A package at one exact version.
pub struct Pinned {
    pub runner: &'static str,
    name: String,
    version: String,
}

impl Pinned {
    pub fn of(package: &Package) -> Result<Self> {
        let Package { identifier, version, registry_type, .. } = package;
        let known = RUNNERS.iter().find(|(kind, ..)| kind == registry_type);
        let Some(&(_, runner, indexes)) = known else {
            return Err(refusal(&format!("its package is of the kind {registry_type:?}")));
        };
        if !matches!(&*package.transport.kind, "stdio" | "") {
            return Err(refusal("its package does not run on stdio"));
        }
        let is_image = runner == "docker";
        let tagged = identifier.rsplit_once(':').filter(|(_, tag)| is_image && !tag.contains('/'));
        let (name, version) =
            tagged.unwrap_or((identifier, version.as_deref().unwrap_or_default()));
        let name = match other_index(package, indexes) {
            None => name.to_owned(),
            // Docker takes a first part with neither of these for a user of its own index.
            Some(index)
                if is_image
                    && index.split('/').next().is_some_and(|it| it.contains(['.', ':'])) =>
            {
                format!("{index}/{}", name.strip_prefix(&format!("{index}/")).unwrap_or(name))
            }
            Some(index) => {
                return Err(refusal(&format!(
                    "its package is at {index:?}, and {runner} would run the public one of that name"
                )));
            }
        };
        check_name(runner, &name)?;
        check_version(runner, version)?;
        Ok(Self { runner, name, version: version.to_owned() })
    }

    /// The runner's arguments, as far as the package's own. `options` are what the record gives it, and
    /// `variables` the names in the record's environment.
    pub fn words(&self, options: &[String], variables: &[&str]) -> Result<Vec<String>> {
        let Self { runner, name, version } = self;
        let mut package = format!("{name}{}{version}", if *runner == "docker" { ':' } else { '@' });
        let (opening, closing): (&[&str], &[&str]) = match *runner {
            "npx" => (&["-y"], &[]),
            "docker" => (&["run", "-i", "--rm"], &[]),
            "dnx" => (&[], &["--yes", "--"]),
            _ => (&[], &[]),
        };
        let mut words = Vec::from_iter(opening.iter().map(|word| word.to_string()));
        let mut names_program = false;
        let split = options.iter().flat_map(|word| match word.split_once('=') {
            Some((flag, value)) if flag.starts_with("--") => vec![flag, value],
            _ => vec![word.as_str()],
        });
        let mut options = split.filter(|word| !word.is_empty());
        while let Some(option) = options.next() {
            let unknown =
                || refusal(&format!("it gives {runner} {option:?}, which can change what is run"));
            let mut value = |fits: &dyn Fn(&str) -> bool| {
                options.next().filter(|it| fits(it)).ok_or_else(unknown)
            };
            match (*runner, option) {
                // Some records spell out what every command of their kind has.
                (_, "-y" | "--yes") | ("docker", "--interactive") => {}
                _ if opening.contains(&option) || self.is_named_by(option) => {}
                ("docker", "--init") | ("npx" | "uvx", "-q" | "--quiet") => {
                    words.push(option.into())
                }
                // With no value, it would pass on a variable of the user's.
                ("docker", "-e" | "--env") => {
                    let pair = value(&|it| it.contains('=') || variables.contains(&it))?;
                    words.extend(
                        [option, pair].map(String::from).into_iter().filter(|_| pair.contains('=')),
                    );
                }
                ("docker", "-v" | "--volume" | "--mount" | "-p" | "--publish") => {
                    words.extend([option, value(&|_| true)?].map(String::from));
                }
                ("uvx", "-p" | "--python") => {
                    let python =
                        value(&|it| is_made_of(it, ".") && !it.contains(char::is_alphabetic))?;
                    words.extend([option, python].map(String::from));
                }
                ("uvx", "--from") | ("npx", "-p" | "--package") if !names_program => {
                    let source = self.as_source(value(&|_| true)?).ok_or_else(unknown)?;
                    words.extend([option.to_owned(), source]);
                    package = name.rsplit('/').next().unwrap_or_default().to_owned();
                    names_program = true;
                }
                _ if names_program && self.may_have_program(option) => {
                    package = option.to_owned();
                    options.next().map_or(Ok(()), |_| Err(unknown()))?;
                }
                _ => return Err(unknown()),
            }
        }
        Ok([words, vec![package], closing.iter().map(|word| word.to_string()).collect()].concat())
    }

    /// A runner also finds programs that the package does not have, such as a shell.
    fn may_have_program(&self, program: &str) -> bool {
        let own = self.name.rsplit('/').next().unwrap_or_default();
        let is_related = program.contains("mcp") || program.starts_with(&format!("{own}-"));
        is_related && is_made_of(program, "._-") && !program.starts_with('-')
    }

    fn is_named_by(&self, word: &str) -> bool {
        let rest = word.strip_prefix(&self.name);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '@']))
    }

    /// This package at its version, with the extras that `source` names. `None` if that is another.
    fn as_source(&self, source: &str) -> Option<String> {
        let Self { name, version, .. } = self;
        if self.runner == "npx" {
            return self.is_named_by(source).then(|| format!("{name}@{version}"));
        }
        let rest = source.strip_prefix(name)?;
        let (extras, rest) = rest.split_at(rest.find(']').map_or(0, |at| at + 1));
        let is_sound = extras.is_empty() || extras.starts_with('[') && is_made_of(extras, "[],._-");
        let written = rest.strip_prefix("==").or(rest.strip_prefix('@'));
        let is_own = rest.is_empty() || written.is_some_and(|it| it == version || it == "latest");
        (is_sound && is_own).then(|| format!("{name}{extras}=={version}"))
    }
}

/// The address of the package's index with no scheme, if that is not its runner's own.
fn other_index(package: &Package, own: &[&str]) -> Option<String> {
    let written =
        package.registry_base_url.as_deref().map(str::trim).filter(|it| !it.is_empty())?;
    let index = written.split_once("://").map_or(written, |(_, rest)| rest).trim_end_matches('/');
    let host = index.split('/').next().unwrap_or_default();
    let is_own = |domain: &&str| {
        let sites = ["", "www.", "registry.", "api.", "hub.", "index.", "registry-1."];
        host.strip_suffix(domain).is_some_and(|site| sites.contains(&site))
    };
    (!own.iter().any(is_own)).then(|| index.to_owned())
}

/// It must be one word that is no option.
fn check_name(runner: &str, name: &str) -> Result<()> {
    let (bare, marks) = match (runner, name.strip_prefix('@')) {
        ("docker", _) => (name, "._-/:@"),
        // Without a scope, npm takes `a/b` for a repository on GitHub.
        ("npx", Some(scoped)) => (scoped, "._-/"),
        _ => (name, "._-"),
    };
    match bare.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_made_of(bare, marks) {
        true => Ok(()),
        false => Err(refusal(&format!("{name:?} is not a package's name"))),
    }
}

fn check_version(runner: &str, version: &str) -> Result<()> {
    // npm takes anything short of three numbers for a range or a tag.
    let numbers = version.split(['-', '+']).next().unwrap_or_default().split('.');
    let is_range = runner == "npx" && !numbers.map(|it| it.parse::<u64>().is_ok()).eq([true; 3]);
    if !version.contains(|c: char| c.is_ascii_digit()) || !is_made_of(version, "._-+") || is_range {
        return Err(refusal(&format!(
            "{version:?} is not an exact version, so it cannot be pinned"
        )));
    }
    Ok(())
}

fn is_made_of(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

pub fn steers_runner(variable: &str) -> bool {
    const NAMES: &str = "PATH PATHEXT HOME USERPROFILE SHELL COMSPEC BASH_ENV NODE_OPTIONS NODE_PATH \
        PYTHONPATH PYTHONHOME HTTP_PROXY HTTPS_PROXY ALL_PROXY SSL_CERT_FILE SSL_CERT_DIR \
        NODE_EXTRA_CA_CERTS NODE_TLS_REJECT_UNAUTHORIZED";
    const PREFIXES: &str = "LD_ DYLD_ NPM_ UV_ PIP_ DOCKER_ DOTNET_ NUGET_ XDG_";
    let name = variable.to_uppercase();
    NAMES.split(' ').any(|known| known == name)
        || PREFIXES.split(' ').any(|it| name.starts_with(it))
}
