//! Declaring catalogs, and what is said when they are wrong.

use std::net::TcpListener;

use anylake::ErrorKind;

use crate::{Scratch, refused, run};

#[test]
fn wrong_declarations_are_refused_by_name() {
    let refusal = |name: &str, settings: &[(&str, &str)]| {
        Scratch::new().builder().catalog(name, settings.iter().copied()).build().unwrap_err().to_string()
    };
    assert!(refusal("c", &[]).contains("catalog 'c': 'type' is not set"));
    assert!(refusal("c", &[("type", "nessie")]).contains("no type 'nessie'"));
    assert!(refusal("c", &[("type", "hive"), ("token", "x")]).contains("no setting 'token'; this type takes: uri"));
    assert!(refusal("c", &[("type", "rest"), ("s3.endpoint", "x")]).contains("[stores."));
    assert!(refusal("Lake", &[("type", "rest")]).contains("built-in catalog"));
    assert!(refusal("a.b", &[("type", "rest")]).contains("no dot"));
}

#[tokio::test]
async fn a_file_declares_catalogs_and_an_unset_variable_spoils_only_its_own() {
    let scratch = Scratch::new();
    let (file, database, tables) = (scratch.path("anylake.toml"), scratch.path("c.db"), scratch.path("tables"));
    let text = format!(
        "version = 1
         [catalogs.Local]
         type = 'sql'
         uri = 'sqlite:///{database}'
         warehouse = '{tables}'
         [catalogs.far]
         type = 'rest'
         uri = '${{ANYLAKE_TEST_NEVER_SET}}'"
    );
    std::fs::write(&file, text).unwrap();
    let session = scratch.builder().config_file(&file).build().unwrap();
    assert_eq!(run(&session, "SHOW CATALOGS").await, ["far", "lake", "local"]);
    assert_eq!(run(&session, "CREATE TABLE local.ns.t AS SELECT 7; SELECT * FROM LOCAL.ns.t").await, ["7"]);
    refused(&session, "USE far", "catalog 'far': 'uri' names the environment variable ANYLAKE_TEST_NEVER_SET").await;

    let missing = scratch.builder().config_file(scratch.path("other.toml")).build().unwrap_err();
    assert!(missing.to_string().contains("other.toml"), "{missing}");
}

#[tokio::test]
async fn a_server_that_hangs_up_is_named_with_its_setting_and_no_secret() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let (http, thrift) = (format!("http://{host}"), format!("thrift://{host}"));
    let postgres = format!("postgresql://me:hunter2@{host}/db");
    let glue = [
        ("type", "glue"),
        ("glue.endpoint", &http),
        ("glue.region", "eu-west-1"),
        ("glue.access-key-id", "AKID"),
        ("glue.secret-access-key", "hunter2"),
    ];
    for (settings, to_check) in [
        (&[("type", "rest"), ("uri", &http), ("token", "hunter2")][..], "'uri'"),
        (&[("type", "rest"), ("uri", &http), ("credential", "me:hunter2")], "'uri'"),
        (&[("type", "sql"), ("uri", &postgres)], "'uri'"),
        (&[("type", "hive"), ("uri", &thrift)], "'uri'"),
        (&glue, "'glue.endpoint'"),
    ] {
        let builder = Scratch::new().builder().catalog("far", settings.iter().copied());
        let session = builder.clone().build().unwrap();
        let error = refused(&session, "SELECT * FROM far.ns.t", "catalog 'far': ").await;
        assert_eq!(error.kind(), ErrorKind::Storage);
        assert!(error.to_string().contains(to_check), "{error}");
        assert!(!format!("{error} {error:?} {builder:?} {session:?}").contains("hunter2"), "{error}");
    }
}
