//! Whether a job's result can be believed.
//!
//! When an executor is lost, Ballista may run a whole stage again and keep what that stage had handed on already, which
//! doubles rows. Such a job is spoilt, and its client submits it anew. A job that only ran single tasks again is sound,
//! though its result lists the lost runs too.

use std::collections::BTreeMap;
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::PartitionLocation;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_scheduler::state::execution_graph::ExecutionGraphBox;
use ballista_scheduler::state::execution_stage::ExecutionStage;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::scheduler::Scheduler;

/// Followed by a job's name. It is answered when there is a verdict. If the client hangs up first, the job is cancelled.
pub const PATH: &str = "/anylake/verdict";

const LONGEST_PAUSE: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    /// Where the rows are: one encoded [`PartitionLocation`] for each partition, in order.
    Done(Vec<Vec<u8>>),
    Failed,
    Spoilt,
}

impl Scheduler {
    pub async fn verdict(&self, job_name: &str) -> Result<Verdict> {
        let (mut id, mut pause) = (None, Duration::from_millis(2));
        loop {
            if id.is_none() {
                id = self.find(job_name).await?;
            }
            if let Some(id) = &id
                && let Some(verdict) = self.verdict_now(id).await?
            {
                return Ok(verdict);
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn verdict_now(&self, id: &JobId) -> Result<Option<Verdict>> {
        let jobs = self.cluster.job_state();
        let verdict = match jobs.get_job_status(id).await?.and_then(|job| job.status) {
            Some(Status::Successful(job)) => Verdict::Done(last_runs(job.partition_location)),
            Some(Status::Failed(_)) => Verdict::Failed,
            _ => {
                let running = self.server.state.task_manager.get_running_job_cache();
                let Some(job) = running.get(id) else { return Ok(None) };
                return Ok(is_spoilt(&*job.execution_graph.read().await).then_some(Verdict::Spoilt));
            }
        };
        Ok(Some(match jobs.get_execution_graph(id).await? {
            Some(graph) if is_spoilt(&graph) => Verdict::Spoilt,
            Some(_) => verdict,
            None => Verdict::Failed,
        }))
    }
}

fn is_spoilt(graph: &ExecutionGraphBox) -> bool {
    graph.stages().values().any(|stage| {
        0 < match stage {
            ExecutionStage::UnResolved(stage) => stage.stage_attempt_num,
            ExecutionStage::Resolved(stage) => stage.stage_attempt_num,
            ExecutionStage::Running(stage) => stage.stage_attempt_num,
            ExecutionStage::Successful(stage) => stage.stage_attempt_num,
            ExecutionStage::Failed(stage) => stage.stage_attempt_num,
        }
    })
}

/// `locations` are in the order in which their tasks ended.
fn last_runs(locations: Vec<PartitionLocation>) -> Vec<Vec<u8>> {
    let by_partition =
        |location: PartitionLocation| (location.partition_id.as_ref().map(|id| id.partition_id), location);
    locations.into_iter().map(by_partition).collect::<BTreeMap<_, _>>().values().map(Message::encode_to_vec).collect()
}
