//! The files that make one version: a checkpoint and what follows it.

use anylake_storage::FileInfo;
use anylake_table::{Error, Result, Version, missing_version};

use super::{Checkpoint, Listing, Log};

#[derive(Debug)]
pub struct Segment {
    pub version: Version,
    /// Empty if the log is replayed from its start.
    pub checkpoint: Checkpoint,
    /// Commits with their versions, and compactions, oldest first.
    pub commits: Vec<(Option<Version>, FileInfo)>,
    /// The version's commit or, if that is gone, the file that stands for it.
    pub newest: FileInfo,
}

impl Log {
    /// The segment of `version`, or of the newest one.
    pub async fn segment(&self, version: Option<Version>) -> Result<Segment> {
        let listing = self.list_for(version).await?;
        let Some(newest) = listing.newest() else {
            return Err(Error::NotFound(format!("there is no Delta table at {}: it has no commits", self.root)));
        };
        let wanted = version.unwrap_or(newest);
        let mut found = listing.segment(wanted);
        // A long listing is not of one moment: it can miss a commit that landed meanwhile, and have the next one.
        if found.is_err() && wanted == newest {
            found = self.list_for(Some(wanted)).await?.segment(wanted);
        }
        match found {
            Ok(segment) => Ok(segment),
            Err(gap) if wanted == newest => {
                let reason = format!("version {gap} is missing from it, and no later checkpoint takes its place");
                Err(Error::corrupt(&self.folder(), reason))
            }
            Err(_) => Err(missing_version(&self.root, "version", wanted, self.list().await?.readable())),
        }
    }
}

impl Listing {
    /// The segment of `version`, or the first version that it lacks.
    fn segment(&self, version: Version) -> Result<Segment, Version> {
        let (mut next, checkpoint) =
            self.checkpoint_for(version).map_or((0, Vec::new()), |(at, files)| (at.0 + 1, files.clone()));
        let mut commits = Vec::new();
        while next <= version.0 {
            let compaction = self.compactions.range((next, next)..=(next, version.0)).next_back();
            // Commits say which version added a file, and not every tool that compacts them does it right.
            let is_needed = |last: i64| self.commits.range(next..=last).count() as i64 <= last - next;
            if let Some(((_, last), file)) = compaction.filter(|((_, last), _)| is_needed(*last)) {
                commits.push((None, file.clone()));
                next = last + 1;
            } else {
                commits.push((Some(Version(next)), self.commits.get(&next).ok_or(Version(next))?.clone()));
                next += 1;
            }
        }
        let newest = self.commits.get(&version.0).or(commits.last().map(|(_, file)| file)).or(checkpoint.first());
        Ok(Segment { version, newest: newest.ok_or(version)?.clone(), checkpoint, commits })
    }
}

#[cfg(test)]
mod tests {
    use anylake_storage::Location;

    use super::*;

    /// Names are given without the zeros that pad their first number.
    fn listing(names: &[&str]) -> Listing {
        let file = |name: &&str| {
            let (version, rest) = name.split_once('.').unwrap();
            FileInfo {
                location: Location::parse(&format!("/log/{version:0>20}.{rest}")).unwrap(),
                size: 1,
                modified: 0,
                tag: None,
            }
        };
        Listing::new(names.iter().map(file).collect())
    }

    fn files(segment: &Segment) -> Vec<&str> {
        let files = segment.checkpoint.iter().chain(segment.commits.iter().map(|(_, file)| file));
        files.map(|file| &file.location.name()[19..]).collect()
    }

    #[test]
    fn a_checkpoint_that_lacks_a_part_is_ignored() {
        let log = listing(&["1.checkpoint.parquet", "2.json", "2.checkpoint.0000000001.0000000002.parquet", "3.json"]);
        assert_eq!(files(&log.segment(Version(3)).unwrap()), ["1.checkpoint.parquet", "2.json", "3.json"]);
    }

    #[test]
    fn a_compaction_serves_only_versions_that_include_all_of_it() {
        let compaction = "1.00000000000000000003.compacted.json";
        let log = listing(&["0.json", "1.json", "2.json", compaction, "4.json"]);
        assert_eq!(files(&log.segment(Version(2)).unwrap()), ["0.json", "1.json", "2.json"]);
        assert_eq!(files(&log.segment(Version(4)).unwrap()), ["0.json", compaction, "4.json"]);
        assert_eq!(log.readable(), [0, 1, 2, 3, 4].map(Version));
    }

    #[test]
    fn versions_after_a_gap_need_a_checkpoint() {
        let log = listing(&["0.json", "2.json", "3.json", "3.checkpoint.parquet", "4.json"]);
        assert_eq!(log.segment(Version(2)).unwrap_err(), Version(1));
        assert_eq!(log.segment(Version(-1)).unwrap_err(), Version(-1));
        assert_eq!(log.readable(), [0, 3, 4].map(Version));
    }
}
