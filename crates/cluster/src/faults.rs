//! Errors on their way from an executor to the client. Ballista passes on only text, with more text around it.

use anylake_engine::{Error, ErrorKind, Fault};
use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::error::DataFusionError;

const OPENING: &str = "<anylake-fault:";
const CLOSING: char = '>';

pub fn unavailable(message: String) -> Error {
    Fault { kind: ErrorKind::Storage, message }.into()
}

/// Text that no quoting or escaping alters.
pub fn seal(error: &Error) -> String {
    format!("{OPENING}{}{CLOSING}", BASE64_STANDARD.encode(serde_json::json!(Fault::of(error)).to_string()))
}

/// The executor's own error, if the cluster's has one inside.
pub fn unseal(error: DataFusionError) -> Error {
    let text = error.message();
    let sealed = text.split_once(OPENING).and_then(|(_, rest)| rest.split_once(CLOSING));
    match sealed.and_then(|(sealed, _)| serde_json::from_slice::<Fault>(&BASE64_STANDARD.decode(sealed).ok()?).ok()) {
        Some(fault) => fault.into(),
        None => unavailable(format!("the cluster could not run the statement, and nothing was changed: {text}")),
    }
}
