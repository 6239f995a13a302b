//! The buffer of the last large message that was written, kept a moment for the next that is read.
//!
//! Large messages tend to come in a row, and fresh memory costs the kernel more than filling it does.

use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

/// Below this size, the allocator reuses memory by itself.
pub const LARGE: usize = 256 * 1024;
const KEPT_FOR: Duration = Duration::from_secs(1);

/// The buffer, and the task that will free it.
static SPARE: Mutex<Option<(Vec<u8>, AbortOnDropHandle<()>)>> = Mutex::new(None);

pub fn keep(buffer: Vec<u8>) {
    let expiry = tokio::spawn(async {
        tokio::time::sleep(KEPT_FOR).await;
        SPARE.lock().take();
    });
    *SPARE.lock() = Some((buffer, AbortOnDropHandle::new(expiry)));
}

/// Moves the bytes of `buffer` into the spare one, if that is larger.
pub fn move_into(buffer: &mut Vec<u8>) {
    let larger = SPARE.lock().take_if(|(spare, _)| spare.capacity() > buffer.capacity());
    if let Some((mut spare, _)) = larger {
        spare.clear();
        spare.extend_from_slice(buffer);
        *buffer = spare;
    }
}
