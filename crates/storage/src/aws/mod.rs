//! AWS's chain of credentials, its shared configuration, and Signature Version 4.

mod context;

use std::fmt;

use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    IMDSv2CredentialProvider, IMDSv2RegionProvider, PercentEncodingMode, ProcessCredentialProvider, Profile,
    RequestSigner, SharedConfig,
};
use reqsign_core::hash::hex_sha256;
use reqsign_core::{Context, ProvideCredential, ProvideCredentialDyn, SignRequest};

use crate::client::variable;
use crate::renewal::Renewing;
use crate::{Error, Result, Secret};

/// Whom requests to AWS are made as. It reads nothing until it is asked, and renews credentials as they run out.
pub struct Aws {
    context: Context,
    profile: Option<String>,
    credentials: Renewing<Credentials>,
}

#[derive(Clone, Debug)]
pub(crate) struct Credentials {
    pub keys: Credential,
    /// What to check if they are refused.
    pub origin: String,
}

type Provider = Box<dyn ProvideCredentialDyn<Credential = Credential>>;

impl Aws {
    /// The usual chain: variables, the profile (keys, role, SSO), web identity, the profile's process, the container,
    /// the instance. As with `aws --profile`, a profile that is named here outranks the variables.
    pub fn new(profile: Option<&str>) -> Self {
        Self { context: context::context(), profile: profile.map(str::to_string), credentials: Renewing::empty() }
    }

    /// These keys, and no others.
    pub fn with_keys(key_id: &str, secret_key: &Secret, session_token: Option<&Secret>) -> Self {
        let keys = Credential {
            access_key_id: key_id.to_string(),
            secret_access_key: secret_key.expose().to_string(),
            session_token: session_token.map(|token| token.expose().to_string()),
            expires_in: None,
        };
        let credentials = Credentials { keys, origin: "the configured keys".to_string() };
        Self { credentials: Renewing::new(credentials, None), ..Self::new(None) }
    }

    /// The region of the variables, else of the profile, else of the instance.
    pub async fn region(&self) -> Result<Option<String>> {
        match self.configured_region().await? {
            None => Ok(IMDSv2RegionProvider::new().resolve_region(&self.context).await.ok().flatten()),
            found => Ok(found),
        }
    }

    pub(crate) async fn configured_region(&self) -> Result<Option<String>> {
        Ok(self.load_profile().await?.region().filter(|region| !region.is_empty()).map(str::to_string))
    }

    /// The URL that stands in for AWS's own, for a service such as `glue`: `AWS_ENDPOINT_URL_GLUE`, else
    /// `AWS_ENDPOINT_URL`, else the profile's `endpoint_url`.
    pub async fn endpoint(&self, service: &str) -> Result<Option<String>> {
        let own = variable(&format!("AWS_ENDPOINT_URL_{}", service.to_ascii_uppercase()));
        Ok(own.or(self.load_profile().await?.endpoint_url().filter(|url| !url.is_empty()).map(str::to_string)))
    }

    /// Signs a request, body and all, to any service but S3. Its headers must not change afterwards.
    pub async fn sign(&self, request: &mut reqwest::Request, service: &str, region: &str) -> Result<()> {
        let credentials = self.credentials().await?;
        let signed = async {
            let (mut parts, ()) = http::Request::new(()).into_parts();
            (parts.method, parts.uri) = (request.method().clone(), request.url().as_str().parse()?);
            parts.headers = request.headers().clone();
            let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
            parts.headers.insert("x-amz-content-sha256", hex_sha256(&context::Ring, body)?.parse()?);
            let signer = RequestSigner::new(service, region).with_percent_encoding_mode(PercentEncodingMode::Double);
            signer.sign_request(&self.context, &mut parts, Some(&credentials.keys), None).await?;
            Ok::<_, reqsign_core::Error>(parts.headers)
        };
        let signed = signed.await.map_err(|error| Error::Setup(format!("cannot sign for {service}: {error}")))?;
        *request.headers_mut() = signed;
        Ok(())
    }

    /// A source that is set up and fails is an error, never a change of identity.
    pub(crate) async fn credentials(&self) -> Result<Credentials> {
        let fetch = async {
            let found = self.search().await?.ok_or(Error::NoAwsCredentials)?;
            let expiry = found.keys.expires_in.map(|time| time.as_second() * 1000);
            Ok((found, expiry))
        };
        self.credentials.get(fetch).await
    }

    async fn search(&self) -> Result<Option<Credentials>> {
        let name = self.load_profile().await?.name().to_string();
        for (origin, provider) in self.providers(&name) {
            let failed = |why: String| Error::Setup(format!("cannot get AWS credentials from {origin}: {why}"));
            let found = provider.provide_credential_dyn(&self.context).await;
            let Some(keys) = found.map_err(|error| failed(error.to_string()))?.and_then(tidy) else { continue };
            let parts = [&keys.access_key_id, &keys.secret_access_key].into_iter().chain(&keys.session_token);
            if parts.flat_map(|part| part.chars()).any(char::is_control) {
                return Err(failed("they hold a line break".to_string()));
            }
            return Ok(Some(Credentials { keys, origin }));
        }
        if self.profile.is_some() || variable("AWS_PROFILE").is_some_and(|name| name != "default") {
            return Err(Error::Setup(format!(
                "the AWS profile '{name}' gives no credentials; check its name, or run aws sso login"
            )));
        }
        let keys = IMDSv2CredentialProvider::new().provide_credential(&self.context).await.ok().flatten();
        Ok(keys.map(|keys| Credentials { keys, origin: "the instance's role".to_string() }))
    }

    /// `reqsign`'s own chain would pass over a provider that fails, and does not say which one answered.
    fn providers(&self, profile: &str) -> Vec<(String, Provider)> {
        let local = || DefaultCredentialProvider::builder().no_web_identity().no_process().no_ecs().no_imds();
        let in_profile = format!("the AWS profile '{profile}'");
        let web_identity = AssumeRoleWithWebIdentityCredentialProvider::new();
        let mut providers: Vec<(String, Provider)> = vec![
            ("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into(), Box::new(local().no_profile().no_sso().build())),
            (in_profile.clone(), Box::new(local().no_env().with_profile(profile).build())),
            ("AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE".into(), Box::new(web_identity)),
            (in_profile.clone(), Box::new(ProcessCredentialProvider::new().with_profile(profile))),
            ("the container's role".into(), Box::new(ECSCredentialProvider::new())),
        ];
        providers.retain(|(origin, _)| self.profile.is_none() || *origin == in_profile);
        providers
    }

    async fn load_profile(&self) -> Result<Profile> {
        let config = self.profile.iter().fold(SharedConfig::new(), SharedConfig::with_profile);
        let loaded = config.load(&self.context).await;
        loaded.map_err(|error| Error::Setup(format!("{error}; check ~/.aws/config and ~/.aws/credentials")))
    }
}

/// A variable that is set to nothing is not set.
fn tidy(mut keys: Credential) -> Option<Credential> {
    keys.session_token.take_if(|token| token.is_empty());
    (!keys.access_key_id.is_empty()).then_some(keys)
}

/// `reqsign`'s own `Debug` shows the ends of each key.
impl fmt::Debug for Aws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Aws").field("profile", &self.profile).finish_non_exhaustive()
    }
}
