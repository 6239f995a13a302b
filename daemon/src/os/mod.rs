//! What only the operating system can do or tell, behind one small interface.

mod unix;

pub use self::unix::*;
