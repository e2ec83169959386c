//! HTTP, for the catalogs that speak it.

use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anylake_table::Result;
use reqwest::{Request, StatusCode, redirect};
use serde::de::DeserializeOwned;
use url::Url;

use crate::service::{CONNECT_TIMEOUT, FIRST_TIMEOUT, TIMEOUT};
use crate::settings::Declaration;

/// The waits between attempts at a request that does no harm twice.
pub(crate) const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// Under what servers allow, so that a commit is not sent on a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) struct Http {
    client: reqwest::Client,
    has_answered: AtomicBool,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub body: String,
}

/// Why a request has no reply.
pub(crate) struct Silence {
    pub cause: String,
    /// Whether the server may have seen the request.
    pub was_sent: bool,
    pub timed_out: bool,
}

impl Http {
    pub fn new(declaration: &Declaration) -> Result<Self> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("anylake/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            // Following one would send a commit twice, or a secret elsewhere.
            .redirect(redirect::Policy::none());
        let client = builder.build().map_err(|error| declaration.failure(root_cause(error)))?;
        Ok(Self { client, has_answered: AtomicBool::new(false) })
    }

    /// Sends a request, once.
    pub async fn send(&self, mut request: Request) -> Result<Reply, Silence> {
        *request.timeout_mut() = Some(if self.has_answered.load(Ordering::Relaxed) { TIMEOUT } else { FIRST_TIMEOUT });
        let host = request.url().origin().ascii_serialization();
        let silence = |error: reqwest::Error| Silence {
            was_sent: !error.is_connect(),
            timed_out: error.is_timeout(),
            cause: format!("no answer from {host} ({})", root_cause(error)),
        };
        let response = self.client.execute(request).await.map_err(silence)?;
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(Reply { status: response.status(), body: response.text().await.map_err(silence)? })
    }
}

impl Reply {
    /// The error does not quote the body, which may hold credentials.
    pub fn parse<T: DeserializeOwned>(&self, declaration: &Declaration, setting: &str) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            declaration.failure(format!(
                "the reply is not what the protocol asks for, at line {line}, column {column}; check '{setting}'"
            ))
        })
    }
}

/// Whether it is worth sending a request again.
pub(crate) fn is_passing(outcome: &Result<Reply, Silence>) -> bool {
    match outcome {
        Ok(reply) => reply.status == StatusCode::TOO_MANY_REQUESTS || reply.status.is_server_error(),
        Err(silence) => silence.was_sent && !silence.timed_out,
    }
}

/// Reads the value of `setting`.
pub(crate) fn parse_url(declaration: &Declaration, setting: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.filter(|url| url.username().is_empty() && url.password().is_none()).ok_or_else(|| {
        declaration.invalid(format!("'{setting}' must be an http:// or https:// URL, with no user or password in it"))
    })
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}
