//! A client's project, and the roots that a server is given for it.
//!
//! A legacy server keeps the roots that it was told, so an instance that has asked for them is bound
//! to that answer. Unless its entry says otherwise, it then serves only clients with the same roots.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use swb_protocol::{Error, Json, Object};
use url::Url;

use crate::blocking;
use crate::config::{Launch, Target, project_of};

/// How much is known of the project in a client's workspace.
#[derive(Clone, Debug, PartialEq)]
pub enum Project {
    /// A host has named it in its roots. The folder is their first, or the project around that.
    Named(Roots, Arc<Path>),
    /// This folder has a repository or a project file.
    Found(Arc<Path>),
    /// The client is outside any project, in this folder if it gave one.
    Outside(Option<Arc<Path>>),
}

/// A `roots/list` result. Two are equal if they name the same places, whatever they call them.
#[derive(Clone, Debug)]
pub struct Roots {
    places: Arc<[Result<PathBuf, String>]>,
    /// A host's answer. Ours is written only when a server asks, since each call compares roots.
    answer: Option<Json>,
}

/// What an instance's server was told when it asked for roots.
#[derive(Clone)]
pub struct Binding {
    pub roots: Roots,
    /// See [`names_a_folder`].
    pub has_own_folder: bool,
}

impl Project {
    /// The project of a client that works in `cwd`.
    pub async fn find(cwd: Option<PathBuf>, home: Option<PathBuf>) -> Result<Self, Error> {
        let Some(cwd) = cwd.filter(|cwd| cwd.is_absolute()) else { return Ok(Self::Outside(None)) };
        let subject = format!("the folder {}", cwd.display());
        blocking::run(subject, move || {
            project_of(&cwd, home.as_deref())
                .map_or(Self::Outside(Some(cwd.into())), |root| Self::Found(root.into()))
        })
        .await
    }

    pub fn workspace(&self) -> Option<&Path> {
        match self {
            Self::Named(_, folder) | Self::Found(folder) => Some(folder),
            Self::Outside(folder) => folder.as_deref(),
        }
    }

    /// The roots for a server that serves this project. Callers outside any project have none,
    /// unless the instance is `private` to them or to their folder anyway.
    pub fn binding(&self, has_own_folder: bool, private: bool) -> Binding {
        let roots = match self {
            Self::Named(roots, _) if private || !has_own_folder => roots.clone(),
            _ if has_own_folder => Roots::of(None),
            Self::Outside(_) if !private => Roots::of(None),
            _ => Roots::of(self.workspace()),
        };
        Binding { roots, has_own_folder }
    }
}

impl Roots {
    pub fn of(folder: Option<&Path>) -> Self {
        let places = folder.map_or_else(Arc::default, |folder| Arc::from([Ok(folder.to_owned())]));
        Self { places, answer: None }
    }

    /// A host's answer, kept as it was sent. `None` if it is not a list of roots.
    pub fn read(result: Json) -> Option<Self> {
        let roots: Vec<Object> = result.members().read("roots")?;
        let place = |uri: String| {
            let folder = Url::parse(&uri).ok().filter(|url| url.scheme() == "file");
            let folder = folder.and_then(|url| url.to_file_path().ok());
            folder.map(|folder| folder.components().collect()).ok_or(uri)
        };
        let places = roots.iter().filter_map(|root| root.read("uri")).map(place).collect();
        Some(Self { places, answer: Some(result) })
    }

    pub fn first_folder(&self) -> Option<&Path> {
        self.places.iter().find_map(|place| place.as_deref().ok())
    }

    pub fn to_json(&self) -> Json {
        self.answer.clone().unwrap_or_else(|| {
            let uri = self.first_folder().and_then(|folder| Url::from_file_path(folder).ok());
            let roots: Vec<_> = uri.iter().map(|uri| json!({"uri": uri.as_str()})).collect();
            Json::of(&json!({"roots": roots}))
        })
    }
}

impl PartialEq for Roots {
    fn eq(&self, other: &Self) -> bool {
        self.places == other.places
    }
}

/// Whether a server's last argument is a folder to work in. server-filesystem gives up such folders
/// for any roots that it gets, so it is sent only a host's own, and only if it is not shared by all.
#[allow(clippy::disallowed_methods, reason = "it is called on a worker")]
pub fn names_a_folder(launch: &Launch) -> bool {
    let Target::Program(program) = &launch.target else { return false };
    match program.args.as_slice() {
        [.., flag, _] if flag.expose().starts_with("--") => false,
        [.., last] => !last.expose().is_empty() && program.cwd.join(last.expose()).is_dir(),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(roots: serde_json::Value) -> Roots {
        Roots::read(Json::of(&json!({"roots": roots}))).unwrap()
    }

    #[test]
    fn roots_are_compared_by_the_places_that_they_name() {
        let ours = Roots::of(Some(Path::new("/p/a b")));
        for uri in ["file:///p/a%20b", "file:///p/a b/", "file://localhost/p/a%20b"] {
            assert_eq!(read(json!([{"uri": uri, "name": "x"}])), ours, "{uri}");
        }
        assert_ne!(read(json!([{"uri": "file:///p/a%20b"}, {"uri": "file:///q"}])), ours);
        assert_eq!(read(json!([{"uri": "vscode-remote:///p"}])).first_folder(), None);
    }

    #[test]
    fn only_a_hosts_own_roots_displace_a_servers_folder() {
        let folder = Path::new("/p");
        let named = Project::Named(Roots::of(Some(folder)), folder.into());
        let found = Project::Found(folder.into());
        let outside = Project::Outside(Some(folder.into()));
        for (project, has_own_folder, private, expected) in [
            (&named, true, true, true),
            (&named, true, false, false),
            (&found, false, false, true),
            (&found, true, true, false),
            (&outside, false, false, false),
            (&outside, false, true, true),
        ] {
            let roots = project.binding(has_own_folder, private).roots;
            assert_eq!(roots.first_folder(), expected.then_some(folder), "{project:?}");
        }
    }
}
