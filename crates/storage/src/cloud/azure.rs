//! Azure Blob Storage and Data Lake Storage, both through the blob service.

use object_store::azure::{AzureAccessKey, AzureConfigKey as Key, AzureCredential, MicrosoftAzureBuilder};
use percent_encoding::percent_decode_str;

use super::{Advice, Bucket, RETRIES, connection, endpoint};
use crate::client::variable;
use crate::remote::Connection;
use crate::settings::Settings;
use crate::{Error, Result};

const ENDPOINT_SETTING: &str = "the account's name, AZURE_STORAGE_ENDPOINT or adls.endpoint";

/// The Azure CLI's names for what `object_store` calls otherwise.
const VARIABLES: [(&str, Key); 2] =
    [("AZURE_STORAGE_ACCOUNT", Key::AccountName), ("AZURE_STORAGE_KEY", Key::AccessKey)];

pub(super) async fn connect(bucket: Bucket) -> Result<Connection> {
    let settings = bucket.source.current().await?;
    let (container, host) = bucket.name().split_once('@').map_or((bucket.name(), None), |(c, host)| (c, Some(host)));
    let named = host.and_then(|host| host.split('.').next()).or(settings.get("adls.account-name"));
    let mut builder = from_variables(named)?;
    let mut advice =
        "check AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_CONNECTION_STRING, or run az login";
    if let Some(text) = settings.get("adls.connection-string") {
        builder = with_connection_string(builder, text, named)?;
    }
    if settings.get("adls.account-key").is_some_and(|key| AzureAccessKey::try_new(key).is_err()) {
        return Err(Error::Setup("adls.account-key is not in Base64".to_string()));
    }
    if credential_in(&settings).is_some() {
        builder = builder.with_credentials(bucket.credentials(credential_in));
        advice = "check adls.account-key, adls.sas-token or adls.token, in the configuration or from the catalog";
    }
    if settings.get("adls.anonymous").is_some() {
        builder = builder.with_skip_signature(true);
        advice = "the request was not signed, because of adls.anonymous";
    }
    let Some(account) = named.map(str::to_string).or(builder.get_config_value(&Key::AccountName)) else {
        return Err(Error::Setup(
            "no account is named; write abfss://container@account.dfs.core.windows.net, or set AZURE_STORAGE_ACCOUNT"
                .to_string(),
        ));
    };
    let own_endpoint = settings.endpoint().map(str::to_string).or(builder.get_config_value(&Key::Endpoint));
    let url = own_endpoint.clone().unwrap_or_else(|| match host {
        Some(host) => format!("https://{}", host.replacen(".dfs.", ".blob.", 1)),
        None => format!("https://{account}.blob.core.windows.net"),
    });
    // The location may come from a table's metadata, which must not decide who is sent the user's token.
    if own_endpoint.is_none() && host.is_some_and(|host| !AZURE_DOMAINS.iter().any(|domain| host.ends_with(domain))) {
        return Err(Error::Setup("that host is not Azure's; check its name, or set adls.endpoint".to_string()));
    }
    let endpoint = endpoint("Azure's endpoint", &url)?;
    let builder = builder
        .with_account(account)
        .with_container_name(container)
        // The emulator is reached by its endpoint, like any other.
        .with_use_emulator(false)
        .with_endpoint(url.trim_end_matches('/').to_string())
        .with_retry(RETRIES)
        .with_http_connector(bucket.transport(Advice {
            endpoint,
            endpoint_setting: ENDPOINT_SETTING,
            credentials: advice.to_string(),
        }));
    let unusable = |_| Error::Setup(format!("the key or token is not well formed; {advice}"));
    connection(builder.build().map_err(unusable)?, own_endpoint.is_some())
}

const AZURE_DOMAINS: [&str; 4] =
    [".core.windows.net", ".core.usgovcloudapi.net", ".core.chinacloudapi.cn", ".fabric.microsoft.com"];

fn from_variables(account: Option<&str>) -> Result<MicrosoftAzureBuilder> {
    let mut builder = MicrosoftAzureBuilder::from_env();
    for (name, key) in VARIABLES {
        builder = variable(name).into_iter().fold(builder, |builder, value| builder.with_config(key, value));
    }
    // It comes after every other kind of credential but the machine's own identity.
    if std::env::home_dir().is_some_and(|home| home.join(".azure/azureProfile.json").exists()) {
        builder = builder.with_use_azure_cli(true);
    }
    match variable("AZURE_STORAGE_CONNECTION_STRING") {
        Some(text) => with_connection_string(builder, &text, account),
        None => Ok(builder),
    }
}

/// Takes in `Name=value;..`, unless it is for another account. Java's Iceberg gives a bare URL under this name.
fn with_connection_string(
    mut builder: MicrosoftAzureBuilder,
    text: &str,
    account: Option<&str>,
) -> Result<MicrosoftAzureBuilder> {
    if text.starts_with("http") {
        return Ok(builder.with_endpoint(text.to_string()));
    }
    let parts: Vec<_> = text.split(';').filter_map(|part| part.trim().split_once('=')).collect();
    let part = |wanted: &str| parts.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| *value);
    if part("AccountName").or(part("BlobEndpoint")).is_none() {
        return Err(Error::Setup("the connection string must have an AccountName or a BlobEndpoint".to_string()));
    }
    if part("AccountName").zip(account).is_some_and(|(own, wanted)| own != wanted) {
        return Ok(builder);
    }
    if let Some((name, suffix)) = part("AccountName").zip(part("EndpointSuffix")) {
        builder = builder.with_endpoint(format!("https://{name}.blob.{suffix}"));
    }
    for (name, key) in [
        ("AccountName", Key::AccountName),
        ("AccountKey", Key::AccessKey),
        ("SharedAccessSignature", Key::SasKey),
        ("BlobEndpoint", Key::Endpoint),
    ] {
        builder = part(name).into_iter().fold(builder, |builder, value| builder.with_config(key, value));
    }
    Ok(builder)
}

fn credential_in(settings: &Settings) -> Option<AzureCredential> {
    if let Some(token) = settings.get("adls.sas-token") {
        // Not as a form: a signature's `+` is often left unescaped.
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let pairs = token.trim_start_matches('?').split('&').filter_map(|pair| pair.split_once('='));
        return Some(AzureCredential::SASToken(pairs.map(|(name, value)| (decode(name), decode(value))).collect()));
    }
    let key = || Some(AzureCredential::AccessKey(AzureAccessKey::try_new(settings.get("adls.account-key")?).ok()?));
    settings.get("adls.token").map(|token| AzureCredential::BearerToken(token.to_string())).or_else(key)
}
