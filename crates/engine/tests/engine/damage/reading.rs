//! Takes a table through every parser of its format. The targets in `.fuzz/` share this file.

use anylake_storage::Location;
use anylake_table::{
    At, Delete, Environment, FileRequest, Format, Intent, Operation, Predicate, Result, Retention, Snapshot, UTC,
    deletion_vector,
};

/// Reads all but the data files, and gives the number of rows that the newest version's vectors and logs mention.
pub async fn read_metadata(environment: &Environment, format: &dyn Format, location: &Location) -> Result<u64> {
    let Some(table) = format.open(environment, location).await? else { return Ok(0) };
    let newest = table.snapshot(&At::Latest).await?;
    let changed = read_version(environment, format, newest.as_ref()).await?;
    for (version, _) in table.versions().await?.into_iter().take(2) {
        read_version(environment, format, table.snapshot(&At::Version(version)).await?.as_ref()).await?;
    }
    table.history(None).await?;
    // Neither writes anything yet, and a table that can be read may refuse both.
    drop(newest.begin(Intent::new(Operation::Update)).await);
    drop(table.plan_cleanup(&Retention { retain_last: Some(1), ..Retention::default() }).await);
    Ok(changed)
}

async fn read_version(environment: &Environment, format: &dyn Format, snapshot: &dyn Snapshot) -> Result<u64> {
    let columns = &snapshot.metadata().schema.fields;
    let predicate = Predicate::And(columns.iter().map(|column| Predicate::IsNotNull(column.id)).collect());
    let stats = snapshot.metadata().schema.walk().map(|field| field.id).collect();
    let mut changed = 0;
    for file in snapshot.collect_files(FileRequest { predicate, stats }).await? {
        for delete in &file.deletes {
            if let Delete::Vector(vector) = delete {
                changed += deletion_vector::load(&environment.storage, vector, &file.location).await?.len();
            }
        }
        if let Some(logs) = &file.logs {
            let hidden = logs.needs.iter().filter(|needed| !columns.contains(needed));
            let fields: Vec<_> = columns.iter().chain(hidden).cloned().collect();
            let logged = format.open_logs(environment, &file, logs, &fields, UTC).await?.finish()?;
            changed += logged.iter().map(|rows| rows.num_rows() as u64).sum::<u64>();
        }
    }
    Ok(changed)
}
