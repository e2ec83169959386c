//! What a scheduler says about itself, which clients and executors ask before anything else.

use std::time::Duration;

use anylake_engine::Result;
use anylake_engine::cluster::RELEASE;
use serde::{Deserialize, Serialize};

use crate::address::Address;
use crate::faults::unavailable;

pub const PATH: &str = "/anylake/status";
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub release: String,
    /// Of all the executors together.
    pub cores: usize,
}

/// A cluster is reached directly, as its gRPC calls are.
pub fn http_client() -> Result<reqwest::Client> {
    let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build();
    client.map_err(|cause| unavailable(cause.to_string()))
}

impl Status {
    /// Fails unless there is a scheduler of this release at the address.
    pub async fn of(scheduler: &Address, http: &reqwest::Client) -> Result<Self> {
        let reply = http.get(format!("{}{PATH}", scheduler.url())).timeout(PATIENCE).send().await.map_err(|error| {
            let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
            unavailable(format!(
                "cannot reach the scheduler at {scheduler}: {}; check the address, or start one with \
                 anylake cluster scheduler --bind {scheduler}",
                cause.unwrap_or(&error)
            ))
        })?;
        match reply.json::<Self>().await {
            Ok(status) if status.release == RELEASE => Ok(status),
            Ok(Self { release, .. }) => Err(unavailable(format!(
                "the scheduler at {scheduler} is anylake {release}, and this is {RELEASE}; run one release everywhere"
            ))),
            Err(_) => {
                Err(unavailable(format!("what listens at {scheduler} is not an anylake scheduler; check the port")))
            }
        }
    }
}
