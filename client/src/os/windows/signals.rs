//! Ctrl-C. A full-screen program reads it as a key, and has no other signal to handle.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, iter, process};

use swb_protocol::ErrorKind;
use windows_sys::Win32::System::Console::{CTRL_C_EVENT, SetConsoleCtrlHandler};

use crate::os::interrupt::EXITS;

static SURVIVES: AtomicBool = AtomicBool::new(false);

/// Makes Ctrl-C follow [`EXITS`].
#[allow(unsafe_code)]
pub fn install() {
    extern "system" fn handle(event: u32) -> i32 {
        if event == CTRL_C_EVENT && EXITS.swap(true, SeqCst) && !SURVIVES.load(SeqCst) {
            process::exit(ErrorKind::Cancelled.exit_code().into());
        }
        (event == CTRL_C_EVENT).into()
    }
    // SAFETY: the handler runs on an ordinary thread of its own.
    unsafe { SetConsoleCtrlHandler(Some(handle), 1) };
}

/// From now on Ctrl-C never exits, however often it is pressed. It still cancels a request.
pub fn survive() {
    SURVIVES.store(true, SeqCst);
}

pub fn catch_termination() -> io::Result<impl Iterator<Item = i32>> {
    Ok(iter::empty())
}

pub fn terminate(signal: i32) -> io::Result<()> {
    process::exit(128 + signal)
}

/// Windows has no job control.
pub fn suspend() -> io::Result<()> {
    Ok(())
}
