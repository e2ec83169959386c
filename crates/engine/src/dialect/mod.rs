//! Spark's types, operators and functions, in ANSI mode.

use datafusion::execution::SessionStateBuilder;
use datafusion_spark::SessionStateBuilderSpark;

pub(crate) fn install(builder: SessionStateBuilder) -> SessionStateBuilder {
    builder.with_spark_features()
}
