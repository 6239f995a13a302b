//! Blocking reads and writes on stdio and the daemon's pipe.

use std::io::{self, Read, Write};
use std::os::windows::io::AsRawHandle;
use std::thread;
use std::time::Duration;

use interprocess::local_socket::Stream;
use windows_sys::Wdk::Storage::FileSystem::{
    FILE_PIPE_CLOSING_STATE, FILE_PIPE_LOCAL_INFORMATION, FilePipeLocalInformation,
    NtQueryInformationFile,
};

/// The room for a read has to be cleared first, so it is no larger than a pipe.
const LARGEST_READ: usize = 64 * 1024;

/// Reads once into the spare capacity of `buffer`. `false` means that nothing more will come.
pub fn read_stdin(buffer: &mut Vec<u8>) -> bool {
    read(io::stdin(), buffer)
}

/// As [`read_stdin`].
pub fn read_socket(socket: &Stream, buffer: &mut Vec<u8>) -> bool {
    read(socket, buffer)
}

/// A pipe cannot be waited on without reading it, so it is never known to be.
pub fn is_readable_within(_: &Stream, _: Duration) -> bool {
    false
}

/// Writes all of `parts`, with nothing of another thread's between them.
pub fn write_stdout(parts: [&[u8]; 3]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(&parts.concat())?;
    stdout.flush()
}

pub fn write_socket(mut socket: &Stream, parts: [&[u8]; 3]) -> io::Result<()> {
    socket.write_all(&parts.concat())
}

/// Whether the reader of stdout has gone. It does not wait.
#[allow(unsafe_code)]
pub fn stdout_is_closed() -> bool {
    let mut pipe = FILE_PIPE_LOCAL_INFORMATION::default();
    // SAFETY: the record has the type and the size that the call is told of.
    let status = unsafe {
        NtQueryInformationFile(
            io::stdout().as_raw_handle(),
            &mut Default::default(),
            (&raw mut pipe).cast(),
            size_of_val(&pipe) as u32,
            FilePipeLocalInformation,
        )
    };
    status == 0 && pipe.NamedPipeState == FILE_PIPE_CLOSING_STATE
}

/// Waits for the reader of stdout to go. Windows has no event for that.
pub fn wait_for_stdout_to_close() -> bool {
    while !stdout_is_closed() {
        thread::sleep(Duration::from_millis(250));
    }
    true
}

fn read(mut source: impl Read, buffer: &mut Vec<u8>) -> bool {
    let held = buffer.len();
    buffer.resize(buffer.capacity().min(held + LARGEST_READ), 0);
    let count = source.read(&mut buffer[held..]).unwrap_or(0);
    buffer.truncate(held + count);
    count > 0
}
