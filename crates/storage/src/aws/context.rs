//! The world as `reqsign` asks for it: HTTP, commands, files, variables and hashes.

use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, HttpSend, OsEnv, Result};
use reqsign_file_read_tokio::TokioFileRead;
use ring::{digest, hmac};

use crate::client::{Clients, root_cause};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Off EC2, nothing answers at the address of the instance's metadata, and everybody without keys waits this long.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn context() -> Context {
    Context::new()
        .with_env(OsEnv)
        .with_file_read(TokioFileRead)
        .with_http_send(Http::default())
        .with_command_execute(Commands)
        .with_crypto(Ring)
}

#[derive(Debug, Default)]
struct Http(Clients);

impl HttpSend for Http {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let client = self.0.get(request.uri()).map_err(Error::config_invalid)?;
        let timeout = if request.uri().path().starts_with("/latest/") { METADATA_TIMEOUT } else { TIMEOUT };
        let failed = |error: reqwest::Error| Error::unexpected(root_cause(&error.without_url()));
        let mut request = reqwest::Request::try_from(request).map_err(failed)?;
        *request.timeout_mut() = Some(timeout);
        let reply = client.execute(request).await.map_err(failed)?;
        let (status, headers) = (reply.status(), reply.headers().clone());
        let mut response = http::Response::new(reply.bytes().await.map_err(failed)?);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

#[derive(Debug)]
struct Commands;

impl CommandExecute for Commands {
    /// What a `credential_process` says on standard error is for the user, and may be a prompt. It is never quoted.
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let failed = |error| Error::config_invalid(format!("cannot run the credential_process {program}: {error}"));
        let output = command.spawn().map_err(failed)?.wait_with_output().await.map_err(failed)?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: Vec::new() })
    }
}

/// The library that TLS uses already.
#[derive(Debug)]
pub(super) struct Ring;

impl CryptoProvider for Ring {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}
