//! Scans as bytes, so that a plan can run in another process.
//!
//! DataFusion's own encoding of a `FileScanConfig` drops the extensions of its files, and with them every delete.

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, not_impl_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileSource;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::PhysicalExprNode;
use itertools::Itertools;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::ScanContext;
use super::source::{ScanFile, ScanSpec, TableSource};

const VERSION: u32 = 1;

/// Encodes and decodes the scans of a physical plan. The decoding side reads with its own storage.
#[derive(Debug)]
pub struct ScanCodec(pub ScanContext);

#[derive(Serialize, Deserialize)]
struct EncodedScan {
    version: u32,
    spec: Arc<ScanSpec>,
    groups: Vec<Vec<EncodedPart>>,
    projection: Vec<(String, Vec<u8>)>,
    predicate: Option<Vec<u8>>,
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct EncodedPart {
    file: ScanFile,
    bytes: Option<(i64, i64)>,
}

impl PhysicalExtensionCodec for ScanCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some((config, source)) =
            node.downcast_ref().and_then(DataSourceExec::downcast_to_file_source::<TableSource>)
        else {
            return not_impl_err!("the plan node {} cannot be sent to another process", node.name());
        };
        let encode = |expr: &Arc<dyn PhysicalExpr>| {
            converter.physical_expr_to_proto(expr, self).map(|node| node.encode_to_vec())
        };
        let encode_part = |part: &PartitionedFile| -> Result<EncodedPart> {
            Ok(EncodedPart {
                file: ScanFile::of(part)?,
                bytes: part.range.as_ref().map(|range| (range.start, range.end)),
            })
        };
        let outputs =
            source.projection.iter().map(|output| encode(&output.expr).map(|expr| (output.alias.clone(), expr)));
        let scan = EncodedScan {
            version: VERSION,
            spec: Arc::clone(&source.spec),
            groups: config
                .file_groups
                .iter()
                .map(|group| group.iter().map(encode_part).collect())
                .collect::<Result<_>>()?,
            projection: outputs.try_collect()?,
            predicate: source.predicate.as_ref().map(encode).transpose()?,
            limit: config.limit,
        };
        serde_json::to_writer(bytes, &scan).map_err(unusable)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        _inputs: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let scan: EncodedScan = serde_json::from_slice(bytes).map_err(unusable)?;
        if scan.version != VERSION {
            return not_impl_err!("the plan is of version {}, and this process reads {VERSION}", scan.version);
        }
        let mut source = TableSource::new(self.0.clone(), scan.spec, task);
        let (schema, context) =
            (Arc::clone(source.table_schema().table_schema()), PhysicalPlanDecodeContext::new(task, self));
        let decode = |bytes: &[u8]| {
            converter.proto_to_physical_expr(&PhysicalExprNode::decode(bytes).map_err(unusable)?, &schema, &context)
        };
        let outputs =
            scan.projection.into_iter().map(|(alias, expr)| decode(&expr).map(|expr| ProjectionExpr { expr, alias }));
        source.projection = ProjectionExprs::new(outputs.collect::<Result<Vec<_>>>()?);
        source.predicate = scan.predicate.as_deref().map(decode).transpose()?;

        let decode_part = |EncodedPart { file, bytes }| match bytes {
            Some((start, end)) => file.into_part().with_range(start, end),
            None => file.into_part(),
        };
        let groups = scan.groups.into_iter().map(|parts| parts.into_iter().map(decode_part).collect()).collect();
        Ok(DataSourceExec::from_data_source(source.into_config(groups).with_limit(scan.limit).build()))
    }
}

fn unusable(cause: impl std::fmt::Display) -> DataFusionError {
    exec_datafusion_err!("a scan cannot be carried to another process: {cause}")
}
