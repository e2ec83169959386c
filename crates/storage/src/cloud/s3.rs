//! Amazon S3, and the stores that speak its protocol.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider};
use object_store::client::HttpRequestBody;
use url::Url;

use super::{Advice, Bucket, RETRIES, connection, endpoint};
use crate::aws::Aws;
use crate::client::{root_cause, variable};
use crate::error::Diagnosis;
use crate::remote::Connection;
use crate::settings::Settings;
use crate::{Error, Result};

const DEFAULT_REGION: &str = "us-east-1";
const ENDPOINT_SETTING: &str = "AWS_ENDPOINT_URL or s3.endpoint";

pub(super) async fn connect(bucket: Bucket) -> Result<Connection> {
    let settings = bucket.source.current().await?;
    let aws = Arc::new(Aws::new(settings.get("s3.profile-name")));
    let own_endpoint = match settings.endpoint() {
        Some(url) => Some(endpoint("s3.endpoint", url)?),
        None => aws.endpoint("s3").await?.map(|url| endpoint("AWS_ENDPOINT_URL", &url)).transpose()?,
    };
    let (credentials, advice) = credentials(&bucket, &settings, &aws).await?;
    let reach = |region: &str| {
        let endpoint = own_endpoint.clone().map_or_else(|| aws_endpoint(region), Ok)?;
        Ok::<_, Error>(Advice { endpoint, endpoint_setting: ENDPOINT_SETTING, credentials: advice.clone() })
    };
    // On AWS, the user's region is only where to ask: each bucket has its own.
    let region = match (settings.get("s3.region"), aws.configured_region().await?) {
        (Some(region), _) => region.to_string(),
        (None, Some(region)) if own_endpoint.is_some() => region,
        (None, guess) => {
            let guess = guess.unwrap_or_else(|| DEFAULT_REGION.to_string());
            discover_region(&bucket, reach(&guess)?).await?.unwrap_or(guess)
        }
    };
    check_region(&region)?;
    let advice = reach(&region)?;
    let url = bucket_url(&advice.endpoint, bucket.name(), is_path_style(&settings, own_endpoint.as_ref(), &bucket))?;
    let builder = AmazonS3Builder::new()
        .with_bucket_name(bucket.name())
        .with_region(region)
        // That is, the URL names the bucket already.
        .with_virtual_hosted_style_request(true)
        .with_endpoint(url)
        .with_skip_signature(credentials.is_none())
        .with_credentials(credentials.unwrap_or_else(|| Arc::new(Chain(aws))))
        .with_retry(RETRIES)
        .with_http_connector(bucket.transport(advice));
    let store = with_encryption(builder, &settings)?.build().map_err(|error| Error::Setup(root_cause(&error)))?;
    connection(store, own_endpoint.is_some())
}

/// `None` for unsigned requests, which is also how one who has no credentials reads a public bucket.
async fn credentials(
    bucket: &Bucket,
    settings: &Settings,
    aws: &Arc<Aws>,
) -> Result<(Option<AwsCredentialProvider>, String)> {
    if settings.get("s3.anonymous").is_some() {
        return Ok((None, "the request was not signed, because of s3.anonymous".to_string()));
    }
    if keys_in(settings).is_some() {
        let advice = "check s3.access-key-id and s3.secret-access-key, in the configuration or from the catalog";
        return Ok((Some(bucket.credentials(keys_in)), advice.to_string()));
    }
    if variable("AWS_SKIP_SIGNATURE").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok((None, "the request was not signed, because of AWS_SKIP_SIGNATURE".to_string()));
    }
    match aws.credentials().await {
        Err(none @ Error::NoAwsCredentials) => Ok((None, none.to_string())),
        found => Ok((Some(Arc::new(Chain(Arc::clone(aws))) as _), format!("check {}", found?.origin))),
    }
}

fn keys_in(settings: &Settings) -> Option<AwsCredential> {
    Some(AwsCredential {
        key_id: settings.get("s3.access-key-id")?.to_string(),
        secret_key: settings.get("s3.secret-access-key")?.to_string(),
        token: settings.get("s3.session-token").map(str::to_string),
    })
}

#[derive(Debug)]
struct Chain(Arc<Aws>);

#[async_trait]
impl CredentialProvider for Chain {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = self.0.credentials().await.map_err(Diagnosis::from)?.keys;
        let (key_id, secret_key, token) = (keys.access_key_id, keys.secret_access_key, keys.session_token);
        Ok(Arc::new(AwsCredential { key_id, secret_key, token }))
    }
}

/// S3 names a bucket's region in any reply about it, even a refusal.
async fn discover_region(bucket: &Bucket, advice: Advice) -> Result<Option<String>> {
    let request = http::Request::head(bucket_url(&advice.endpoint, bucket.name(), true)?);
    let request = request.body(HttpRequestBody::empty()).map_err(|error| Error::Setup(error.to_string()))?;
    let reply = bucket.transport(advice).send(request).await.map_err(|error| Error::Setup(root_cause(&error)))?;
    Ok(reply.headers().get("x-amz-bucket-region").and_then(|region| region.to_str().ok()).map(str::to_string))
}

/// A region becomes part of a host's name.
fn check_region(region: &str) -> Result<()> {
    if region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        return Ok(());
    }
    Err(Error::Setup(format!("'{region}' is not the name of a region; check AWS_REGION or s3.region")))
}

fn aws_endpoint(region: &str) -> Result<Url> {
    check_region(region)?;
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    endpoint("the region's endpoint", &format!("https://s3.{region}.{domain}"))
}

/// AWS's certificates do not cover a bucket with a dot in its name, and an IP address has no subdomains.
fn is_path_style(settings: &Settings, own_endpoint: Option<&Url>, bucket: &Bucket) -> bool {
    let is_label = bucket.name().chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let is_asked = settings.get("s3.path-style-access").map_or(own_endpoint.is_some(), |flag| flag == "true");
    is_asked || !is_label || own_endpoint.is_some_and(|url| url.domain().is_none())
}

fn bucket_url(endpoint: &Url, bucket: &str, is_path_style: bool) -> Result<String> {
    if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(Error::Setup("that is not the name of a bucket; write s3://bucket/path".to_string()));
    }
    let endpoint = endpoint.as_str().trim_end_matches('/');
    Ok(if is_path_style {
        format!("{endpoint}/{bucket}")
    } else {
        endpoint.replacen("://", &format!("://{bucket}."), 1)
    })
}

fn with_encryption(builder: AmazonS3Builder, settings: &Settings) -> Result<AmazonS3Builder> {
    let kind = "aws_server_side_encryption".parse().expect("object_store has this key");
    Ok(match (settings.get("s3.sse.type").unwrap_or("none"), settings.get("s3.sse.key")) {
        ("none", None) => builder,
        ("s3", None) => builder.with_config(kind, "AES256"),
        ("kms", None) => builder.with_config(kind, "aws:kms"),
        ("kms", Some(key)) => builder.with_sse_kms_encryption(key),
        _ => return Err(Error::Setup("s3.sse.type must be none, s3 or kms, and only kms takes s3.sse.key".into())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_addressed_in_its_region() {
        let url = |region, is_path_style| bucket_url(&aws_endpoint(region)?, "lake", is_path_style);
        assert_eq!(url("eu-west-1", false).unwrap(), "https://lake.s3.eu-west-1.amazonaws.com");
        assert_eq!(url("cn-north-1", true).unwrap(), "https://s3.cn-north-1.amazonaws.com.cn/lake");
        assert!(url("elsewhere.test/", true).is_err());
    }
}
