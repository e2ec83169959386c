//! What a user has said about one catalog, and the errors that point back at it.

use std::collections::BTreeMap;
use std::fmt::Display;

use anylake_storage::Secret;
use anylake_table::{Error, Result};
use percent_encoding::percent_decode_str;

/// The settings whose values are no secret. Any other value is struck from every message.
const PUBLIC: [&str; 17] = [
    "audience",
    "catalog-name",
    "glue.endpoint",
    "glue.id",
    "glue.profile-name",
    "glue.region",
    "glue.skip-archive",
    "jdbc.user",
    "oauth2-server-uri",
    "prefix",
    "resource",
    "rest.signing-name",
    "rest.signing-region",
    "rest.sigv4-enabled",
    "scope",
    "type",
    "warehouse",
];

/// Shorter text occurs by chance, and striking it would only show what it is.
const SHORTEST_STRUCK: usize = 4;

/// The value of a setting.
#[derive(Clone, Debug)]
pub enum Setting {
    Text(Secret),
    /// It names this environment variable, which is not set. That is an error only once the catalog is used.
    Unset(String),
}

/// A catalog's name and settings.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    pub settings: BTreeMap<String, Setting>,
}

impl Declaration {
    pub(crate) fn check_variables(&self) -> Result<()> {
        for (key, setting) in &self.settings {
            if let Setting::Unset(variable) = setting {
                return Err(
                    self.invalid(format!("'{key}' names the environment variable {variable}, which is not set"))
                );
            }
        }
        Ok(())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        match self.settings.get(key)? {
            Setting::Text(text) => Some(text.expose()),
            Setting::Unset(_) => None,
        }
    }

    pub(crate) fn require(&self, key: &str) -> Result<&str> {
        self.get(key).filter(|text| !text.is_empty()).ok_or_else(|| self.invalid(format!("'{key}' is not set")))
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>> {
        let parse = |text: &str| text.to_ascii_lowercase().parse();
        self.get(key).map(parse).transpose().map_err(|_| self.invalid(format!("'{key}' must be true or false")))
    }

    /// The settings that start with `prefix`, without it.
    pub(crate) fn below<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.settings.keys().filter_map(move |key| Some((key.strip_prefix(prefix)?, self.get(key)?)))
    }

    /// The settings are wrong.
    pub(crate) fn invalid(&self, problem: impl Display) -> Error {
        Error::Invalid(self.describe(problem))
    }

    /// The catalog cannot do something.
    pub(crate) fn unsupported(&self, problem: impl Display) -> Error {
        Error::Unsupported(self.describe(problem))
    }

    /// The catalog cannot be reached, or has refused.
    pub(crate) fn failure(&self, problem: impl Display) -> Error {
        Error::Catalog(self.describe(problem))
    }

    /// Names the catalog, and strikes its secrets from `problem`, since a server may quote what it was sent.
    pub(crate) fn describe(&self, problem: impl Display) -> String {
        let problem = self.secrets().iter().fold(problem.to_string(), |text, secret| strike(&text, secret));
        format!("catalog '{}': {problem}", self.name)
    }

    fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for (key, value) in self.below("").filter(|(key, _)| !PUBLIC.contains(key)) {
            if key == "uri" {
                let password = url::Url::parse(value).ok().and_then(|uri| uri.password().map(String::from));
                secrets.extend(password.map(|escaped| percent_decode_str(&escaped).decode_utf8_lossy().into_owned()));
            } else {
                // A credential is `id:secret`.
                secrets.extend([value, value.split_once(':').map_or("", |(_, secret)| secret)].map(String::from));
            }
        }
        secrets
    }
}

pub(crate) fn strike(text: &str, secret: &str) -> String {
    if secret.len() < SHORTEST_STRUCK { text.to_string() } else { text.replace(secret, "***") }
}
