//! The variables that an editor withholds from its servers, and so from the bridge, unless the
//! bridge's entry names them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::config::Env;
use crate::editors::variables::is_variable_name;

/// Switchboard fills these in itself, or every editor passes them on.
#[rustfmt::skip]
const NEVER_WITHHELD: &[&str] = &[
    "userHome", "workspaceFolder", "workspaceRoot", "workspaceFolderBasename", "pathSeparator",
    "hostFolder", "HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "SWB_HOME",
];

/// The variables that these entries of ours take from their caller. A pattern in `inheritEnv`
/// stands for those that it matches in `env`.
pub fn used_by<'a>(bodies: impl IntoIterator<Item = &'a Value>, env: &Env) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for body in bodies {
        let text = body.to_string().replace("$${", "");
        for inside in text.split("${").skip(1).filter_map(|rest| rest.split('}').next()) {
            let name = inside.split(":-").next().unwrap_or_default();
            names.insert(name.strip_prefix("env:").unwrap_or(name).trim().to_owned());
        }
        let inherited = &body["inheritEnv"];
        let patterns = inherited.as_array().map_or(std::slice::from_ref(inherited), Vec::as_slice);
        for pattern in patterns.iter().filter_map(Value::as_str) {
            names.insert(pattern.to_owned());
            if let Ok(glob) = globset::Glob::new(pattern) {
                let glob = glob.compile_matcher();
                names.extend(env.keys().filter(|name| glob.is_match(name)).cloned());
            }
        }
    }
    names.retain(|name| is_variable_name(name) && !NEVER_WITHHELD.contains(&name.as_str()));
    names
}

/// The variables that the user has given a value in a bridge's entry, each with the key above it.
pub fn written_in(entry: &Value) -> impl Iterator<Item = (&str, &String, &Value)> {
    let all = ["env", "environment"].into_iter().flat_map(|key| {
        entry[key].as_object().into_iter().flatten().map(move |(name, value)| (key, name, value))
    });
    all.filter(|(_, name, value)| {
        let references = [format!("${name}"), format!("${{{name}}}"), format!("${{env:{name}}}")];
        *name != "SWB_HOME" && !references.iter().any(|reference| *value == reference)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_a_variable_is_found() {
        let body = json!({
            "args": ["${A}", "${env:B}/${C:-${D}}", "$${ESCAPED}", "${file:/x}", "${HOME}"],
            "cwd": "${workspaceFolder:-${userHome}}",
            "inheritEnv": ["E", "F_*"],
        });
        let env = Env::from(["F_1", "G"].map(|name| (name.to_owned(), String::new())));
        assert_eq!(Vec::from_iter(used_by([&body], &env)), ["A", "B", "C", "D", "E", "F_1"]);
    }
}
