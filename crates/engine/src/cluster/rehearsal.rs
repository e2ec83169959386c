//! A cluster of this one process, for tests.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionConfig;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};

use super::{Cluster, PlanCodec};
use crate::{Result, Rows};

/// Sends every plan through the codec and back, and runs what comes out.
#[derive(Debug)]
pub struct Rehearsal {
    pub cores: usize,
}

#[async_trait]
impl Cluster for Rehearsal {
    async fn cores(&self) -> Result<usize> {
        Ok(self.cores)
    }

    async fn run(&self, plan: Arc<dyn ExecutionPlan>, codec: &PlanCodec, config: &SessionConfig) -> Result<Rows> {
        let bytes = physical_plan_to_bytes_with_extension_codec(plan, codec)?;
        let config = SessionConfig::from(config.options().as_ref().clone());
        let task = SessionStateBuilder::new_with_default_features().with_config(config).build().task_ctx();
        Ok(execute_stream(physical_plan_from_bytes_with_extension_codec(&bytes, &task, codec)?, task)?)
    }
}
