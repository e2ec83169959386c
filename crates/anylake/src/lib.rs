//! A SQL engine for Iceberg, Delta Lake and Hudi tables, built on DataFusion.
