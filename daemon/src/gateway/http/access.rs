//! Who gets in. Being on loopback proves nothing: other users are, and so is any web page that
//! rebinds its name.

use hyper::header::{AUTHORIZATION, HOST, HeaderMap, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{StatusCode, Uri};

use crate::secret::Secret;

pub fn check(headers: &HeaderMap, token: &Secret) -> Result<(), (StatusCode, &'static str)> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    if !host.is_some_and(|host| is_loopback(host.host())) {
        return Err((StatusCode::FORBIDDEN, "the Host header does not name this machine"));
    }
    let is_local =
        |origin: &[u8]| Uri::try_from(origin).is_ok_and(|uri| uri.host().is_some_and(is_loopback));
    if !headers.get_all(ORIGIN).iter().all(|origin| is_local(origin.as_bytes())) {
        return Err((StatusCode::FORBIDDEN, "requests from other origins are not allowed"));
    }
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match given {
        Some((scheme, given))
            if scheme.eq_ignore_ascii_case("bearer") && token.matches(given.trim()) =>
        {
            Ok(())
        }
        _ => Err((
            StatusCode::UNAUTHORIZED,
            "send \"Authorization: Bearer TOKEN\"; swb status says where the token is",
        )),
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_caller_with_the_token_gets_in() {
        for (host, origin, authorization, expected) in [
            ("127.0.0.1:1", None, "Bearer s3cret", 200),
            ("[::1]:1", Some("http://localhost:5173"), "bearer s3cret", 200),
            ("localhost", None, "Bearer s3cre", 401),
            ("localhost", None, "s3cret", 401),
            ("localhost.example", None, "Bearer s3cret", 403),
            ("localhost", Some("http://127.0.0.1.example"), "Bearer s3cret", 403),
            ("localhost", Some("null"), "Bearer s3cret", 403),
        ] {
            let given =
                [(HOST, Some(host)), (ORIGIN, origin), (AUTHORIZATION, Some(authorization))];
            let headers =
                given.into_iter().filter_map(|(name, value)| Some((name, value?.parse().unwrap())));
            let status = check(&headers.collect(), &"s3cret".into())
                .map_or_else(|(status, _)| status.as_u16(), |()| 200);
            assert_eq!(status, expected, "{host} {origin:?} {authorization}");
        }
    }
}
