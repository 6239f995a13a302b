//! The ways in for `fuzz/run`. No input may make one of them panic.

use std::path::Path;
use std::sync::Arc;

use crate::config::files::template::{Expansion, Template, TemplateContext};
use crate::config::{Api, Caller, Limits, files};
use crate::editors::variables::escape;
use crate::{model, net};

pub fn template(text: &str) {
    let _ = expand(text);
    assert_eq!(expand(&escape(text)).as_deref(), Ok(text));
}

pub fn dotenv(text: &str) {
    let _ = files::dotenv::parse(Path::new(".env"), text);
}

pub fn stream(bytes: &[u8]) {
    let events: Vec<String> = net::replay(bytes, 7, 4096).into_iter().flatten().collect();
    for api in Api::ALL {
        let mut decoder = model::decoder(api);
        if events.iter().all(|data| decoder.event(data, &mut drop).is_ok()) {
            let _ = decoder.finish();
        }
        let _ = model::decoder(api).whole(&String::from_utf8_lossy(bytes), &mut drop);
    }
}

/// Fills a template for a caller whose one variable is `V`. It reads no file.
pub fn expand(text: &str) -> swb_protocol::Result<String> {
    let mut context = TemplateContext {
        home: Path::new("/"),
        env_file: Path::new("/.env"),
        dotenv: None,
        vault: &Arc::default(),
        folder: "/".into(),
        project: None,
        limits: Limits::default().for_files(),
        sources: None,
        problems: &mut Vec::new(),
    };
    let caller = Caller { env: Arc::new([("V".into(), "<v>".into())].into()), ..Caller::default() };
    Expansion::new(&caller).fill(&Template::parse(text, &mut context)?)
}

#[test]
fn each_takes_a_sample() {
    for parse in [template, dotenv, |text: &str| stream(text.as_bytes())] {
        parse("data: {\"choices\": []}\n\nA=\"${V:-$${");
    }
}
