//! An executor's process.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anylake_engine::Result;
use anylake_engine::cluster::Worker;
use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::SessionConfig;
use tonic::transport::Endpoint;

use crate::address::Address;
use crate::codec::Codec;
use crate::faults::{sealed, unavailable};
use crate::status::{Status, http_client};
use crate::{MAX_MESSAGE_BYTES, stages};

const HEARTBEAT_SECONDS: u64 = 2;

/// Works for the scheduler until it is told to stop. It listens on the port of `bind` and on the next one, or with
/// port 0 on two free ones. `ready` is told the first, once the scheduler counts it.
pub async fn run_executor(scheduler: &str, bind: &str, worker: Worker, ready: impl FnOnce(SocketAddr)) -> Result<()> {
    let (scheduler, bind) = (Address::parse(scheduler)?, Address::parse(bind)?);
    Status::of(&scheduler, &http_client()?).await?;
    let next = Address { port: if bind.port == 0 { 0 } else { bind.port.saturating_add(1) }, ..bind.clone() };
    // Ballista takes ports by their numbers, so these only find out that they are free.
    let (shuffles, tasks) = tokio::try_join!(bind.listen(), next.listen()).map(|(one, other)| (one.1, other.1))?;
    let folder = tempfile::tempdir().map_err(|cause| unavailable(format!("no folder for shuffles: {cause}")))?;
    let url = scheduler.url();
    let Worker { codec, runtime, threads } = worker;
    let config = ExecutorProcessConfig {
        bind_host: if shuffles.is_ipv6() { format!("[{}]", shuffles.ip()) } else { shuffles.ip().to_string() },
        // Without one, the scheduler takes the address from which the executor calls.
        external_host: (!shuffles.ip().is_unspecified()).then_some(bind.host),
        port: shuffles.port(),
        grpc_port: tasks.port(),
        scheduler_host: scheduler.host,
        scheduler_port: scheduler.port,
        vcores: threads,
        work_dir: Some(folder.path().display().to_string()),
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        grpc_max_decoding_message_size: MAX_MESSAGE_BYTES,
        grpc_max_encoding_message_size: MAX_MESSAGE_BYTES,
        memory_pool_size: match runtime.memory_pool.memory_limit() {
            MemoryLimit::Finite(bytes) => Some(bytes as u64),
            _ => None,
        },
        // The scheduler signs its tasks with what it takes for its address. The one that reached it is known to work.
        override_create_grpc_client_endpoint: Some(Arc::new(move |_| Ok(Endpoint::from_shared(url.clone())?))),
        override_execution_engine: Some(Arc::new(Sealing(DefaultExecutionEngine::new()))),
        override_runtime_producer: Some(Arc::new(move |_| Ok(Arc::clone(&runtime)))),
        override_physical_codec: Some(Arc::new(Codec::new(codec))),
        ..ExecutorProcessConfig::default()
    };
    let health = config.health.clone();
    let announce = async {
        while !health.is_ready() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        ready(shuffles);
        std::future::pending().await
    };
    let ended = tokio::select! { ended = start_executor_process(Arc::new(config)) => ended, never = announce => never };
    ended.map_err(|cause| unavailable(format!("the executor failed: {cause}")))
}

/// Runs tasks as Ballista does, seals their errors, and withholds their metrics.
#[derive(Debug)]
struct Sealing<T>(T);

impl ExecutionEngine for Sealing<DefaultExecutionEngine> {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        work_dir: &str,
        config: &SessionConfig,
    ) -> DataFusionResult<Arc<dyn QueryStageExecutor>> {
        stages::check_task(&plan).map_err(sealed)?;
        Ok(Arc::new(Sealing(self.0.create_query_stage_exec(job, stage, task, partitions, plan, work_dir, config)?)))
    }
}

#[async_trait]
impl QueryStageExecutor for Sealing<Arc<dyn QueryStageExecutor>> {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<Vec<ShuffleWritePartition>> {
        self.0.execute_query_stage(task, context).await.map_err(sealed)
    }

    /// None. The tasks of a union differ in their metrics, and the scheduler would drop a task's rows over that.
    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        Vec::new()
    }
}

impl<T: fmt::Display> fmt::Display for Sealing<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
