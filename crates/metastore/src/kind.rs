//! The types of catalog: the settings that each takes, and how it connects.

use std::sync::Arc;

use anylake_table::Result;
use itertools::Itertools;

use crate::records::Records;
use crate::service::{Connection, Context};
use crate::settings::Declaration;

const STORE_PREFIXES: [&str; 4] = ["s3.", "adls.", "gcs.", "client."];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Rest,
    Sql,
    Hive,
    Glue,
}

impl Kind {
    /// The declared type. Every key must be one that it takes.
    pub fn of(declaration: &Declaration) -> Result<Self> {
        let kind = match declaration.get("type").map(str::to_ascii_lowercase).as_deref() {
            Some("rest") => Self::Rest,
            Some("sql" | "jdbc") => Self::Sql,
            Some("hive") => Self::Hive,
            Some("glue") => Self::Glue,
            Some(other) => {
                return Err(declaration.unsupported(format!("there is no type '{other}'; use rest, sql, hive or glue")));
            }
            None => return Err(declaration.invalid("'type' is not set; use rest, sql, hive or glue")),
        };
        if let Some(key) = declaration.settings.keys().find(|key| !kind.takes(key)) {
            let advice = match STORE_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
                true => "the settings of an object store go in a section such as [stores.\"s3://bucket\"]".to_string(),
                false => format!("this type takes: {}", kind.keys().iter().join(", ")),
            };
            return Err(declaration.invalid(format!("there is no setting '{key}'; {advice}")));
        }
        Ok(kind)
    }

    fn takes(self, key: &str) -> bool {
        let matches = |known: &&str| known.strip_suffix('*').map_or(*known == key, |prefix| key.starts_with(prefix));
        key == "type" || self.keys().iter().any(matches)
    }

    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Rest => &[
                "uri",
                "warehouse",
                "prefix",
                "token",
                "credential",
                "scope",
                "audience",
                "resource",
                "oauth2-server-uri",
                "header.*",
                "rest.sigv4-enabled",
                "rest.signing-name",
                "rest.signing-region",
                "rest.access-key-id",
                "rest.secret-access-key",
                "rest.session-token",
            ],
            Self::Sql => &["uri", "warehouse", "catalog-name", "jdbc.user", "jdbc.password"],
            Self::Hive => &["uri", "warehouse"],
            Self::Glue => &[
                "warehouse",
                "glue.id",
                "glue.region",
                "glue.endpoint",
                "glue.profile-name",
                "glue.access-key-id",
                "glue.secret-access-key",
                "glue.session-token",
                "glue.skip-archive",
            ],
        }
    }

    pub fn nests(self) -> bool {
        matches!(self, Self::Rest | Self::Sql)
    }

    /// Whether the catalog keeps every name in lower case.
    pub fn folds_case(self) -> bool {
        matches!(self, Self::Hive | Self::Glue)
    }

    pub fn holds_only_iceberg(self) -> bool {
        matches!(self, Self::Rest | Self::Sql)
    }

    pub async fn connect(self, context: &Arc<Context>) -> Result<Connection> {
        let declaration = &context.declaration;
        declaration.check_variables()?;
        match self {
            #[cfg(feature = "rest")]
            Self::Rest => crate::rest::connect(context).await,
            Self::Sql => Ok(Records::connection(context, crate::sql::SqlCatalog::new(declaration)?)),
            #[cfg(feature = "hive")]
            Self::Hive => Ok(Records::connection(context, crate::hive::Hive::new(declaration)?)),
            #[cfg(feature = "glue")]
            Self::Glue => Ok(Records::connection(context, crate::glue::Glue::new(declaration).await?)),
            #[allow(unreachable_patterns)]
            _ => Err(not_built(declaration, &format!("{self:?}").to_lowercase())),
        }
    }
}

pub(crate) fn not_built(declaration: &Declaration, feature: &str) -> anylake_table::Error {
    declaration.unsupported(format!(
        "this build of anylake lacks the cargo feature '{feature}'; build it with --features {feature}"
    ))
}
