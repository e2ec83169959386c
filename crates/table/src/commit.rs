//! The one commit loop: try, and after a lost race check what landed and try again.

use std::time::Duration;

use crate::{
    Change, DataFile, Environment, Error, FileRequest, Outcome, Predicate, Result, Snapshot, Transaction, Version,
};

/// Every lost race is another writer's commit, so reaching this means that many commits landed meanwhile.
const MAX_ATTEMPTS: u32 = 1000;

/// Commits `change`, which was worked out on `base`; a new table has no base.
///
/// The result is as if the statement had run at the moment of its commit. After [`Error::UnknownOutcome`] nothing may
/// be deleted; after any other error the change did not land.
pub async fn commit(
    environment: &Environment,
    transaction: &mut dyn Transaction,
    base: Option<&dyn Snapshot>,
    change: &Change,
) -> Result<Option<Version>> {
    for attempt in 0..MAX_ATTEMPTS {
        match (transaction.try_commit(change).await?, base) {
            (Outcome::Committed(version), _) => return Ok(version),
            (Outcome::Unknown(cause), _) => return Err(Error::UnknownOutcome(cause)),
            (Outcome::Behind(_), None) => return Err(Error::AlreadyExists("the table was created meanwhile".into())),
            (Outcome::Behind(head), Some(base)) => check_still_valid(change, base, head.as_ref()).await?,
        }
        // Waiting now only makes `head` older, so do it just often enough to break a tie.
        if attempt % 4 == 3 {
            back_off(environment, attempt / 4).await;
        }
    }
    Err(Error::Conflict(format!("{MAX_ATTEMPTS} other commits came first")))
}

/// Waits a random while that grows with `attempt`, up to a second.
pub async fn back_off(environment: &Environment, attempt: u32) {
    let longest = (10 << attempt.min(7)).min(1000);
    tokio::time::sleep(Duration::from_millis(environment.random() % longest)).await;
}

/// Checks that the statement would have made the same change had it started from `head`.
///
/// Comparing the two snapshots, and not the commits between them, needs nothing from a format but its files.
async fn check_still_valid(change: &Change, base: &dyn Snapshot, head: &dyn Snapshot) -> Result<()> {
    if !base.metadata().has_same_definition(head.metadata()) {
        return Err(Error::Conflict("it changed the table's schema, partitioning or properties".into()));
    }
    if change.is_blind_append() {
        return Ok(());
    }
    let request = FileRequest { predicate: change.read.clone().unwrap_or(Predicate::True), stats: Vec::new() };
    let now = head.collect_files(request.clone()).await?;
    let Some(_) = change.read else { return check_unchanged(change.touched(), &now) };
    let before = base.collect_files(request).await?;
    check_unchanged(before.iter().chain(change.touched()), &now)?;
    if now.len() > before.len() {
        return Err(Error::Conflict("it added rows that this statement should have seen".into()));
    }
    Ok(())
}

fn check_unchanged<'a>(relied_on: impl Iterator<Item = &'a DataFile>, now: &[DataFile]) -> Result<()> {
    match DataFile::missing_from(now, relied_on).first() {
        Some(file) => Err(Error::Conflict(format!("it changed or removed {}", file.location))),
        None => Ok(()),
    }
}
