//! Logging in to a remote server. No token ever crosses the socket.

use std::path::PathBuf;

wire! {
    pub struct LoginStarted {
        /// The http or https page for the user to open. Without one the login is done already,
        /// because the server uses client credentials.
        pub url: Option<String>,
    }

    pub struct LoginFinishParams {
        pub server: String,
        /// The address that the browser ended on, if it could not reach the daemon's machine.
        pub redirect: Option<String>,
    }

    pub struct LoggedIn {
        pub scopes: Vec<String>,
        /// Where the tokens are, if they are not in the keyring.
        pub token_file: Option<PathBuf>,
    }

    pub struct LoggedOut {
        pub was_logged_in: bool,
    }
}
