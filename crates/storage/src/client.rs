//! The HTTP clients of stores and of credential services.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Certificate, Client};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// It also limits how long sending one part of a file may take.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// Each is made at its first use, because loading the system's certificates takes longer than a small query.
#[derive(Debug, Default)]
pub(crate) struct Clients {
    plain: OnceLock<Result<Client, String>>,
    secure: OnceLock<Result<Client, String>>,
}

impl Clients {
    pub fn get(&self, uri: &http::Uri) -> Result<&Client, String> {
        let is_secure = uri.scheme_str() != Some("http");
        let client = if is_secure { &self.secure } else { &self.plain };
        client.get_or_init(|| build(is_secure)).as_ref().map_err(Clone::clone)
    }
}

fn build(is_secure: bool) -> Result<Client, String> {
    let mut builder = Client::builder()
        .user_agent(concat!("anylake/", env!("CARGO_PKG_VERSION")))
        .tls_built_in_root_certs(is_secure)
        // A redirect would carry a session token to another host.
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        // Many connections move more than one multiplexed one does.
        .http1_only()
        // Sizes and ranges are those of the stored bytes.
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate();
    if let Some(path) = variable("AWS_CA_BUNDLE").filter(|_| is_secure) {
        let bundle = std::fs::read(&path).ok().and_then(|pem| Certificate::from_pem_bundle(&pem).ok());
        let bundle =
            bundle.ok_or_else(|| format!("AWS_CA_BUNDLE names {path}, which is not a file of certificates"))?;
        builder = bundle.into_iter().fold(builder, |builder, certificate| builder.add_root_certificate(certificate));
    }
    builder.build().map_err(|error| root_cause(&error))
}

/// What went wrong at the bottom. The layers above it add little but the URL, which may hold a token.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// An environment variable, unless it is empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
