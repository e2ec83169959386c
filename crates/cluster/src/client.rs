//! Submitting plans to a scheduler.

use std::sync::Arc;

use anylake_engine::cluster::{Cluster, PlanCodec};
use anylake_engine::{Result, Rows};
use async_trait::async_trait;
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::TryStreamExt;

use crate::address::Address;
use crate::codec::Codec;
use crate::faults::{unavailable, unseal};
use crate::scheduler::ATTEND_PATH;
use crate::status::{Status, http_client};
use crate::{MAX_MESSAGE_BYTES, stages};

/// A cluster, known by its scheduler. It connects anew for each statement.
#[derive(Debug)]
struct Client {
    scheduler: Address,
    http: reqwest::Client,
}

/// The cluster whose scheduler is at `HOST:PORT`. Nothing is sent yet.
pub fn connect(scheduler: &str) -> Result<Arc<dyn Cluster>> {
    Ok(Arc::new(Client { scheduler: Address::parse(scheduler)?, http: http_client()? }))
}

impl Client {
    /// Holds a request open for as long as it is polled. When that ends, however it does, the job is cancelled.
    async fn attend(&self, job_name: &str) -> std::convert::Infallible {
        // If the scheduler is gone, the job's own connection says so.
        let _ = self.http.get(format!("{}{ATTEND_PATH}/{job_name}", self.scheduler.url())).send().await;
        std::future::pending().await
    }
}

#[async_trait]
impl Cluster for Client {
    async fn cores(&self) -> Result<usize> {
        match Status::of(&self.scheduler, &self.http).await?.cores {
            0 => Err(unavailable(format!(
                "the scheduler at {0} has no executors; start one with anylake cluster executor --scheduler {0}",
                self.scheduler
            ))),
            cores => Ok(cores),
        }
    }

    async fn run(&self, plan: Arc<dyn ExecutionPlan>, codec: &PlanCodec, config: &SessionConfig) -> Result<Rows> {
        let (plan, name) = (stages::secure(plan)?, uuid::Uuid::new_v4().to_string());
        // The plan is final. Ballista would add partitions to it, and swap and broadcast joins on its own estimates.
        let config = SessionConfig::from(config.options().as_ref().clone())
            .with_target_partitions(1)
            .with_ballista_job_name(&name)
            .with_ballista_broadcast_join_threshold_bytes(0)
            .with_ballista_grpc_client_max_message_size(MAX_MESSAGE_BYTES as usize);
        let (url, options, codec) = (self.scheduler.url(), config.ballista_config(), Codec::new(codec.clone()));
        let job = execute_physical_plan::<PhysicalPlanNode>(url, &options, plan, &codec, name.clone(), config);
        let rows = tokio::select! {
            rows = job => rows.map_err(unseal)?,
            never = self.attend(&name) => match never {},
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(rows.schema(), rows.map_err(|error| unseal(error).into()))))
    }
}
