//! Scripts: reading one as it was saved, and cutting it into SQL and backslash commands.

use std::io::{self, Read};
use std::{fs, mem};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::arguments::Source;
use crate::failure::Failure;

#[derive(Debug, PartialEq, Eq)]
pub enum Step<'a> {
    /// Statements, below as many empty lines as keep their line numbers those of the script.
    Sql(String),
    /// A line that begins with a backslash, between statements.
    Command(&'a str),
}

pub fn steps(script: &str) -> Vec<Step<'_>> {
    let (mut steps, mut sql) = (Vec::new(), String::new());
    for (number, line) in script.split_inclusive('\n').enumerate() {
        if line.trim_start().starts_with('\\') && anylake::is_complete(&sql) {
            steps.push(Step::Sql(mem::replace(&mut sql, "\n".repeat(number + 1))));
            steps.push(Step::Command(line.trim()));
        } else {
            sql.push_str(line);
        }
    }
    steps.push(Step::Sql(sql));
    steps.retain(|step| !matches!(step, Step::Sql(sql) if anylake::statements(sql).next().is_none()));
    steps
}

/// The text of a script. A file's lines end with LF, inside strings too, whatever they ended with.
pub fn read(source: &Source) -> Result<String, Failure> {
    let (bytes, name) = match source {
        Source::Command(sql) => return Ok(sql.clone()),
        Source::File(path) => (fs::read(path), path.display().to_string()),
        Source::StandardInput => {
            let mut bytes = Vec::new();
            (io::stdin().read_to_end(&mut bytes).map(|_| bytes), "standard input".to_string())
        }
    };
    let bytes = bytes.map_err(|error| Failure::Usage(format!("cannot read {name}: {error}")))?;
    let (text, encoding, is_damaged) = encoding_of(&bytes).decode(&bytes);
    if is_damaged {
        return Err(Failure::Usage(format!("cannot read {name}: not all of it is {}", encoding.name())));
    }
    if ![UTF_8, UTF_16LE, UTF_16BE].contains(&encoding) {
        tracing::warn!("{name} is not UTF-8, and is read as {}", encoding.name());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// For text without a byte-order mark, which otherwise decides.
fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(bytes, true);
            detector.guess(None, Utf8Detection::Deny)
        }
    }
}
