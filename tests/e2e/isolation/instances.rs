//! Every instance has an end, and its callers hear of it.
