//! Feeds one of our parsers, which `SWB_FUZZ` names. A panic, a hang or 1 GB of memory is a find.

#![no_main]

use std::sync::LazyLock;

use serde::de::IgnoredAny;
use swb_protocol::{Decoder, Json, Message, scan_members};

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("SWB_FUZZ").unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = &String::from_utf8_lossy(bytes);
    match PARSER.as_str() {
        "framing" => assert_eq!(frames(bytes, 1), frames(bytes, usize::MAX)),
        "json" => json(text),
        "templates" => swb_daemon::fuzzing::template(text),
        "dotenv" => swb_daemon::fuzzing::dotenv(text),
        "streams" => swb_daemon::fuzzing::stream(bytes),
        "markdown" => swb_client::fuzz_markdown(text),
        other => panic!("there is no parser {other}"),
    }
});

/// The messages in `bytes`, had they come in pieces of `size`.
fn frames(bytes: &[u8], size: usize) -> Vec<Option<Vec<u8>>> {
    let mut decoder = Decoder::new(None, 1 << 16);
    let mut frames = Vec::new();
    for piece in bytes.chunks(size).map(Some).chain([None]) {
        match piece {
            Some(piece) => decoder.buffer().extend(piece),
            None => decoder.finish(),
        }
        while let Some(frame) = decoder.next_frame() {
            frames.push(frame.ok().map(<[u8]>::to_vec));
            if frames.last() == Some(&None) {
                return frames;
            }
        }
    }
    frames
}

/// What the scanner accepts goes on unchecked, so it must be JSON.
fn json(text: &str) {
    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    scan_members(text, |_, value| {
        assert!(is_json(Json::from(value).text()));
        Some(())
    });
    if let Ok(message) = Message::parse(text) {
        assert!(is_json(&message.into_text()));
    }
}
