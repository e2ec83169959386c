//! Columns whose values are the names of folders, as in `year=2025/city=New%20York/`.

use std::collections::HashMap;

use anylake_storage::{FileInfo, Location};
use anylake_table::{Error, Field, Result, Type, UTC, Value, reshape};
use arrow::array::{ArrayRef, StringArray};
use percent_encoding::percent_decode_str;

use super::listing::Files;

/// The folder name that stands for null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// One partition column, with its text for each file in turn.
pub(super) struct FolderColumn {
    pub name: String,
    texts: Vec<Option<String>>,
}

/// The partition columns of some files. A file that is not below a folder for some column has null there.
pub(super) fn columns(Files { base, files }: &Files) -> Vec<FolderColumn> {
    let (mut columns, mut positions) = (Vec::<FolderColumn>::new(), HashMap::new());
    for (index, file) in files.iter().enumerate() {
        for (name, text) in assignments(base, file) {
            let position = *positions.entry(name.to_lowercase()).or_insert_with(|| {
                columns.push(FolderColumn { name, texts: vec![None; files.len()] });
                columns.len() - 1
            });
            columns[position].texts[index] = Some(text).filter(|text| text != NULL && !text.is_empty());
        }
    }
    columns
}

fn assignments(base: &Location, file: &FileInfo) -> Vec<(String, String)> {
    let unescape = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_string(), String::from);
    let folder = file.location.parent();
    let pairs = folder.relative_to(base).unwrap_or_default().split('/').filter_map(|name| name.split_once('='));
    pairs.filter(|(name, _)| !name.is_empty()).map(|(name, text)| (unescape(name), unescape(text))).collect()
}

impl FolderColumn {
    /// The column in the first of Spark's candidate types that holds every value, with those values.
    pub fn infer(&self) -> Result<(Field, Vec<Option<Value>>)> {
        let candidates = [Type::Int, Type::Long, Type::Double, Type::Date, Type::TIMESTAMP];
        let present = || self.texts.iter().flatten();
        let plausible = |ty: &Type| present().next().is_some() && present().all(|text| looks_like(text, ty));
        let ty = candidates.into_iter().find(|ty| plausible(ty) && self.values(ty).is_ok()).unwrap_or(Type::String);
        Ok((Field::new(&self.name, ty.clone()), self.values(&ty)?))
    }

    pub fn values(&self, ty: &Type) -> Result<Vec<Option<Value>>> {
        let texts: ArrayRef = std::sync::Arc::new(self.texts.iter().collect::<StringArray>());
        let array = reshape(&texts, &ty.to_arrow(UTC))
            .map_err(|error| Error::Invalid(format!("a folder for '{}' does not name a {ty}: {error}", self.name)))?;
        (0..array.len()).map(|row| Value::from_array(&array, row)).collect()
    }
}

/// Rules out what Arrow would accept with a loss: a word or a long id as a double, and a timestamp as a date.
fn looks_like(text: &str, ty: &Type) -> bool {
    match ty {
        Type::Double => text.len() <= 17 && text.chars().all(|c| c.is_ascii_digit() || "-.".contains(c)),
        Type::Date => text.len() == "2025-01-31".len(),
        _ => text.trim() == text,
    }
}
