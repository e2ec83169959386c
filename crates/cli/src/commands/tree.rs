//! `\tree`: the metadata table `storage`, drawn as folders.

use std::collections::BTreeMap;

use anylake::Session;
use indicatif::BinaryBytes;
use unicode_width::UnicodeWidthStr;

use crate::failure::Failure;
use crate::output::escape_controls;
use crate::query::{quote_string, texts};
use crate::style::{Ink, Style, counted};

/// Each status, its colour, and what it means.
const STATUSES: [(&str, Ink, &str); 4] = [
    ("live", Ink::Green, "read for this version"),
    ("kept", Ink::Dim, "for other versions, or as the format's own records"),
    ("orphan", Ink::Yellow, "in no version; VACUUM deletes them once they are old"),
    ("missing", Ink::Red, "needed, and gone; see CHECK TABLE"),
];

struct File {
    kind: String,
    status: String,
    size: u64,
    modified: i64,
}

#[derive(Default)]
struct Folder<'a> {
    folders: BTreeMap<&'a str, Folder<'a>>,
    files: Vec<(&'a str, &'a File)>,
}

pub async fn draw(session: &Session, table: &str, version: Option<&str>, style: Style) -> Result<String, Failure> {
    let detail = texts(session, &format!("SELECT location, format FROM (DESCRIBE DETAIL {table})")).await?;
    let at = version.map(|version| format!("VERSION AS OF {}", quote_string(version))).unwrap_or_default();
    let listing =
        format!("SELECT path, kind, status, size_in_bytes, unix_millis(modified_at) FROM {table}.storage {at}");
    let file = |[path, kind, status, size, modified]: [String; 5]| {
        let (size, modified) = (size.parse().unwrap_or(0), modified.parse().unwrap_or(0));
        (escape_controls(&path, &[]), File { kind, status, size, modified })
    };
    let mut files: Vec<_> = texts(session, &listing).await?.into_iter().map(file).collect();
    // In this order they show how the table grew.
    files.sort_by_key(|(path, file)| (file.modified, path.clone()));

    let (mut root, mut lines) = (Folder::default(), Vec::new());
    files.iter().for_each(|(path, file)| root.insert(path, file));
    root.draw("", &mut lines);

    let title = |[location, format]: &[String; 2]| {
        let version = version.map(|version| format!(" at version {version}")).unwrap_or_default();
        format!("{} ({format}{version})\n", style.paint(Ink::Bold, escape_controls(location, &[])))
    };
    let kind_width = files.iter().map(|(_, file)| file.kind.width()).max().unwrap_or(0);
    // Names are long and come last, so that a narrow window cuts nothing else.
    let line = |(name, file): &(String, Option<&File>)| match file {
        None => format!("{:7} {:kind_width$} {:10} {name}\n", "", "", ""),
        Some(File { kind, status, size, .. }) => {
            let ink = STATUSES.iter().find(|(known, ..)| known == status).map_or(Ink::Plain, |(_, ink, _)| *ink);
            let facts = format!("{status:7} {kind:kind_width$} {:>10}", BinaryBytes(*size).to_string());
            format!("{} {name}\n", style.paint(ink, facts))
        }
    };
    let total = |(status, ink, meaning): &(&str, Ink, &str)| {
        let sizes: Vec<_> =
            files.iter().filter(|(_, file)| file.status == *status).map(|(_, file)| file.size).collect();
        let (count, bytes) = (counted(sizes.len(), "file"), BinaryBytes(sizes.iter().sum()));
        (!sizes.is_empty())
            .then(|| format!("{} {count}, {bytes}: {meaning}\n", style.paint(*ink, format!("{status:7}"))))
    };
    let drawn = detail.iter().map(title).chain(lines.iter().map(line)).chain(["\n".to_string()]);
    Ok(drawn.chain(STATUSES.iter().filter_map(total)).collect())
}

impl<'a> Folder<'a> {
    fn insert(&mut self, path: &'a str, file: &'a File) {
        // A file outside the table's folder has its whole path.
        match path.split_once('/').filter(|_| !path.starts_with('/') && !path.contains("://")) {
            Some((folder, rest)) => self.folders.entry(folder).or_default().insert(rest, file),
            None => self.files.push((path, file)),
        }
    }

    fn draw(&self, indent: &str, lines: &mut Vec<(String, Option<&'a File>)>) {
        let count = self.folders.len() + self.files.len();
        let branch = |index: usize| if index + 1 == count { ["└─ ", "   "] } else { ["├─ ", "│  "] };
        for (index, (name, folder)) in self.folders.iter().enumerate() {
            let [own, below] = branch(index);
            lines.push((format!("{indent}{own}{name}/"), None));
            folder.draw(&format!("{indent}{below}"), lines);
        }
        for (index, (name, file)) in (self.folders.len()..).zip(&self.files) {
            lines.push((format!("{indent}{}{name}", branch(index)[0]), Some(*file)));
        }
    }
}
