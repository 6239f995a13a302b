//! From a `server.json` and the user's inputs to a pinned entry.
//!
//! The registry's text is a stranger's. It never picks the program, and it is escaped so that it
//! cannot name a variable or a file. Only what the user typed can.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use swb_protocol::{Error, FoundServer, Json, Proposal, ProposalParams, RegistryInput, Result};

use super::package::{Pinned, steers_runner};
use super::server_json::{Input, Package, ServerJson, Transport};
use crate::config::files::credentials::is_credential_name;
use crate::config::invalid;
use crate::editors::variables::{escape, is_variable_name};
use crate::secret::HIDDEN;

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
    /// The first package that can be used, or else the address.
    fn entry(&mut self, json: &ServerJson, wants_remote: bool) -> Result<Value> {
        let mut faults = Vec::new();
        for package in json.packages.iter().flatten().filter(|_| !wants_remote) {
            match self.local(package) {
                Ok(entry) => return Ok(entry),
                Err(fault) => faults.push(fault),
            }
            self.missing.clear();
            self.used.clear();
        }
        match json.remotes.iter().flatten().min_by_key(|remote| remote.kind == "sse") {
            Some(remote) => Ok(self.remote(remote)),
            None if wants_remote => Err(refusal("it has no hosted address")),
            None => Err(faults
                .into_iter()
                .next()
                .unwrap_or(refusal("it has no package and no address"))),
        }
    }

    fn local(&mut self, package: &Package) -> Result<Value> {
        let pinned = Pinned::of(package)?;
        let options = self.arguments(&package.runtime_arguments);
        let env = self.pairs(&package.environment_variables);
        if let Some(name) = env.keys().find(|name| steers_runner(name)) {
            return Err(refusal(&format!("it sets {name:?}, which can change what is run")));
        }
        let declared = Vec::from_iter(package.environment_variables.iter().map(|it| &*it.name));
        let mut args = pinned.words(&options, &declared)?;
        if pinned.runner == "docker" {
            let image = args.pop();
            args.extend(env.keys().flat_map(|name| ["-e".to_owned(), escape(name)]).chain(image));
        }
        args.extend(self.arguments(&package.package_arguments));
        Ok(with_pairs(json!({"command": pinned.runner, "args": args}), "env", env))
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
            if flag.is_some() && is_bare_flag(input) && !self.given.contains_key(name) {
                words.extend(flag);
                continue;
            }
            match self.value(name, input, input.is_required) {
                Some(value) if flag.is_some() && input.format == "boolean" => {
                    words.extend(flag.filter(|_| value == "true"));
                }
                Some(value) if value.is_empty() => words.extend(flag),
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
        let undeclared = Input { value: None, default: None, ..input.clone() };
        while let Some((before, key)) = next_variable(rest, &input.variables) {
            let variable = input.variables.get(key).unwrap_or(&undeclared);
            foreign += before;
            rest = &rest[before.len() + key.len() + "{}".len()..];
            if let Some(typed) =
                self.typed(key, input.is_secret || variable.is_secret || is_credential_name(key))
            {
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

    /// The server has its own default for an optional input, so one that we could not take is left out.
    fn default(&mut self, name: &str, input: &Input, required: bool) -> Option<String> {
        let is_usable = |default: &String| {
            let is_harmless =
                !input.is_secret && !default.starts_with(['~', '<']) && !steers_runner(name);
            required || is_harmless && !default.is_empty() && !default.contains("${")
        };
        let default = input.value.clone().or(input.default.clone().filter(is_usable));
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

/// Whether a named argument is wanted, and nothing suggests that it takes a value.
fn is_bare_flag(input: &Input) -> bool {
    const NOUNS: &str = "account bucket config database db dir directory endpoint file folder host id \
        model name org path port project region repo root uri url user workspace";
    let last_word = input.name.rsplit(['-', '_']).next().unwrap_or_default();
    let is_noun = NOUNS.split(' ').any(|it| it == last_word) || is_credential_name(&input.name);
    let hints = [&input.value_hint, &input.placeholder, &input.format];
    let says_value =
        input.is_secret || !input.choices.is_empty() || hints.iter().any(|it| !it.is_empty());
    input.is_required && input.value.is_none() && input.default.is_none() && !says_value && !is_noun
}

/// The first `{key}` in `text`, and the text before it. Many records do not declare theirs.
fn next_variable<'a>(
    text: &'a str,
    declared: &BTreeMap<String, Input>,
) -> Option<(&'a str, &'a str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let key = text[at + 1..].split_inclusive(['{', '}']).next()?.strip_suffix('}')?;
        let is_name = is_variable_name(&key.replace('-', "_")) && !text[..at].ends_with(['$', '{']);
        (is_name || declared.contains_key(key)).then_some((&text[..at], key))
    })
}

fn with_pairs(mut entry: Value, key: &str, pairs: Map<String, Value>) -> Value {
    if !pairs.is_empty() {
        entry[key] = pairs.into();
    }
    entry
}

pub(super) fn refusal(why: &str) -> Error {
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
    fn the_shapes_of_published_records_give_a_command_or_say_what_is_missing() {
        let flag = |name: &str, value: &str| json!({"type": "named", "name": name, "value": value});
        let word = |value: &str| json!({"type": "positional", "value": value});
        let required = |name: &str| json!({"type": "named", "name": name, "isRequired": true});
        let (runtime, own) = ("runtimeArguments", "packageArguments");
        for (kind, key, inputs, expected) in [
            ("pypi", runtime, json!([flag("-p", "3.13")]), "-p 3.13 a@1.0.0"),
            ("pypi", runtime, json!([word("--python=3.12")]), "--python 3.12 a@1.0.0"),
            ("pypi", runtime, json!([flag("--from", "a[mcp]")]), "--from a[mcp]==1.0.0 a"),
            (
                "pypi",
                runtime,
                json!([flag("--from", "a==1.0.0"), word("b-mcp")]),
                "--from a==1.0.0 b-mcp",
            ),
            ("pypi", runtime, json!([flag("--from", "ab")]), "refused"),
            ("pypi", runtime, json!([flag("--from", "a @ https://b.example/a.zip")]), "refused"),
            ("pypi", runtime, json!([flag("--from", "a"), word("python")]), "refused"),
            (
                "npm",
                runtime,
                json!([word("-y"), flag("-p", "a"), word("b-mcp")]),
                "-y -p a@1.0.0 b-mcp",
            ),
            ("npm", own, json!([required("--stdio")]), "-y a@1.0.0 --stdio"),
            ("npm", own, json!([required("--api-key")]), "needs api-key"),
            ("npm", own, json!([required("--allowed-dir")]), "needs allowed-dir"),
            ("npm", own, json!([{"type": "named", "name": "--verbose"}]), "-y a@1.0.0"),
            (
                "npm",
                own,
                json!([{"type": "named", "name": "-t", "default": "x"}]),
                "-y a@1.0.0 -t x",
            ),
            (
                "npm",
                own,
                json!([{"name": "db", "value": "{url}", "isRequired": true}]),
                "needs url",
            ),
            ("npm", own, json!([word(r#"{"a":1}"#)]), r#"-y a@1.0.0 {"a":1}"#),
            ("npm", "registryBaseUrl", json!("https://registry.npmjs.org/"), "-y a@1.0.0"),
            ("npm", "registryBaseUrl", json!("https://npmjs.org.example"), "refused"),
            ("pypi", "registryBaseUrl", json!("https://test.pypi.org"), "refused"),
            ("oci", "registryBaseUrl", json!("https://harbor"), "refused"),
            ("oci", "registryBaseUrl", json!("b:5000/c"), "run -i --rm b:5000/c/a:1.0.0"),
            (
                "npm",
                "environmentVariables",
                json!([{"name": "https_proxy", "value": "x"}]),
                "refused",
            ),
            ("nuget", "registryBaseUrl", json!("feed.example"), "refused"),
            ("oci", "registryBaseUrl", json!("https://b.example"), "run -i --rm b.example/a:1.0.0"),
        ] {
            let package =
                json!({"registryType": kind, "identifier": "a", "version": "1.0.0", key: inputs});
            let outcome = match entry(package.clone(), &[]) {
                Err(_) => "refused".to_owned(),
                Ok(Proposal { entry: None, missing, .. }) => format!("needs {}", missing[0].name),
                Ok(Proposal { shown, .. }) => {
                    shown.members().read::<Vec<String>>("args").unwrap().join(" ")
                }
            };
            assert_eq!(outcome, expected, "{package}");
        }
    }

    #[test]
    fn a_package_that_cannot_be_used_gives_way_to_the_next() {
        let image = json!({"registryType": "oci", "identifier": "a:latest"});
        let package = json!({"registryType": "npm", "identifier": "a", "version": "1.0.0"});
        let remotes = json!([{"url": "https://a.example"}]);
        for (packages, expected) in [(json!([image, package]), "npx"), (json!([image]), "url")] {
            let json = serde_json::from_value(json!({"packages": packages, "remotes": remotes}));
            let made = propose(&json.unwrap(), FoundServer::default(), &ProposalParams::default());
            assert!(made.unwrap().shown.text().contains(expected));
        }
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
