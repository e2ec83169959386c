//! PostgreSQL, on one connection that is made again when it breaks.

use std::error::Error as _;
use std::sync::Arc;

use anylake_table::Result;
use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Database, Failure, FailureKind, Row};
use crate::service::{CONNECT_TIMEOUT, FIRST_TIMEOUT, TIMEOUT};
use crate::settings::Declaration;

pub(super) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    client: Mutex<Option<Arc<Client>>>,
}

impl Postgres {
    /// `address` follows `postgresql:`.
    pub fn new(declaration: &Declaration, address: &str) -> Result<Self> {
        // A certificate is always verified in full, so these add nothing to `require`.
        let address =
            address.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config = format!("postgresql:{address}").parse().map_err(|_| {
            declaration
                .invalid("'uri' must be like postgresql://user:password@host:5432/database, with libpq's options")
        })?;
        if let Some(user) = declaration.get("jdbc.user") {
            config.user(user);
        }
        if let Some(password) = declaration.get("jdbc.password") {
            config.password(password);
        }
        config.connect_timeout(CONNECT_TIMEOUT);

        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        // The provider that the HTTP client has too. Its successor would be a second C library to build.
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider();
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| declaration.failure(error))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), client: Mutex::default() })
    }

    async fn client(&self) -> Result<Arc<Client>, Failure> {
        let mut current = self.client.lock().await;
        if let Some(client) = current.as_ref().filter(|client| !client.is_closed()) {
            return Ok(Arc::clone(client));
        }
        let failed = |cause: String| Failure {
            kind: FailureKind::Other,
            message: format!(
                "cannot connect to PostgreSQL ({cause}); check the address, user, password and sslmode in 'uri'"
            ),
        };
        let connected = timeout(FIRST_TIMEOUT, self.config.connect(self.tls.clone())).await;
        let (client, connection) =
            connected.map_err(|_| failed("timed out".into()))?.map_err(|error| failed(explain(&error)))?;
        tokio::spawn(connection);
        Ok(Arc::clone(current.insert(Arc::new(client))))
    }
}

#[async_trait]
impl Database for Postgres {
    async fn run(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Row>, Failure> {
        let client = self.client().await?;
        let typed: Vec<_> = parameters.iter().map(|text| (text as &(dyn ToSql + Sync), Type::VARCHAR)).collect();
        // Unprepared, so that it is one round trip and passes through a connection pool.
        let failure = match timeout(TIMEOUT, client.query_typed(sql, &typed)).await {
            Ok(Ok(rows)) => return Ok(rows.iter().map(read).collect()),
            Ok(Err(error)) => {
                Failure { kind: kind_of(&error), message: format!("PostgreSQL failed: {}", explain(&error)) }
            }
            Err(_) => Failure { kind: FailureKind::Unknown, message: "PostgreSQL did not answer in time".into() },
        };
        if failure.kind == FailureKind::Unknown {
            self.client.lock().await.take();
        }
        Err(failure)
    }
}

fn read(row: &tokio_postgres::Row) -> Row {
    let columns = row.columns().iter().enumerate();
    columns.filter_map(|(index, column)| Some((column.name().to_string(), row.try_get(index).ok()?))).collect()
}

fn kind_of(error: &tokio_postgres::Error) -> FailureKind {
    // Only a plain error from the server says that the statement was rolled back.
    let Some(error) = error.as_db_error().filter(|error| error.parsed_severity() == Some(Severity::Error)) else {
        return FailureKind::Unknown;
    };
    match error.code() {
        code if *code == SqlState::UNDEFINED_TABLE => FailureKind::NoTable,
        code if *code == SqlState::UNDEFINED_COLUMN => FailureKind::NoColumn,
        code if [SqlState::UNIQUE_VIOLATION, SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_OBJECT].contains(code) => {
            FailureKind::Duplicate
        }
        _ => FailureKind::Other,
    }
}

fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_string(),
        (_, Some(cause)) => format!("{error}: {cause}"),
        _ => error.to_string(),
    }
}
