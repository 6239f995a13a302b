//! URIs stay as their servers wrote them, so that links in results keep working. Only one that
//! several servers list is qualified, as `swb://SERVER/URI`, which is accepted for any resource.
//! An app's page must keep its scheme, so it becomes `ui://swb/SERVER/PATH`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const SCHEME: &str = "swb://";
pub const PAGE: &str = "ui://";
const QUALIFIED_PAGE: &str = "ui://swb/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn qualify(server: &str, uri: &str) -> String {
    let server = utf8_percent_encode(server, ESCAPED);
    match uri.strip_prefix(PAGE) {
        Some(path) => format!("{QUALIFIED_PAGE}{server}/{path}"),
        None => format!("{SCHEME}{server}/{uri}"),
    }
}

pub fn unqualify(uri: &str) -> Option<(String, String)> {
    let (rest, scheme) = match uri.strip_prefix(QUALIFIED_PAGE) {
        Some(rest) => (rest, PAGE),
        None => (uri.strip_prefix(SCHEME)?, ""),
    };
    let (server, rest) = rest.split_once('/')?;
    Some((percent_decode_str(server).decode_utf8().ok()?.into_owned(), format!("{scheme}{rest}")))
}
