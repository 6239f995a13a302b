//! A loopback HTTP server for unit tests, which gives its replies in order.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub struct Scripted {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

/// `head` is the status, with any headers on further lines.
pub fn reply(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

impl Scripted {
    /// It runs until the test's runtime ends.
    pub async fn start(replies: impl IntoIterator<Item = String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let replies = replies.into_iter().collect();
        let script = Arc::new(Mutex::new(Script { replies, connections: 0 }));
        let shared = script.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                shared.lock().connections += 1;
                tokio::spawn(serve(stream, shared.clone()));
            }
        });
        Self { url, script }
    }

    pub fn connections(&self) -> usize {
        self.script.lock().connections
    }
}

struct Script {
    replies: VecDeque<String>,
    connections: usize,
}

async fn serve(stream: TcpStream, script: Arc<Mutex<Script>>) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut line = String::new();
    let mut length = 0;
    while stream.read_line(&mut line).await? > 0 {
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        } else if line == "\r\n" {
            stream.read_exact(&mut vec![0; std::mem::take(&mut length)]).await?;
            let Some(reply) = script.lock().replies.pop_front() else { break };
            stream.write_all(reply.as_bytes()).await?;
        }
        line.clear();
    }
    Ok(())
}
