//! Which names a warehouse takes, and how it matches them.

use anylake_table::{Result, invalid};

/// Leaves room for a suffix within the 255 bytes that file systems allow.
const LONGEST: usize = 240;

/// Refuses a name that would not be one ordinary folder.
pub(super) fn check(name: &str) -> Result<()> {
    let fault = if name.trim().is_empty() {
        "is empty"
    } else if name.starts_with('.') {
        "starts with a dot"
    } else if name.contains(['/', '\\']) {
        "holds a slash"
    } else if name.contains(char::is_control) {
        "holds a control character"
    } else if name.len() > LONGEST {
        "is too long"
    } else {
        return Ok(());
    };
    invalid!("the name '{}' {fault}, so it cannot name a folder of the warehouse", name.escape_debug())
}

pub(super) fn same(a: &str, b: &str) -> bool {
    a == b || a.to_lowercase() == b.to_lowercase()
}

/// The one of `known` that `wanted` means: its exact spelling, or else the only one that differs in case alone.
pub fn find(known: impl IntoIterator<Item = String>, wanted: &str) -> Result<Option<String>> {
    let mut matching: Vec<_> = known.into_iter().filter(|name| same(name, wanted)).collect();
    match &matching[..] {
        all if all.iter().any(|name| name == wanted) => Ok(Some(wanted.to_string())),
        [first, second, ..] => invalid!("'{wanted}' could mean '{first}' or '{second}'; spell it as one of them"),
        _ => Ok(matching.pop()),
    }
}
