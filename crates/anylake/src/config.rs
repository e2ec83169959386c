//! `anylake.toml`: finding it, and reading the catalogs and stores that it declares.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use anylake_metastore::{Declaration, Setting};
use anylake_storage::{Location, Secret, Storage};
use anylake_table::{Error, Result, invalid};
use toml::{Table, Value};

const FILE_NAME: &str = "anylake.toml";
const VERSION: i64 = 1;

/// What a file or a builder declares. A later declaration of a name replaces an earlier one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Config {
    pub catalogs: Vec<Declaration>,
    /// Each is named by the URL of what it applies to.
    pub stores: Vec<Declaration>,
}

/// The file in the working directory, else the one in the user's configuration folder, if there is either.
pub(crate) fn find() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let users = folder("XDG_CONFIG_HOME").or(folder("APPDATA")).or_else(|| Some(env::home_dir()?.join(".config")));
    let candidates = [Some(PathBuf::from(FILE_NAME)), users.map(|folder| folder.join("anylake").join(FILE_NAME))];
    candidates.into_iter().flatten().find(|file| file.exists())
}

impl Config {
    pub fn read(file: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(file).map_err(|error| Error::Invalid(error.to_string()));
        let config = text.and_then(|text| Self::parse(&text, &|name| env::var(name).ok()));
        config.map_err(|error| Error::Invalid(format!("cannot use {}: {error}", file.display())))
    }

    /// No error quotes a value, which may be a secret.
    fn parse(text: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let mut top: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
            let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
            Error::Invalid(format!("line {line} is not TOML: {}", error.message()))
        })?;
        match top.remove("version") {
            Some(Value::Integer(VERSION)) => {}
            Some(Value::Integer(other)) => invalid!("it has version {other}, and this anylake reads version {VERSION}"),
            _ => invalid!("it must start with: version = {VERSION}"),
        }
        let mut section = |name| declarations(name, top.remove(name), variable);
        let config = Self { catalogs: section("catalogs")?, stores: section("stores")? };
        if let Some(key) = top.keys().next() {
            invalid!("there is no setting '{key}'; the file takes version, [catalogs.NAME] and [stores.\"URL\"]");
        }
        for (index, catalog) in config.catalogs.iter().enumerate() {
            if config.catalogs[..index].iter().any(|other| other.name.to_lowercase() == catalog.name.to_lowercase()) {
                invalid!("it has two catalogs named '{}', since names match without their case", catalog.name);
            }
        }
        Ok(config)
    }
}

/// Settings that a program gives, which are taken as they are.
pub(crate) fn declare(
    name: String,
    settings: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> Declaration {
    Declaration {
        name,
        settings: settings
            .into_iter()
            .map(|(key, value)| (key.into(), Setting::Text(Secret::from(value.into()))))
            .collect(),
    }
}

/// `storage`, with the settings of one more store.
pub(crate) fn add_store(storage: Storage, Declaration { name, settings }: Declaration) -> Result<Storage> {
    let prefix = Location::parse(&name)?;
    let option = |(key, setting)| match setting {
        Setting::Text(text) => Ok((key, text)),
        Setting::Unset(variable) => Err(Error::Invalid(format!(
            "'{key}' of {prefix} names the environment variable {variable}, which is not set"
        ))),
    };
    Ok(storage.with_options(&prefix, settings.into_iter().map(option).collect::<Result<_>>()?)?)
}

fn declarations(
    section: &str,
    content: Option<Value>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Declaration>> {
    let misplaced = |name: &str| Error::Invalid(format!("'{name}' must be in a section such as [{section}.NAME]"));
    let Value::Table(entries) = content.unwrap_or(Value::Table(Table::new())) else { return Err(misplaced(section)) };
    let declaration = |(name, content): (String, Value)| {
        let Value::Table(table) = content else { return Err(misplaced(&name)) };
        let mut settings = BTreeMap::new();
        flatten("", table, variable, &mut settings)
            .map_err(|error| Error::Invalid(format!("in {section}.{name}, {error}")))?;
        Ok(Declaration { name, settings })
    };
    entries.into_iter().map(declaration).collect()
}

/// To TOML, `glue.region = ..` is a table inside a table. Here it is one key, with quotes or without.
fn flatten(
    prefix: &str,
    table: Table,
    variable: &dyn Fn(&str) -> Option<String>,
    settings: &mut BTreeMap<String, Setting>,
) -> Result<()> {
    for (key, value) in table {
        let key = format!("{prefix}{key}");
        let setting = match value {
            Value::Table(inner) => {
                flatten(&format!("{key}."), inner, variable, settings)?;
                continue;
            }
            Value::String(text) => match expand(&text, variable) {
                Some(setting) => setting,
                None => invalid!("'{key}' has a ${{ that starts no ${{VARIABLE}}; write $${{ to mean it literally"),
            },
            Value::Integer(number) => Setting::Text(number.to_string().into()),
            Value::Boolean(flag) => Setting::Text(flag.to_string().into()),
            _ => invalid!("'{key}' must be a string, a whole number, true or false"),
        };
        if settings.insert(key.clone(), setting).is_some() {
            invalid!("'{key}' is set twice");
        }
    }
    Ok(())
}

/// Replaces each `${NAME}` with that variable, and each `$${` with `${`.
fn expand(mut text: &str, variable: &dyn Fn(&str) -> Option<String>) -> Option<Setting> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        text = after;
        if before.ends_with('$') {
            expanded.push('{');
            continue;
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (name, rest) = after.split_once('}').filter(|(name, _)| is_name(name))?;
        let Some(value) = variable(name) else { return Some(Setting::Unset(name.to_string())) };
        expanded.push_str(&value);
        text = rest;
    }
    Some(Setting::Text((expanded + text).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(text, &|name| (name == "SET").then(|| "${value}".to_string()))
    }

    #[test]
    fn keys_are_flattened_and_variables_expanded_once() {
        let config =
            parse("version = 1\n[catalogs.c]\na.b = true\n'a.c' = 7\nd = 'x${SET}$$${y}$'\ne = '${UNSET}'").unwrap();
        let show = |(key, setting): (&String, &Setting)| match setting {
            Setting::Text(text) => format!("{key}={}", text.expose()),
            Setting::Unset(name) => format!("{key} needs {name}"),
        };
        let shown: Vec<_> = config.catalogs[0].settings.iter().map(show).collect();
        assert_eq!(shown, ["a.b=true", "a.c=7", "d=x${value}$${y}$", "e needs UNSET"]);
    }

    #[test]
    fn mistakes_are_named_and_values_are_not() {
        for (text, expected) in [
            ("", "must start with: version = 1"),
            ("version = 2\nnovelty = 1", "it has version 2"),
            ("version = 1\n[catalog.c]", "no setting 'catalog'"),
            ("version = 1\n[catalogs]\ntoken = 'hunter2'", "'token' must be in a section"),
            ("version = 1\n[catalogs.c]\ntoken = hunter2", "line 3 is not TOML"),
            ("version = 1\n[catalogs.c]\ntoken = ['hunter2']", "'token' must be a string"),
            ("version = 1\n[catalogs.c]\ntoken = '${hunter2'", "'token' has a ${"),
            ("version = 1\n[catalogs.c]\na.b = 1\n'a.b' = 2", "'a.b' is set twice"),
            ("version = 1\n[catalogs.c]\n[catalogs.C]", "two catalogs named"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{text}: {message}");
        }
    }
}
