//! Hashes of launches. They are keys in the database, so a launch's must not vary between releases.

use std::cmp::Reverse;
use std::path::Path;

use ring::digest;
use serde::{Deserialize, Serialize};

use super::launch::{Program, Remote, RemoteTransport, Target};
use super::sandbox::Sandbox;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub [u8; 16]);

/// Makes a [`Fingerprint`]. Each field goes in with a tag and its length, so no two launches give
/// the same bytes.
pub struct Fingerprinter {
    digest: digest::Context,
    /// Paths that count as equal wherever they occur, the longest first.
    interchangeable: Vec<String>,
}

impl Fingerprinter {
    pub fn new() -> Self {
        Self::apart_from(&[])
    }

    /// A hash to which it makes no difference which of `folders` a field names.
    pub fn apart_from(folders: &[&Path]) -> Self {
        let mut interchangeable: Vec<_> =
            folders.iter().map(|it| it.display().to_string()).collect();
        interchangeable.sort_by_key(|folder| Reverse(folder.len()));
        Self { digest: digest::Context::new(&digest::SHA256), interchangeable }
    }

    pub fn field(&mut self, tag: u8, bytes: &[u8]) {
        if self.interchangeable.is_empty() {
            return self.exact_field(tag, bytes);
        }
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        for folder in &self.interchangeable {
            text = text.replace(folder, "\0");
        }
        self.exact_field(tag, text.as_bytes());
    }

    /// As [`Fingerprinter::field`], with each folder counting as itself.
    pub fn exact_field(&mut self, tag: u8, bytes: &[u8]) {
        self.digest.update(&[tag]);
        self.digest.update(&(bytes.len() as u64).to_le_bytes());
        self.digest.update(bytes);
    }

    pub fn variable(&mut self, name: &str, value: &str) {
        self.field(b'n', name.as_bytes());
        self.field(b'v', value.as_bytes());
    }

    pub fn target(&mut self, target: &Target, protocol: Option<&str>) {
        let mut field = |tag: u8, bytes: &[u8]| self.field(tag, bytes);
        field(b'p', protocol.unwrap_or_default().as_bytes());
        match target {
            Target::Program(Program { command, args, env, inheritance, cwd, sandbox, .. }) => {
                if let Some(Sandbox { allow_read, allow_write, deny_read, deny_write, domains }) =
                    sandbox
                {
                    field(b's', domains.join(" ").as_bytes());
                    for (tag, paths) in
                        b"1234".iter().zip([allow_read, allow_write, deny_read, deny_write])
                    {
                        paths
                            .iter()
                            .for_each(|path| field(*tag, path.as_os_str().as_encoded_bytes()));
                    }
                }
                field(b'c', command.as_bytes());
                field(b'd', cwd.as_os_str().as_encoded_bytes());
                for arg in args {
                    field(b'a', arg.expose().as_bytes());
                }
                for word in inheritance.words() {
                    field(b'i', word.as_bytes());
                }
                for (name, value) in env {
                    field(b'n', name.as_bytes());
                    field(b'v', value.expose().as_bytes());
                }
            }
            Target::Remote(Remote { url, headers, transport, oauth, tls }) => {
                field(b'u', url.expose().as_bytes());
                for (tag, pem) in [(b'r', &tls.authorities), (b'k', &tls.identity)] {
                    if let Some(pem) = pem {
                        field(tag, pem.expose().as_bytes());
                    }
                }
                for (name, value) in
                    oauth.as_ref().map_or(vec![("off", "")], |oauth| oauth.fields())
                {
                    field(b'o', name.as_bytes());
                    field(b'v', value.as_bytes());
                }
                match transport {
                    Some(RemoteTransport::StreamableHttp) => field(b't', b"http"),
                    Some(RemoteTransport::Sse) => field(b't', b"sse"),
                    None => {}
                }
                for (name, value) in headers {
                    field(b'n', name.as_bytes());
                    field(b'v', value.expose().as_bytes());
                }
            }
            Target::Demo => field(b'b', b"demo"),
        }
    }

    pub fn finish(self) -> Fingerprint {
        let digest = self.digest.finish();
        Fingerprint(std::array::from_fn(|index| digest.as_ref()[index]))
    }
}
