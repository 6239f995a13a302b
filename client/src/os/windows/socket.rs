//! What a client needs of the daemon's named pipe beyond reading and writing.

#![allow(unsafe_code)]

use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, HandleOrNull, OwnedHandle};
use std::time::Duration;
use std::{io, ptr};

use interprocess::local_socket::Stream;
use interprocess::local_socket::prelude::*;
use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, WAIT_OBJECT_0};
use windows_sys::Win32::Storage::FileSystem::ReadFile;
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Threading::{CreateEventW, WaitForSingleObject};

/// Whether this user made the pipe. Anyone can make one of any name that is free.
pub fn is_own(socket: &Stream) -> io::Result<bool> {
    Ok(swb_protocol::owner_sid(handle(socket))? == swb_protocol::own_sid()?)
}

pub fn peer_pid(socket: &Stream) -> Option<u32> {
    socket.peer_creds().ok()?.pid()
}

/// Reads once. It fails with `TimedOut` after `limit`.
pub fn read_within(socket: &Stream, buffer: &mut [u8], limit: Duration) -> io::Result<usize> {
    match read_or_cancel(handle(socket), buffer, limit) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(0),
        outcome => outcome,
    }
}

/// Tells the daemon that nothing more will come. It still sends the replies that it owes.
#[cfg(feature = "cli")]
pub fn end_input(mut socket: &Stream) -> io::Result<()> {
    io::Write::write_all(&mut socket, &[swb_protocol::END_OF_INPUT])
}

/// Whether a failed read proves that the peer never read what we sent last. A pipe does not say.
pub fn peer_left_data_unread(_error: &io::Error) -> bool {
    false
}

/// A pipe has no time-out of its own. The error of a cancelled read has the kind `TimedOut`.
fn read_or_cancel(pipe: BorrowedHandle, buffer: &mut [u8], limit: Duration) -> io::Result<usize> {
    let pipe = pipe.as_raw_handle();
    let length = u32::try_from(buffer.len()).unwrap_or(u32::MAX);
    let mut count = 0;
    // SAFETY: the pipe was opened for overlapped reads, and we wait until the system has finished
    // with the buffer, the record and the event before any of them goes.
    unsafe {
        let event = HandleOrNull::from_raw_handle(CreateEventW(ptr::null(), 1, 0, ptr::null()));
        let event = OwnedHandle::try_from(event).map_err(|_| io::Error::last_os_error())?;
        let mut read = OVERLAPPED { hEvent: event.as_raw_handle(), ..Default::default() };
        if ReadFile(pipe, buffer.as_mut_ptr(), length, ptr::null_mut(), &mut read) == 0 {
            let error = io::Error::last_os_error();
            if error.raw_os_error() != Some(ERROR_IO_PENDING as i32) {
                return Err(error);
            }
            if WaitForSingleObject(read.hEvent, limit.as_millis() as u32) != WAIT_OBJECT_0 {
                CancelIoEx(pipe, &read);
            }
        }
        match GetOverlappedResult(pipe, &read, &mut count, 1) {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(count as usize),
        }
    }
}

fn handle(Stream::NamedPipe(pipe): &Stream) -> BorrowedHandle<'_> {
    pipe.as_handle()
}
