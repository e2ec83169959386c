//! The catalog that `$ANYLAKE_CATALOG` chooses in place of the directory warehouse.

use anylake::SessionBuilder;

/// For `skipif`, on what holds only in the directory warehouse.
pub const LABEL: &str = "shared-catalog";

/// The statements with which a session moves into the catalog.
pub const ENTER: [&str; 2] = ["CREATE NAMESPACE IF NOT EXISTS shared.default", "USE shared"];

/// `sqlite`, or the URL of a PostgreSQL database or of a REST catalog.
pub fn chosen() -> Option<String> {
    std::env::var("ANYLAKE_CATALOG").ok()
}

/// Adds the chosen catalog, which is another one for each `warehouse`.
pub fn declare(builder: SessionBuilder, warehouse: &str) -> SessionBuilder {
    let Some(uri) = chosen() else { return builder };
    if uri.starts_with("http") {
        return builder.catalog("shared", [("type", "rest"), ("uri", &uri), ("warehouse", warehouse)]);
    }
    let uri = if uri == "sqlite" { format!("sqlite:///{warehouse}/.catalog.db") } else { uri };
    builder.catalog("shared", [("type", "sql"), ("uri", &uri), ("warehouse", warehouse), ("catalog-name", warehouse)])
}
