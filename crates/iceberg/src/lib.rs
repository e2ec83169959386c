//! Internal to anylake: the Apache Iceberg table format.
