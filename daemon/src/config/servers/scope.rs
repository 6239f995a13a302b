//! An entry's `scope`: who shares one instance of the server.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    User,
    Workspace,
    /// Each MCP host has its own. Other callers share one for each project.
    Host,
    Client,
    Call,
}

impl Scope {
    pub const CHOICES: [(&str, Self); 5] = [
        ("user", Self::User),
        ("workspace", Self::Workspace),
        ("host", Self::Host),
        ("client", Self::Client),
        ("call", Self::Call),
    ];

    pub fn as_str(self) -> &'static str {
        Self::CHOICES[self as usize].0
    }
}
