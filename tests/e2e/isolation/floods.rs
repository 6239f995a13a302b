//! Servers that send too much, and clients that read too little.
