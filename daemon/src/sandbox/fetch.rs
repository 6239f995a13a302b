//! The download that `npx` and `uvx` begin with, as a command of its own. The server then runs
//! offline, so its code never has the user's files and the package index at the same time.

use std::collections::BTreeMap;
use std::path::Path;

use url::Url;

use crate::config::Program;

pub struct Fetch {
    /// What makes the runner fill its cache, and run nothing of the server's.
    pub args: Vec<String>,
    pub hosts: Vec<String>,
    /// The variable that names the user's own index, if there is one.
    pub index: Option<(String, String)>,
    pub offline_variable: &'static str,
}

struct PackageRunner {
    /// The option that names a package apart from its command.
    package_options: &'static [&'static str],
    /// The other options that take a value.
    valued_options: &'static [&'static str],
    idle_command: &'static [&'static str],
    index_variables: &'static [&'static str],
    usual_hosts: &'static [&'static str],
    offline_variable: &'static str,
}

const NPX: PackageRunner = PackageRunner {
    package_options: &["--package", "-p"],
    valued_options: &["--registry", "--loglevel"],
    idle_command: &["--yes", "--call", "true"],
    index_variables: &["npm_config_registry", "NPM_CONFIG_REGISTRY"],
    usual_hosts: &["registry.npmjs.org"],
    offline_variable: "npm_config_offline",
};

const UVX: PackageRunner = PackageRunner {
    package_options: &["--from"],
    valued_options: &[
        "--with",
        "-w",
        "--python",
        "-p",
        "--prerelease",
        "--exclude-newer",
        "--default-index",
    ],
    idle_command: &["python", "-c", ""],
    index_variables: &["UV_DEFAULT_INDEX", "UV_INDEX_URL"],
    usual_hosts: &["pypi.org", "files.pythonhosted.org"],
    offline_variable: "UV_OFFLINE",
};

impl Fetch {
    /// The package that a runner is given, without its version.
    pub fn package(program: &Program) -> Option<String> {
        let args = Self::of(program, &BTreeMap::new())?.args;
        let options = if program.command.ends_with("uvx") { UVX } else { NPX }.package_options;
        let mut words = args
            .iter()
            .flat_map(|word| word.splitn(if word.starts_with('-') { 2 } else { 1 }, '='));
        let spec = words.find(|word| options.contains(word)).and_then(|_| words.next())?;
        // A scope starts with `@`, and an address may have one before its host.
        let version = spec
            .char_indices()
            .skip(1)
            .find(|(_, c)| "@=<>~".contains(*c))
            .filter(|_| !spec.contains(':'));
        Some(spec[..version.map_or(spec.len(), |(at, _)| at)].to_owned())
    }

    pub fn of(program: &Program, variables: &BTreeMap<&str, &str>) -> Option<Self> {
        let runner = match Path::new(&program.command).file_name()?.to_str()? {
            "npx" => NPX,
            "uvx" => UVX,
            _ => return None,
        };
        let mut words = program.args.iter().map(|arg| arg.expose());
        let mut args = Vec::new();
        let first = loop {
            match words.next()? {
                "--" => break words.next()?,
                word if !word.starts_with('-') => break word,
                option
                    if [runner.package_options, runner.valued_options]
                        .concat()
                        .contains(&option) =>
                {
                    args.extend([option, words.next()?]);
                }
                option => args.push(option),
            }
        };
        if !args
            .iter()
            .any(|word| runner.package_options.contains(&word.split('=').next().unwrap_or(word)))
        {
            args.extend([runner.package_options[0], first]);
        }
        args.extend(runner.idle_command);

        let index = runner
            .index_variables
            .iter()
            .find_map(|name| Some((name.to_string(), variables.get(name)?.to_string())));
        let own_host = index.as_ref().and_then(|(_, url)| {
            let url = Url::parse(url).ok()?;
            Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
        });
        let usual_hosts = || runner.usual_hosts.iter().map(|host| format!("{host}:443")).collect();
        Some(Self {
            args: args.into_iter().map(str::to_owned).collect(),
            hosts: own_host.map_or_else(usual_hosts, |host| vec![host]),
            index,
            offline_variable: runner.offline_variable,
        })
    }
}
