//! Only Linux has the sandbox.

use std::io;

use tokio::net::TcpListener;
use tokio::process::Command;

use super::Inside;

pub enum Handover {}

impl Handover {
    pub fn prepare(_bubblewrap: &mut Command, _inside: &Inside) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn listener(self) -> io::Result<TcpListener> {
        match self {}
    }
}

pub fn enter_if_asked() {}
