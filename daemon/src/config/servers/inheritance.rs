//! What a program inherits from its caller: the base set, and what the entry's `inheritEnv` adds.
//!
//! Callers share an instance only if they agree on each inherited variable that is not known to be
//! incidental.

use crate::config::files::credentials;
use swb_protocol::Result;

use super::environment;
use crate::config::Globs;
use crate::config::files::table::Table;

const KEY: &str = "inheritEnv";

#[derive(Clone, Debug)]
pub enum Inheritance {
    Base,
    /// The patterns are sorted, since their order means nothing.
    Matching {
        patterns: Vec<String>,
        globs: Globs,
    },
    Everything,
}

impl Inheritance {
    pub fn read(table: &Table) -> Result<Self> {
        if let Ok(flag) = table.flag(KEY) {
            return Ok(if flag == Some(true) { Self::Everything } else { Self::Base });
        }
        let Ok(Some(mut patterns)) = table.list(KEY) else {
            let what = "`inheritEnv` must be true, or a list of names such as [\"GITHUB_*\"]";
            return Err(table.error(KEY, what));
        };
        if patterns.is_empty() {
            return Ok(Self::Base);
        }
        patterns.sort();
        let globs = Globs::new(&patterns).map_err(|error| table.place(KEY, error))?;
        Ok(Self::Matching { patterns, globs })
    }

    /// The setting as words, which are equal for equal settings. The default has none.
    pub fn words(&self) -> Vec<&str> {
        match self {
            Self::Base => Vec::new(),
            Self::Matching { patterns, .. } => {
                ["matching"].into_iter().chain(patterns.iter().map(String::as_str)).collect()
            }
            Self::Everything => vec!["everything"],
        }
    }

    /// Whether the program gets this variable of its caller.
    pub fn passes(&self, name: &str, value: &str) -> bool {
        // Gemini CLI forwards an unset variable as an empty one, which must pick no account.
        let picks_account = environment::picks_account(name, value) || self.names(name);
        if value.is_empty() && picks_account && !environment::is_incidental(name) {
            return false;
        }
        matches!(self, Self::Everything) || self.names(name) || environment::is_base(name, value)
    }

    /// Whether the variable is part of an instance's identity.
    pub fn splits(&self, name: &str, value: &str) -> bool {
        !value.is_empty() && !environment::is_incidental(name) && self.passes(name, value)
    }

    /// The parts of an inherited value that must stay out of logs.
    pub fn secrets<'a>(&self, name: &str, value: &'a str) -> Vec<&'a str> {
        let mut secrets = match environment::is_incidental(name) {
            true => credentials::in_urls(value),
            false => credentials::in_value("", value),
        };
        let is_named = self.names(name) && !environment::is_incidental(name);
        if (is_named || environment::names_credential(name)) && !environment::is_base(name, value) {
            secrets.push(value);
        }
        secrets
    }

    /// Whether a pattern matches the variable.
    pub fn names(&self, name: &str) -> bool {
        matches!(self, Self::Matching { globs, .. } if globs.matches(name))
    }
}

impl PartialEq for Inheritance {
    fn eq(&self, other: &Self) -> bool {
        self.words() == other.words()
    }
}
