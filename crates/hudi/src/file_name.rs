//! The names of base files and logs, which are all that a listing says about them.

use crate::timeline::Instant;

/// The file that makes a folder a partition.
pub(crate) const PARTITION_METADATA: &str = ".hoodie_partition_metadata";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileKind {
    Base,
    Log {
        version: u32,
    },
    /// Before and after images for change data capture. It holds none of the table's rows.
    Changes,
}

/// A data file's name. Those of one group sort in the order in which their logs apply.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileName {
    pub file_id: String,
    /// The write that made it. In table version 6 a log has its base file's instant instead.
    pub instant: Instant,
    pub kind: FileKind,
    /// Tells apart the attempts of one write.
    pub token: String,
}

impl FileName {
    /// Reads `<id>_<token>_<instant>.parquet` or `.<id>_<instant>.log.<version>_<token>`.
    pub fn parse(name: &str) -> Option<Self> {
        let Some(log) = name.strip_prefix('.') else {
            let (file_id, rest) = name.strip_suffix(".parquet")?.split_once('_')?;
            let (token, instant) = rest.split_once('_')?;
            return Self::new(file_id, instant, FileKind::Base, token);
        };
        let (stem, rest) = log.split_once(".log.")?;
        let (file_id, instant) = stem.rsplit_once('_')?;
        let (version, token) = rest.split_once('_').unwrap_or((rest, ""));
        match token.strip_suffix(".cdc") {
            Some(token) => Self::new(file_id, instant, FileKind::Changes, token),
            None => Self::new(file_id, instant, FileKind::Log { version: version.parse().ok()? }, token),
        }
    }

    fn new(file_id: &str, instant: &str, kind: FileKind, token: &str) -> Option<Self> {
        let is_token = token.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        let instant = Instant::parse(instant).filter(|_| is_token)?;
        Some(Self { file_id: file_id.to_string(), instant, kind, token: token.to_string() })
    }

    pub fn log_version(&self) -> Option<u32> {
        if let FileKind::Log { version } = self.kind { Some(version) } else { None }
    }
}

/// The name of a base file or a log.
impl std::fmt::Display for FileName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { file_id, instant, token, .. } = self;
        match self.log_version() {
            None => write!(f, "{file_id}_{token}_{instant}.parquet"),
            Some(version) => write!(f, ".{file_id}_{instant}.log.{version}_{token}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn checksums_and_strangers_are_not_data() {
        let checksums = [".a-0_0-1-2_20250101000000000.parquet.crc", "..a-0_20250101000000000.log.1_0-1-2.crc"];
        for name in checksums.into_iter().chain(["part-0.parquet", "a_b_c.parquet", PARTITION_METADATA]) {
            assert_eq!(FileName::parse(name), None, "{name}");
        }
        assert_eq!(FileName::parse(".a-0_20250101000000000.log.1_0-1-2.cdc").unwrap().kind, FileKind::Changes);
    }

    #[test]
    fn log_versions_sort_as_numbers() {
        let log = |version| FileName::parse(&format!(".a-0_20250101000000000.log.{version}_0-1-2")).unwrap();
        assert!(log(9) < log(10));
    }

    proptest! {
        #[test]
        fn prints_what_it_reads(
            name in r"[a-f0-9-]{3,38}_[0-9]-[0-9]-[0-9]_[0-9]{17}\.parquet|\.[a-f0-9-]{3,38}_[0-9]{14}\.log\.[1-9]_1-0-1"
        ) {
            prop_assert_eq!(FileName::parse(&name).unwrap().to_string(), name);
        }
    }
}
