//! The settings of a store, under the names that Iceberg gives them.

use std::collections::BTreeMap;

use crate::{Error, Location, Result, Secret};

/// Settings as a user or a catalog gives them. Any value may be a secret, so all are held as one.
pub type Options = BTreeMap<String, Secret>;

/// The kinds of store that anylake connects to by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cloud {
    S3,
    Azure,
    Gcs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    /// Says where the store is.
    Endpoint,
    /// Says who is asking. Those of two sources are never mixed.
    Identity,
    /// When the identity runs out, in milliseconds since 1970.
    Expiry,
    Other,
}

const KEYS: &[(&str, Role)] = &[
    ("s3.endpoint", Role::Endpoint),
    ("s3.region", Role::Other),
    ("s3.path-style-access", Role::Other),
    ("s3.access-key-id", Role::Identity),
    ("s3.secret-access-key", Role::Identity),
    ("s3.session-token", Role::Identity),
    ("s3.session-token-expires-at-ms", Role::Expiry),
    ("s3.profile-name", Role::Identity),
    ("s3.anonymous", Role::Identity),
    ("s3.sse.type", Role::Other),
    ("s3.sse.key", Role::Other),
    ("adls.endpoint", Role::Endpoint),
    ("adls.account-name", Role::Other),
    ("adls.account-key", Role::Identity),
    ("adls.connection-string", Role::Identity),
    ("adls.sas-token", Role::Identity),
    ("adls.sas-token-expires-at-ms", Role::Expiry),
    ("adls.token", Role::Identity),
    ("adls.anonymous", Role::Identity),
    ("gcs.service.host", Role::Endpoint),
    ("gcs.credentials-path", Role::Identity),
    ("gcs.oauth2.token", Role::Identity),
    ("gcs.oauth2.token-expires-at", Role::Expiry),
    ("gcs.no-auth", Role::Identity),
];

const FLAGS: [&str; 4] = ["s3.path-style-access", "s3.anonymous", "adls.anonymous", "gcs.no-auth"];

/// Java's names for what PyIceberg, and the list above, call otherwise.
const ALIASES: [(&str, &str); 3] = [
    ("client.region", "s3.region"),
    ("adls.auth.shared-key.account.name", "adls.account-name"),
    ("adls.auth.shared-key.account.key", "adls.account-key"),
];

impl Cloud {
    pub fn of(location: &Location) -> Option<Self> {
        match location.scheme() {
            "s3" => Some(Self::S3),
            "abfss" | "az" => Some(Self::Azure),
            "gs" => Some(Self::Gcs),
            _ => None,
        }
    }

    pub fn not_built(self, location: &Location) -> Error {
        let feature = match self {
            Self::S3 => "s3",
            Self::Azure => "azure",
            Self::Gcs => "gcs",
        };
        Error::Setup(format!(
            "cannot reach {location}: this build lacks that store; build it with --features {feature}"
        ))
    }

    fn keys(self) -> impl Iterator<Item = &'static str> {
        let prefix = match self {
            Self::S3 => "s3.",
            Self::Azure => "adls.",
            Self::Gcs => "gcs.",
        };
        KEYS.iter().map(|(key, _)| *key).filter(move |key| key.starts_with(prefix))
    }
}

/// The options that apply to one store, checked.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings(BTreeMap<&'static str, Secret>);

impl Settings {
    /// What the user wrote, in which an unknown key is a mistake.
    pub fn configured(prefix: &Location, options: Options) -> Result<Self> {
        let Some(cloud) = Cloud::of(prefix) else {
            return Err(bad(prefix, "only s3:, abfss:, az: and gs: locations take settings"));
        };
        if let Some(unknown) = options.keys().find(|key| known_key(prefix, key).is_none()) {
            let known = cloud.keys().collect::<Vec<_>>().join(", ");
            return Err(bad(prefix, &format!("'{unknown}' is not one of {known}")));
        }
        Self::vended(prefix, options)
    }

    /// What a catalog sent, which also holds settings for other stores and other clients.
    pub fn vended(prefix: &Location, options: Options) -> Result<Self> {
        let signs_remotely = options.get("s3.remote-signing-enabled").is_some_and(|value| value.expose() == "true");
        let known = options.into_iter().filter_map(|(key, value)| Some((known_key(prefix, &key)?, value)));
        let mut settings = Self(known.filter(|(_, value)| !value.expose().is_empty()).collect());
        if signs_remotely && Cloud::of(prefix) == Some(Cloud::S3) && !settings.has(Role::Identity) {
            return Err(bad(prefix, "remote signing is not supported; have the catalog vend credentials"));
        }
        settings.check().map_err(|reason| bad(prefix, &reason))?;
        settings.0.retain(|key, value| role(key) != Role::Identity || !FLAGS.contains(key) || value.expose() == "true");
        Ok(settings)
    }

    fn check(&self) -> Result<(), String> {
        for (key, value) in self.0.iter().map(|(key, value)| (key, value.expose())) {
            match role(key) {
                _ if FLAGS.contains(key) && !matches!(value, "true" | "false") => {
                    return Err(format!("{key} must be true or false"));
                }
                Role::Expiry if value.parse::<i64>().is_err() => {
                    return Err(format!("{key} must be a number of milliseconds"));
                }
                Role::Endpoint => drop(parse_endpoint(key, value)?),
                _ if value.contains(char::is_control) => return Err(format!("{key} holds a line break")),
                _ => {}
            }
        }
        if self.get("s3.access-key-id").is_some() != self.get("s3.secret-access-key").is_some() {
            return Err("s3.access-key-id and s3.secret-access-key must be given together".to_string());
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        debug_assert!(KEYS.iter().any(|(known, _)| *known == key), "{key} is not a setting");
        self.0.get(key).map(Secret::expose)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn endpoint(&self) -> Option<&str> {
        self.with_role(Role::Endpoint).next()
    }

    pub fn expiry(&self) -> Option<i64> {
        self.with_role(Role::Expiry).next()?.parse().ok()
    }

    /// Whether `other` is the same, but for newer credentials of the same kind.
    pub fn is_renewed_by(&self, other: &Self) -> bool {
        let may_differ = |key: &str| matches!(role(key), Role::Identity | Role::Expiry);
        self.0.keys().eq(other.0.keys()) && self.0.iter().all(|(key, value)| may_differ(key) || other.0[key] == *value)
    }

    /// The user's settings with a catalog's. The catalog says who is asking. The user has the last word on the
    /// rest, because a catalog often knows the store by an address that only it can reach.
    pub fn with_vended(&self, vended: &Self) -> Self {
        let is_kept = |key: &str| !vended.has(Role::Identity) || !matches!(role(key), Role::Identity | Role::Expiry);
        let kept = self.0.clone().into_iter().filter(|(key, _)| is_kept(key));
        Self(vended.0.clone().into_iter().chain(kept).collect())
    }

    fn has(&self, role: Role) -> bool {
        self.with_role(role).next().is_some()
    }

    fn with_role(&self, wanted: Role) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| role(key) == wanted).map(|(_, value)| value.expose())
    }
}

fn role(key: &str) -> Role {
    KEYS.iter().find(|(known, _)| *known == key).map_or(Role::Other, |(_, role)| *role)
}

/// The setting that `key` is for this store. Azure's keys may end in the account, or the host, that they are for.
fn known_key(prefix: &Location, key: &str) -> Option<&'static str> {
    let key = ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name);
    let account = prefix.store().split_once('@').and_then(|(_, host)| host.split('.').next());
    let is_for_account = |known: &str| {
        let host = key.strip_prefix(known).and_then(|rest| rest.strip_prefix('.'));
        known.starts_with("adls.") && account.is_some() && host.and_then(|host| host.split('.').next()) == account
    };
    Cloud::of(prefix)?.keys().find(|known| key == *known || is_for_account(known))
}

/// Reads the URL that the setting or variable `name` holds. The error leaves it out, for it may hold a password.
pub(crate) fn parse_endpoint(name: &str, text: &str) -> Result<url::Url, String> {
    let is_plain = |url: &url::Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    url.ok_or_else(|| format!("{name} must be a URL such as https://host:port, without a password or a query"))
}

fn bad(prefix: &Location, reason: &str) -> Error {
    Error::Setup(format!("the settings for {prefix} cannot be used: {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(pairs: &[(&str, &str)]) -> Options {
        pairs.iter().map(|(key, value)| (key.to_string(), Secret::from(*value))).collect()
    }

    fn vended(prefix: &str, pairs: &[(&str, &str)]) -> Settings {
        Settings::vended(&Location::parse(prefix).unwrap(), options(pairs)).unwrap()
    }

    #[test]
    fn mistakes_are_named_and_values_are_not() {
        for (key, expected) in [
            ("s3.secret", "'s3.secret' is not one of s3.endpoint"),
            ("adls.token", "'adls.token' is not one of"),
            ("s3.anonymous", "true or false"),
            ("s3.endpoint", "must be a URL"),
            ("s3.secret-access-key", "given together"),
        ] {
            let given = options(&[(key, "http://user:hunter2@host")]);
            let error = Settings::configured(&Location::parse("s3://b").unwrap(), given).unwrap_err().to_string();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_token_is_taken_only_for_its_own_account() {
        let tokens = [("adls.sas-token.a.dfs.core.windows.net", "for a"), ("adls.sas-token.ab", "for ab")];
        assert_eq!(vended("abfs://c@a.dfs.core.windows.net/t", &tokens).get("adls.sas-token"), Some("for a"));
        assert_eq!(vended("wasbs://c@ab.blob.core.windows.net", &tokens).get("adls.sas-token"), Some("for ab"));
        assert!(vended("abfss://c@b.dfs.core.windows.net", &tokens).is_empty());
    }

    #[test]
    fn a_catalog_says_who_and_the_user_says_where() {
        let keys = |id| [("s3.access-key-id", id), ("s3.secret-access-key", "s")];
        let user = [("s3.endpoint", "http://outside"), ("s3.session-token", "t")];
        let catalog = [("s3.endpoint", "http://inside"), ("client.region", "r")];
        let user = vended("s3://b", &[keys("user"), user].concat());
        let both = user.with_vended(&vended("s3://b", &[keys("catalog"), catalog].concat()));
        let found = ["s3.endpoint", "s3.region", "s3.access-key-id", "s3.session-token"].map(|key| both.get(key));
        assert_eq!(found, [Some("http://outside"), Some("r"), Some("catalog"), None]);
        assert!(!format!("{both:?}").contains("catalog"));
    }
}
