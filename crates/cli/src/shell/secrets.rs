//! Which input stays out of the history.

use crate::lexer::{Kind, Token, tokens};

/// A name that holds one of these, once its punctuation is gone, is that of a secret.
const MARKS: [&str; 11] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "accesskey",
    "accountkey",
    "apikey",
    "privatekey",
    "authorization",
];

/// Whether `input` gives a value to something that is named like a secret, or has a URL that carries one.
pub(super) fn holds_one(input: &str) -> bool {
    let tokens: Vec<_> = tokens(input).into_iter().filter(|token| token.kind != Kind::Space).collect();
    let is_given = |after: &[Token<'_>]| {
        // The mark may be in any part of a dotted key, or be the key of a map.
        let more_parts = after.chunks(2).take_while(|part| part.len() == 2 && part[0].is_one_of(". -")).count();
        match &after[2 * more_parts..] {
            [value, ..] if value.kind == Kind::String || value.is_one_of("= TO") => true,
            [comma, value, ..] => comma.text == "," && value.kind == Kind::String,
            _ => false,
        }
    };
    tokens.iter().enumerate().any(|(index, token)| {
        let is_assignment = |(name, _): (&str, &str)| is_marked(name) || name.ends_with("sig");
        (is_marked(token.text) && is_given(&tokens[index + 1..]))
            || token.text.split(['&', ';', ' ']).filter_map(|part| part.split_once('=')).any(is_assignment)
            || has_password(token.text)
    })
}

fn is_marked(name: &str) -> bool {
    let letters = name.to_lowercase().replace(['_', '-', '.'], "");
    MARKS.iter().any(|mark| letters.contains(mark))
}

/// As in `postgres://user:password@host`.
fn has_password(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        rest.split_once('@').and_then(|(user, _)| user.split_once(':')).is_some_and(|(name, _)| !name.contains('/'))
    })
}

#[cfg(test)]
mod tests {
    use super::holds_one;

    #[test]
    fn a_secret_is_known_by_its_name_or_its_place_in_a_url() {
        for input in [
            "SET s3.secret_access_key = abc;",
            "SET fs.s3a.secret.key TO 'abc';",
            "ALTER TABLE t SET TBLPROPERTIES ('rest.token' = 'abc');",
            "CREATE TABLE t OPTIONS (password 'abc');",
            "CALL p(options => map('s3.access-key-id', 'abc'));",
            "CALL p(credential => 'abc');",
            "SELECT * FROM delta.`s3://key:ab/c@bucket/t`;",
            "SELECT * FROM 'az://box/t?sv=1&sig=abc';",
            "SELECT 1; -- password=abc",
        ] {
            assert!(holds_one(input), "{input}");
        }
        for input in [
            "SELECT token, password FROM users WHERE name = 'a';",
            "SELECT count(token) FROM t;",
            "SELECT * FROM 'abfss://box@account.dfs.core.windows.net/t';",
            "CREATE TABLE t (id INT) USING hudi TBLPROPERTIES (primaryKey = 'id');",
        ] {
            assert!(!holds_one(input), "{input}");
        }
    }
}
