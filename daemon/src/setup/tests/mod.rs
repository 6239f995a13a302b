//! Edits to real files in a private home, and what the config reads from them afterwards.

mod editing;
mod importing;
mod trusting;

use std::fs;
use std::sync::Arc;

use serde_json::{Value, json};
use swb_protocol::{ErrorKind, Result};

use crate::config::tests::{CONFIG, Home, assert_has, running, sample};
use crate::config::{Scope, workspace_of};
use crate::setup;
