//! Files that vanish, and resources that stop answering.
