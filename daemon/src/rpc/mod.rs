//! The native protocol: one connection's life on the socket.

mod connection;
mod discover;
mod dispatch;
mod events;
mod handlers;
mod logins;
mod logs;
mod native;
mod observer;

use std::sync::Arc;

use interprocess::local_socket::tokio::Stream;
use swb_protocol::{ErrorKind, FrameError, Json};
use tokio::io::AsyncRead;
use tokio_util::sync::CancellationToken;

use self::native::Dispatcher;
use crate::daemon::Daemon;
use crate::wire::{self, ClientWriter, Inbox, Peer};
use crate::{blocking, os};

/// Serves a client until it leaves, or until `closing`. Its requests end with it.
pub async fn serve(daemon: Arc<Daemon>, mut stream: Stream, closing: CancellationToken) {
    let peer = Peer::new();
    let (mut reader, writer) = os::socket::split(&mut stream);
    let mut dispatcher = Dispatcher::new(Arc::clone(&daemon), Arc::clone(&peer));
    let conversation = async {
        tokio::select! {
            biased;
            () = blocking::rare(closing.cancelled()) => {}
            () = listen(&peer, &mut dispatcher, &mut reader) => {}
        }
        os::socket::refuse_input(&reader);
        // A script that has sent all it has, such as `echo ... | socat`, still gets its replies.
        dispatcher.stop_asking();
        tokio::select! {
            biased;
            () = peer.settled() => peer.outbox.close(),
            Ok(()) = os::socket::hung_up(&mut reader) => return,
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = conversation => {}
        () = peer.outbox.write_to(ClientWriter::new(writer, &peer.reading)) => {}
        () = peer.reading.until_given_up() => {}
    }
    peer.outbox.abort();
    peer.cancel_all();
}

async fn listen(peer: &Peer, dispatcher: &mut Dispatcher, reader: impl AsyncRead + Unpin) {
    let mut inbox = Inbox::new(reader, None, wire::message_limit());
    while inbox.fill().await {
        inbox.decoder.set_limit(wire::message_limit());
        while let Some(frame) = inbox.decoder.take_frame() {
            let size = frame.as_ref().map_or(0, |frame| frame.len());
            let message = frame.map(|frame| wire::parse(&frame));
            peer.outbox.set_framing(inbox.decoder.framing());
            match message {
                Ok(message) => dispatcher.receive(message).await,
                Err(error @ FrameError::TooLarge { .. }) => {
                    let refusal = ErrorKind::Limit.error(error.to_string());
                    peer.reply(
                        error.id(),
                        Err(Json::of(&refusal.hint("Send less, or raise the limit."))),
                    );
                }
                Err(error) => {
                    return peer
                        .reply(None, Err(Json::of(&ErrorKind::Parse.error(error.to_string()))));
                }
            }
            blocking::share(size).await;
        }
        // A client that is behind with its replies waits with its next requests.
        peer.outbox.until_within_limit().await;
    }
}
