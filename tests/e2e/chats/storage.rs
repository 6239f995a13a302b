//! A database that cannot be used is named, left as it is, and costs only the stored chats.

use std::fs;

use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;

use super::*;

const DATABASE: &str = "swb/swb.db";
const LOG: &str = "swb/swb.db-wal";

#[test]
fn a_full_disk_stores_nothing_runs_nothing_and_heals() {
    let stage = Stage::new();
    stage.ask("fx_counter {}");
    let (record, files, requests) = (stage.record(), files(&stage), stage.model.requests().len());
    process::limit_file_size(stage.world.daemon_pid(), Some(0));
    assert_only_chats_fail(&stage, "disk has room");
    assert_eq!(stage.model.requests().len(), requests + 1, "only the unstored turn was sent");
    assert_eq!(stage.record(), record);
    assert!(self::files(&stage) == files);

    process::limit_file_size(stage.world.daemon_pid(), None);
    stage.ask("fx_counter {}");
    assert_eq!(stage.results(), ["1", "2"]);
}

#[test]
fn a_disk_that_fills_mid_turn_leaves_the_call_as_unknown() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    let asked = client.send("chats/ask", turn("fx_gate {\"path\": \"open\"}\nfx_counter {}"));
    stage.fixture.wait_for_calls("gate", 1);
    process::limit_file_size(stage.world.daemon_pid(), Some(0));
    stage.world.write("swb/open", "");
    client.error(asked, "storage");

    process::limit_file_size(stage.world.daemon_pid(), None);
    stage.ask("Go on.");
    assert_mentions(&stage.results()[0], &["Outcome unknown"]);
    assert_eq!(stage.fixture.calls("counter"), 0);
}

#[test]
fn what_is_stored_after_the_database_was_deleted_is_kept() {
    for files in [&[DATABASE][..], &[LOG], &[DATABASE, LOG, "swb/swb.db-shm"]] {
        let stage = Stage::new();
        stage.ask("One.");
        for file in files {
            fs::remove_file(stage.world.path(file)).unwrap();
        }
        stage.ask("Two.");
        let record = stage.record();
        process::signal(stage.world.daemon_pid(), process::Signal::KILL);
        wait_until("the daemon to end", || {
            Client::connect(&stage.world.socket(), Framing::Lines).is_err()
        });
        assert_eq!(stage.record(), record, "{files:?}");
    }
}

#[test]
fn a_write_lock_fails_a_turn_by_name_and_loses_no_history() {
    let stage = Stage::new();
    stage.ask("One.");
    let other = Connection::open(stage.world.path(DATABASE)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut client = stage.world.client();
    let asked = client.send("chats/ask", turn("Two."));
    client.call("fx.counter", json!({}));
    client.request("history/list", json!({}));
    assert_mentions(client.error(asked, "storage"), &["locked", "other program"]);
    drop(other);
    assert_eq!(strings(&client.request("history/list", json!({}))["calls"], "tool"), ["counter"]);
}

#[test]
fn a_newer_database_is_left_as_it_is_with_its_log() {
    let stage = Stage::new();
    let newer = Connection::open(stage.world.path(DATABASE)).unwrap();
    newer.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    let schema = "PRAGMA journal_mode = WAL; CREATE TABLE later (x); PRAGMA user_version = 999";
    newer.execute_batch(schema).unwrap();
    drop(newer);
    let before = files(&stage);
    assert_only_chats_fail(&stage, "newer version");
    stage.world.run(&["daemon", "stop"]).ok();
    assert!(files(&stage) == before);
}

#[test]
fn a_damaged_database_is_left_as_it_is_until_it_is_moved_aside_or_restored() {
    let stage = Stage::new();
    stage.ask("Hello.");
    stage.world.run(&["daemon", "stop"]).ok();
    let path = stage.world.path(DATABASE);
    let whole = fs::read(&path).unwrap();
    for damaged in [&whole[..5000], "not a database\n".repeat(99).as_bytes()] {
        stage.world.run(&["daemon", "stop"]).ok();
        fs::write(&path, damaged).unwrap();
        assert_only_chats_fail(&stage, "damaged");
        assert!(fs::read(&path).unwrap() == damaged);
    }
    fs::rename(&path, stage.world.path("aside.db")).unwrap();
    assert_eq!(stage.ask("Afresh.")["answer"], "All done.");

    stage.world.run(&["daemon", "stop"]).ok();
    fs::write(&path, whole).unwrap();
    assert_eq!(strings(&stage.record(), "content"), ["Hello.", "All done."]);
}

#[test]
fn a_database_of_the_first_schema_is_migrated_with_its_rows() {
    let stage = Stage::new();
    let database = Connection::open(stage.world.path(DATABASE)).unwrap();
    let schema = fs::read_to_string(repo("daemon/src/store/migrations/1-catalog.sql")).unwrap();
    let row = "INSERT INTO catalog (fingerprint, subject, value) VALUES (x'01', 'old', 'kept')";
    database.execute_batch(&format!("{schema} {row}; PRAGMA user_version = 1")).unwrap();
    stage.ask("Hello.");
    assert_eq!(strings(&stage.record(), "content"), ["Hello.", "All done."]);
    let query = "SELECT value FROM catalog WHERE subject = 'old'";
    assert_eq!(database.query_row(query, (), |row| row.get::<_, String>(0)).unwrap(), "kept");
}

#[track_caller]
fn assert_only_chats_fail(Stage { world, .. }: &Stage, cause: &str) {
    world.run(&["ask", "--chat", "c", "--yes", "fx_counter {}"]).fails(1, &["swb.db", cause]);
    assert_eq!(world.call("fx.tag"), "fx");
    assert_eq!(world.run(&["ask", "Not stored."]).ok(), "All done.");
}

fn files(stage: &Stage) -> [Vec<u8>; 2] {
    [DATABASE, LOG].map(|file| fs::read(stage.world.path(file)).unwrap())
}

#[test]
fn a_subscriber_hears_of_a_new_chat_whose_calls_name_their_server_and_tool() {
    let stage = Stage::new();
    let mut watcher = stage.world.client();
    watcher.request("events/subscribe", json!({}));
    let chat = watcher.request("chats/name", json!({}))["chat"].take();
    stage.world.run(&["ask", "--yes", "--chat", chat.as_str().unwrap(), "fx_counter {}"]).ok();

    while watcher.incoming("events/event")["params"]["kind"] != "chatsChanged" {}
    let stored = watcher.request("chats/get", json!({"chat": chat}));
    let call = &stored["messages"][1]["toolCalls"][0];
    assert_eq!([&call["server"], &call["tool"]], ["fx", "counter"]);
}
