//! Hints that let the kernel move a large message in fewer steps. Each may be refused, which costs
//! only time.

use std::os::fd::AsFd;

/// Four times a pipe's usual size. More gains little, and comes out of an allowance for all of the
/// user's pipes.
pub const WIDE_PIPE: usize = 256 * 1024;
const WIDE_SOCKET: usize = 1024 * 1024;

/// Lets the writer of a pipe run further ahead of its reader.
pub fn widen_pipe(_pipe: impl AsFd) {
    #[cfg(target_os = "linux")]
    if rustix::pipe::fcntl_getpipe_size(&_pipe).is_ok_and(|size| size < WIDE_PIPE) {
        let _ = rustix::pipe::fcntl_setpipe_size(&_pipe, WIDE_PIPE);
    }
}

/// The same for a socket. It takes no memory until it is used.
pub fn widen_socket(socket: impl AsFd) {
    let _ = rustix::net::sockopt::set_socket_send_buffer_size(socket, WIDE_SOCKET);
}
