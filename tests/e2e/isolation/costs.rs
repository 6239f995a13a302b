//! Input whose size or shape decides what it costs.
