//! Signing requests to AWS, as a catalog's settings say or else as the usual variables and profiles do.

use anylake_storage::Aws;
use anylake_table::Result;
use reqwest::Request;

use crate::settings::Declaration;

pub(crate) struct Signer {
    pub aws: Aws,
    pub region: String,
    service: String,
}

impl Signer {
    /// `family` begins the names of the settings, as in `glue.access-key-id`.
    pub async fn new(declaration: &Declaration, family: &str, service: &str, region_key: &str) -> Result<Self> {
        let get = |key: &str| declaration.get(&format!("{family}.{key}"));
        let aws = match (get("access-key-id"), get("secret-access-key"), get("session-token"), get("profile-name")) {
            (Some(id), Some(key), token, None) => Aws::with_keys(id, &key.into(), token.map(Into::into).as_ref()),
            (None, None, None, profile) => Aws::new(profile),
            _ => {
                let rule = format!(
                    "'{family}.access-key-id' and '{family}.secret-access-key' go together, and without a profile"
                );
                return Err(declaration.invalid(rule));
            }
        };
        let region = match declaration.get(region_key) {
            Some(region) => Some(region.to_string()),
            None => aws.region().await.map_err(|error| declaration.failure(error))?,
        };
        let region = region.ok_or_else(|| declaration.invalid(format!("set '{region_key}', or AWS_REGION")))?;
        Ok(Self { aws, region, service: service.to_string() })
    }

    pub async fn sign(&self, declaration: &Declaration, request: &mut Request) -> Result<()> {
        self.aws.sign(request, &self.service, &self.region).await.map_err(|error| declaration.failure(error))
    }
}
