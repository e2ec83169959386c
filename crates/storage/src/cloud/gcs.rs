//! Google Cloud Storage.

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};

use super::{Advice, Bucket, RETRIES, connection, endpoint};
use crate::remote::Connection;
use crate::settings::Settings;
use crate::{Error, Result};

const GOOGLE: &str = "https://storage.googleapis.com";
const ENDPOINT_SETTING: &str = "GOOGLE_BASE_URL or gcs.service.host";

pub(super) async fn connect(bucket: Bucket) -> Result<Connection> {
    let settings = bucket.source.current().await?;
    let variables = GoogleCloudStorageBuilder::from_env();
    let own_endpoint =
        settings.endpoint().map(str::to_string).or(variables.get_config_value(&GoogleConfigKey::BaseUrl));
    let fresh = GoogleCloudStorageBuilder::new();
    let (builder, advice) = if settings.get("gcs.no-auth").is_some() {
        (fresh.with_skip_signature(true), "the request was not signed, because of gcs.no-auth")
    } else if token_in(&settings).is_some() {
        let advice = "check gcs.oauth2.token, in the configuration or from the catalog";
        (fresh.with_credentials(bucket.credentials(token_in)), advice)
    } else if let Some(path) = settings.get("gcs.credentials-path") {
        (fresh.with_application_credentials(path), "check gcs.credentials-path")
    } else {
        (variables, "check GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login")
    };
    let url = own_endpoint.as_deref().unwrap_or(GOOGLE).trim_end_matches('/');
    let transport = bucket.transport(Advice {
        endpoint: endpoint(ENDPOINT_SETTING, url)?,
        endpoint_setting: ENDPOINT_SETTING,
        credentials: advice.to_string(),
    });
    let builder =
        builder.with_bucket_name(bucket.name()).with_base_url(url).with_retry(RETRIES).with_http_connector(transport);
    // The cause would quote a key that was given in the place of a path.
    let unusable = |_| Error::Setup(format!("there is no readable key of a service account or a user; {advice}"));
    connection(builder.build().map_err(unusable)?, own_endpoint.is_some())
}

fn token_in(settings: &Settings) -> Option<GcpCredential> {
    Some(GcpCredential { bearer: settings.get("gcs.oauth2.token")?.to_string() })
}
