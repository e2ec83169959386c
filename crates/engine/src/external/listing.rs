//! The files that a path stands for: one file, everything in a folder, or what a glob matches.

use anylake_storage::{FileInfo, Location, Storage};
use anylake_table::{Error, Result};
use futures::TryStreamExt;
use glob::Pattern;

/// Patterns multiply with each `{a,b}`.
const MOST_ALTERNATIVES: usize = 10_000;

/// Some files, in order of path, and the folder below which `name=value` folders are partitions.
pub(super) struct Files {
    pub base: Location,
    pub files: Vec<FileInfo>,
}

/// Finds at least one file. A path that exists is taken literally, whatever characters it holds.
pub(super) async fn find(storage: &Storage, path: &Location) -> Result<Files> {
    if let Some(file) = storage.head(path).await? {
        return Ok(Files { base: path.parent(), files: vec![file] });
    }
    let mut found = Files { base: path.clone(), files: below(storage, path).await? };
    if found.files.is_empty() && is_glob(path.path()) {
        found = matching(storage, path).await?;
    }
    found.files.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    found.files.dedup();
    if found.files.is_empty() {
        return Err(Error::NotFound(format!("{path} does not exist, or holds no data file")));
    }
    Ok(found)
}

/// The data files in a folder, at any depth.
async fn below(storage: &Storage, folder: &Location) -> Result<Vec<FileInfo>> {
    let mut files: Vec<_> = storage.list_all(folder).try_collect().await?;
    files.retain(|file| {
        file.size > 0 && !file.location.relative_to(folder).unwrap_or_default().split('/').any(is_hidden)
    });
    Ok(files)
}

/// Hadoop's rule, which passes over `_SUCCESS`, `_temporary` and checksums.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

async fn matching(storage: &Storage, glob: &Location) -> Result<Files> {
    let mut base = glob.clone();
    while is_glob(base.path()) {
        base = base.parent();
    }
    let bad = |reason: &str| Error::Invalid(format!("{glob} is not a valid pattern: {reason}"));
    let mut files = Vec::new();
    for text in alternatives(glob.relative_to(&base).unwrap_or_default()).map_err(bad)? {
        let steps: Vec<_> =
            text.split('/').map(Pattern::new).collect::<Result<_, _>>().map_err(|error| bad(error.msg))?;
        files.extend(walk(storage, &base, &steps).await?);
    }
    Ok(Files { base, files })
}

/// Lists only the folders that can lead to a match. A folder that matches brings all its files.
async fn walk(storage: &Storage, base: &Location, steps: &[Pattern]) -> Result<Vec<FileInfo>> {
    let (mut files, mut pending) = (Vec::new(), vec![(base.clone(), steps)]);
    while let Some((folder, steps)) = pending.pop() {
        let Some((step, rest)) = steps.split_first() else {
            files.extend(below(storage, &folder).await?);
            continue;
        };
        let matches = |location: &Location| step.matches(location.name()) && !is_hidden(location.name());
        let listing = storage.list(&folder).await?;
        let any_depth = step.as_str() == "**";
        if any_depth {
            pending.push((folder, rest));
        } else if rest.is_empty() {
            files.extend(listing.files.into_iter().filter(|file| file.size > 0 && matches(&file.location)));
        }
        let next = if any_depth { steps } else { rest };
        pending.extend(listing.folders.into_iter().filter(matches).map(|folder| (folder, next)));
    }
    Ok(files)
}

/// Spells out `{a,b}`, innermost first.
fn alternatives(pattern: &str) -> Result<Vec<String>, &'static str> {
    let (mut done, mut pending) = (Vec::new(), vec![pattern.to_string()]);
    while let Some(text) = pending.pop() {
        match text.rsplit_once('{') {
            None => done.push(text),
            Some((before, rest)) => {
                let (choices, after) = rest.split_once('}').ok_or("a brace is not closed")?;
                pending.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
            }
        }
        if done.len() > MOST_ALTERNATIVES {
            return Err("it has too many alternatives");
        }
    }
    Ok(done)
}
