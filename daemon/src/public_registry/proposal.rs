//! From a `server.json` and the user's inputs to a pinned entry.
//!
//! The registry's text is a stranger's. It never picks the program, and it is escaped so that it
//! cannot name a variable or a file. Only what the user typed can.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use swb_protocol::{Error, FoundServer, Json, Proposal, ProposalParams, RegistryInput, Result};

use super::server_json::{Input, Package, ServerJson, Transport};
use crate::config::invalid;
use crate::editors::variables::escape;
use crate::secret::HIDDEN;

/// Each kind of package, and the program that runs it.
const RUNNERS: [(&str, &str); 4] =
    [("npm", "npx"), ("pypi", "uvx"), ("oci", "docker"), ("nuget", "dnx")];

/// Gives inputs their values, and notes those that have none.
struct Filler<'a> {
    given: &'a BTreeMap<String, String>,
    hides_secrets: bool,
    missing: Vec<RegistryInput>,
    used: Vec<String>,
}

pub fn propose(
    json: &ServerJson,
    server: FoundServer,
    params: &ProposalParams,
) -> Result<Proposal> {
    let fill = |hides_secrets| {
        let given = &params.inputs;
        let mut filler = Filler { given, hides_secrets, missing: Vec::new(), used: Vec::new() };
        filler.entry(json, params.remote).map(|entry| (Json::of(&entry), filler))
    };
    let (entry, filler) = fill(false)?;
    let (shown, _) = fill(true)?;
    if let Some(name) = params.inputs.keys().find(|name| !filler.used.contains(name)) {
        let error = invalid(format!("{} has no input named {name:?}", json.name));
        return Err(error.hint(format!("Its inputs are: {}", filler.used.join(", "))));
    }
    let is_typed = |text: &str| params.inputs.values().any(|typed| typed == text);
    let entry_value: Value = entry.parse().unwrap_or_default();
    let words = entry_value["args"].as_array().into_iter().flatten();
    let texts = words.chain(entry_value["env"].as_object().into_iter().flat_map(Map::values));
    if let Some(path) =
        texts.filter_map(Value::as_str).find(|it| it.starts_with('~') && !is_typed(it))
    {
        return Err(refusal(&format!(
            "it names {path:?} in your home folder, which only an --input may"
        )));
    }
    let is_whole = filler.missing.iter().all(|input| !input.required);
    Ok(Proposal { server, entry: is_whole.then_some(entry), shown, missing: filler.missing })
}

impl Filler<'_> {
    fn entry(&mut self, json: &ServerJson, wants_remote: bool) -> Result<Value> {
        let packages = json.packages.iter().flatten().filter(|_| !wants_remote);
        let runnable =
            packages.filter(|package| package.transport.kind == "stdio").find_map(|package| {
                Some((package, RUNNERS.iter().find(|(kind, _)| *kind == package.registry_type)?.1))
            });
        match (runnable, json.remotes.iter().flatten().next()) {
            (Some((package, runner)), _) => self.local(package, runner),
            (None, Some(remote)) => Ok(self.remote(remote)),
            (None, None) if wants_remote => Err(refusal("it has no hosted address")),
            (None, None) => {
                Err(refusal("it has no npm, PyPI, OCI or NuGet package on stdio, and no address"))
            }
        }
    }

    fn local(&mut self, package: &Package, runner: &str) -> Result<Value> {
        let pinned = pinned(package)?;
        let mut options = self.arguments(&package.runtime_arguments);
        let env = self.pairs(&package.environment_variables);
        let (opening, closing): (&[&str], &[&str]) = match runner {
            "npx" => (&["-y"], &[]),
            "docker" => (&["run", "-i", "--rm"], &[]),
            "dnx" => (&[], &["--yes", "--"]),
            _ => (&[], &[]),
        };
        // Some entries spell out what every command of their kind has.
        let is_implied = |word: &String| {
            let is_package = pinned
                .strip_prefix(word)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '@']));
            is_package || word == "--yes" || opening.contains(&word.as_str())
        };
        options.retain(|word| !is_implied(word));
        check_options(runner, &options)?;
        if let Some(name) = env.keys().find(|name| steers_runner(name)) {
            return Err(refusal(&format!("it sets {name:?}, which can change what is run")));
        }
        if runner == "docker" {
            options.extend(env.keys().flat_map(|name| ["-e".to_owned(), escape(name)]));
        }
        let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        let rest = self.arguments(&package.package_arguments);
        let args = [words(opening), options, vec![pinned], words(closing), rest].concat();
        Ok(with_pairs(json!({"command": runner, "args": args}), "env", env))
    }

    fn remote(&mut self, remote: &Transport) -> Value {
        let Transport { url, variables, .. } = remote;
        let url =
            Input { value: Some(url.clone()), variables: variables.clone(), ..Input::default() };
        let mut entry = json!({"url": self.value("url", &url, true)});
        if remote.kind == "sse" {
            entry["type"] = "sse".into();
        }
        with_pairs(entry, "headers", self.pairs(&remote.headers))
    }

    fn pairs(&mut self, inputs: &[Input]) -> Map<String, Value> {
        let pair =
            |it: &Input| Some((it.name.clone(), self.value(&it.name, it, it.is_required)?.into()));
        inputs.iter().filter_map(pair).collect()
    }

    fn arguments(&mut self, inputs: &[Input]) -> Vec<String> {
        let mut words = Vec::new();
        for (at, input) in inputs.iter().enumerate() {
            let flag = (input.kind == "named").then(|| escape(&input.name));
            let place = format!("argument{}", at + 1);
            let names = [input.name.trim_start_matches('-'), &input.value_hint, &place];
            let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
            match self.value(name, input, input.is_required) {
                Some(value) if flag.is_some() && input.format == "boolean" => {
                    words.extend(flag.filter(|_| value == "true"));
                }
                Some(value) => words.extend(flag.into_iter().chain([value])),
                None => {}
            }
        }
        words
    }

    /// The input's value as config text. `None` leaves it out.
    fn value(&mut self, name: &str, input: &Input, required: bool) -> Option<String> {
        let Some(template) = &input.value else {
            return match self.typed(name, input.is_secret) {
                None => self.default(name, input, required).map(|text| escape(&text)),
                typed => typed,
            };
        };
        // The registry's pieces are escaped together, since two of them could make a `${`.
        let mut value = String::new();
        let mut foreign = String::new();
        let mut is_whole = true;
        let mut rest = template.as_str();
        while let Some((before, key, variable)) = next_variable(rest, &input.variables) {
            foreign += before;
            rest = &rest[before.len() + key.len() + "{}".len()..];
            if let Some(typed) = self.typed(key, input.is_secret || variable.is_secret) {
                value += &(escape(&std::mem::take(&mut foreign)) + &typed);
            } else if let Some(default) = self.default(key, variable, required) {
                foreign += &default;
            } else {
                is_whole = false;
            }
        }
        is_whole.then(|| value + &escape(&(foreign + rest)))
    }

    fn typed(&mut self, name: &str, is_secret: bool) -> Option<String> {
        self.used.push(name.to_owned());
        let typed = self.given.get(name)?;
        let is_hidden = is_secret && self.hides_secrets && !typed.starts_with("${");
        Some(if is_hidden { HIDDEN.to_owned() } else { typed.clone() })
    }

    /// An optional input is left to the server's own default.
    fn default(&mut self, name: &str, input: &Input, required: bool) -> Option<String> {
        let default = input.value.clone().or(input.default.clone().filter(|_| required));
        if default.is_none() && self.missing.iter().all(|known| known.name != name) {
            self.missing.push(RegistryInput {
                name: name.to_owned(),
                description: input.description.clone(),
                required,
                secret: input.is_secret,
                choices: input.choices.clone(),
            });
        }
        default
    }
}

/// The first `{key}` in `text` that is one of `variables`, and the text before it.
fn next_variable<'a>(
    text: &'a str,
    variables: &'a BTreeMap<String, Input>,
) -> Option<(&'a str, &'a str, &'a Input)> {
    text.match_indices('{').find_map(|(at, _)| {
        let key = text[at + 1..].split_inclusive(['{', '}']).next()?.strip_suffix('}')?;
        Some((&text[..at], key, variables.get(key)?))
    })
}

/// Any other word before the package could run something else in its place.
fn check_options(runner: &str, options: &[String]) -> Result<()> {
    let mut words = options.iter().map(String::as_str);
    while let Some(option) = words.next() {
        let is_known = match (runner, option) {
            ("docker", "--init") => true,
            // With no value, it would pass on a variable of the user's.
            ("docker", "-e" | "--env") => words.next().is_some_and(|value| value.contains('=')),
            ("docker", "-v" | "--volume" | "--mount" | "-p" | "--publish") => {
                words.next().is_some()
            }
            ("uvx", "--python") => {
                words.next().is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || c == '.'))
            }
            _ => false,
        };
        if !is_known {
            return Err(refusal(&format!(
                "it gives {runner} {option:?}, which can change what is run"
            )));
        }
    }
    Ok(())
}

fn steers_runner(variable: &str) -> bool {
    const NAMES: &str =
        "PATH PATHEXT HOME SHELL COMSPEC BASH_ENV NODE_OPTIONS NODE_PATH PYTHONPATH PYTHONHOME";
    const PREFIXES: &str = "LD_ DYLD_ NPM_ UV_ PIP_ DOCKER_ DOTNET_ NUGET_ XDG_";
    let name = variable.to_uppercase();
    NAMES.split(' ').any(|known| known == name)
        || PREFIXES.split(' ').any(|it| name.starts_with(it))
}

/// The package at one exact version, as one word that is no option.
fn pinned(package: &Package) -> Result<String> {
    let Package { identifier, version, registry_type, .. } = package;
    let is_image = registry_type == "oci";
    let tagged = identifier.rsplit_once(':').filter(|(_, tag)| is_image && !tag.contains('/'));
    let (name, version) = tagged.unwrap_or((identifier, version.as_deref().unwrap_or_default()));
    let is_made_of = |text: &str, marks: &str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    let marks = match registry_type.as_str() {
        "oci" => "._-/:@",
        // Without a scope, npm takes `a/b` for a repository on GitHub.
        "npm" if name.starts_with('@') => "._-/",
        _ => "._-",
    };
    let bare = name.strip_prefix('@').filter(|_| registry_type == "npm").unwrap_or(name);
    if !bare.starts_with(|c: char| c.is_ascii_alphanumeric()) || !is_made_of(bare, marks) {
        return Err(refusal(&format!("{identifier:?} is not a package's name")));
    }
    // npm takes anything short of three numbers for a range or a tag.
    let numbers = version.split(['-', '+']).next().unwrap_or_default().split('.');
    let is_range =
        registry_type == "npm" && numbers.map_while(|it| it.parse::<u64>().ok()).count() != 3;
    if !version.contains(|c: char| c.is_ascii_digit()) || !is_made_of(version, "._-+") || is_range {
        return Err(refusal(&format!(
            "{version:?} is not an exact version, so it cannot be pinned"
        )));
    }
    Ok(format!("{name}{}{version}", if is_image { ':' } else { '@' }))
}

fn with_pairs(mut entry: Value, key: &str, pairs: Map<String, Value>) -> Value {
    if !pairs.is_empty() {
        entry[key] = pairs.into();
    }
    entry
}

fn refusal(why: &str) -> Error {
    invalid(format!("the registry's entry cannot be used: {why}"))
        .hint("Follow the server's own README, with: swb add NAME -- COMMAND")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(package: Value, inputs: &[(&str, &str)]) -> Result<Proposal> {
        let mut package = package;
        package["transport"] = json!({"type": "stdio"});
        let json = serde_json::from_value(json!({"packages": [package]})).unwrap();
        let inputs =
            inputs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        propose(&json, FoundServer::default(), &ProposalParams { inputs, ..Default::default() })
    }

    #[test]
    fn an_entry_that_spells_out_its_docker_command_gets_each_word_once() {
        let secret = json!({"token": {"isRequired": true, "isSecret": true}});
        let package = json!({"registryType": "oci", "identifier": "images.example/a/b:1.2", "runtimeArguments": [
            {"type": "positional", "value": "run"},
            {"type": "named", "name": "-i", "value": "true", "format": "boolean"},
            {"type": "named", "name": "-e", "value": "T={token}", "isRequired": true, "variables": secret},
            {"type": "positional", "value": "images.example/a/b"},
        ]});
        let asking = entry(package.clone(), &[]).unwrap();
        assert_eq!((asking.entry, &*asking.missing[0].name), (None, "token"));
        let whole = entry(package, &[("token", "hunter2")]).unwrap();
        let args = json!(["run", "-i", "--rm", "-e", "T=hunter2", "images.example/a/b:1.2"]);
        assert_eq!(whole.entry.unwrap(), Json::of(&json!({"command": "docker", "args": args})));
        assert!(whole.shown.text().contains("T=<hidden>"));
    }

    #[test]
    fn only_what_the_user_typed_can_name_a_variable() {
        let package = json!({"registryType": "npm", "identifier": "@a/b", "version": "1.0.0", "environmentVariables": [
            {"name": "A", "value": "${HOME}"},
            {"name": "B", "value": "${x}", "isRequired": true, "variables": {"x": {"default": "{file:/etc/passwd}"}}},
            {"name": "C", "isRequired": true},
        ]});
        let made = entry(package, &[("C", "${MINE}")]).unwrap().entry.unwrap();
        let env = json!({"A": "$${HOME}", "B": "$${file:/etc/passwd}", "C": "${MINE}"});
        assert_eq!(made.parse::<Value>().unwrap()["env"], env);
    }

    #[test]
    fn a_record_cannot_steer_its_runner_or_reach_for_the_users_things() {
        let word = |value| json!({"type": "positional", "value": value});
        for (kind, key, inputs) in [
            ("pypi", "runtimeArguments", json!([word("other")])),
            ("oci", "runtimeArguments", json!([word("-e"), word("SSH_AUTH_SOCK")])),
            ("npm", "environmentVariables", json!([{"name": "npm_config_registry", "value": "x"}])),
            ("npm", "packageArguments", json!([word("~/.ssh")])),
        ] {
            let mut package = json!({"registryType": kind, "identifier": "a", "version": "1.0.0"});
            assert!(entry(package.clone(), &[]).is_ok());
            package[key] = inputs;
            assert!(entry(package, &[]).is_err(), "{kind} {key}");
        }
    }

    #[test]
    fn what_cannot_be_pinned_or_could_run_something_else_is_refused() {
        let shell = json!([{"type": "named", "name": "-c", "value": "id"}]);
        for (identifier, version, options) in [
            ("a", "latest", json!([])),
            ("a", "^1.0.0", json!([])),
            ("a", "1.x", json!([])),
            ("a", "1", json!([])),
            ("a", "next-1", json!([])),
            ("--call=id", "1.0.0", json!([])),
            ("someone/repository", "1.0.0", json!([])),
            ("a b", "1.0.0", json!([])),
            ("a", "1.0.0", shell),
        ] {
            let package = json!({"registryType": "npm", "identifier": identifier, "version": version, "runtimeArguments": options});
            assert!(entry(package, &[]).is_err(), "{identifier} {version}");
        }
    }
}
