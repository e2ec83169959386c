//! From a store's refusal to the setting that the user should check.

use http::{HeaderMap, StatusCode};

use crate::error::Diagnosis;

const LONGEST_MESSAGE: usize = 300;

/// How one connection was set up, in the user's terms.
#[derive(Clone, Debug)]
pub(super) struct Advice {
    /// Requests to any other host are for credentials.
    pub endpoint: url::Url,
    /// The setting that names the endpoint, or would.
    pub endpoint_setting: &'static str,
    /// What to do if the store refuses the credentials, as a whole clause.
    pub credentials: String,
}

/// An error reply, cut down to its code and message. The rest may repeat the request, session token and all.
pub(super) struct Reply {
    status: StatusCode,
    code: Option<String>,
    message: Option<String>,
    region: Option<String>,
}

impl Reply {
    /// A reply to `HEAD` has no body, but some stores put the code in a header.
    pub fn read(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body);
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.to_string());
        let element = |name: &str| {
            let text = body.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next()?;
            Some(text.chars().take(LONGEST_MESSAGE).collect::<String>().replace("&#39;", "'"))
        };
        Self {
            status,
            code: element("Code").or_else(|| header("x-ms-error-code")).or_else(|| header("x-minio-error-code")),
            message: element("Message"),
            region: header("x-amz-bucket-region").or_else(|| element("Region")),
        }
    }

    pub fn summary(&self) -> String {
        let code = self.code.clone().unwrap_or_else(|| self.status.to_string());
        self.message.iter().fold(code, |code, message| format!("{code}: {}", message.trim_end_matches('.')))
    }
}

impl Advice {
    /// `None` for what a caller expects, such as a missing file, and for what is worth another try.
    pub fn diagnose(&self, uri: &http::Uri, reply: &Reply) -> Option<Diagnosis> {
        let (host, summary, code) = (host_of(uri), reply.summary(), reply.code.as_deref().unwrap_or_default());
        let status = reply.status.as_u16();
        let is_misplaced = matches!(code, "AuthorizationHeaderMalformed" | "InvalidRegion")
            || reply.status.is_redirection()
            || (status == 400 && code.is_empty());
        let message = match (status, &reply.region) {
            (404, _) if matches!(code, "NoSuchBucket" | "ContainerNotFound") => {
                format!(
                    "{host} has no such bucket or container; create it, or check its name and {}",
                    self.endpoint_setting
                )
            }
            (304 | 404 | 408 | 409 | 412 | 416 | 429 | 500 | 502.., _) => return None,
            _ if !self.is_store(uri) => format!("{host} gave no credentials ({summary}); {}", self.credentials),
            (_, Some(region)) if is_misplaced => {
                format!("the bucket is in the region {region}; set AWS_REGION or s3.region to that")
            }
            _ if matches!(status, 401 | 403) || matches!(code, "ExpiredToken" | "InvalidToken" | "InvalidTokenId") => {
                format!("{host} refused access ({summary}); {}", self.credentials)
            }
            _ => format!("{host} refused the request ({summary}); check {} and the region", self.endpoint_setting),
        };
        Some(Diagnosis { message, is_refusal: true, status: Some(status) })
    }

    pub fn unreachable(&self, uri: &http::Uri, cause: &str) -> Diagnosis {
        let host = host_of(uri);
        let message = match self.is_store(uri) {
            true => format!("{host} does not answer ({cause}); check {} and the network", self.endpoint_setting),
            false => format!("{host} gave no credentials ({cause}); {}", self.credentials),
        };
        Diagnosis { message, is_refusal: false, status: None }
    }

    /// A bucket may be a subdomain of the endpoint.
    fn is_store(&self, uri: &http::Uri) -> bool {
        uri.host().zip(self.endpoint.host_str()).is_some_and(|(host, store)| host.ends_with(store))
            && uri.port_u16() == self.endpoint.port()
    }
}

pub(super) fn host_of(uri: &http::Uri) -> String {
    format!("{}://{}", uri.scheme_str().unwrap_or_default(), uri.authority().map_or("", |host| host.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diagnose(status: u16, body: &str) -> Option<String> {
        let endpoint = "http://store.test".parse().unwrap();
        let advice = Advice { endpoint, endpoint_setting: "ENDPOINT", credentials: "check KEYS".to_string() };
        let reply = Reply::read(StatusCode::from_u16(status).unwrap(), &HeaderMap::new(), body.as_bytes());
        advice.diagnose(&"http://b.store.test/key?sig=hunter2".parse().unwrap(), &reply).map(|found| found.message)
    }

    #[test]
    fn a_token_that_the_store_repeats_is_left_out() {
        let body = "<Error><Code>ExpiredToken</Code><Message>Too old.</Message><Token-0>hunter2</Token-0></Error>";
        let expected = "http://b.store.test refused access (ExpiredToken: Too old); check KEYS";
        assert_eq!(diagnose(400, body).unwrap(), expected);
    }

    #[test]
    fn a_missing_bucket_is_not_a_missing_file() {
        assert_eq!(diagnose(404, "<Code>NoSuchKey</Code>"), None);
        assert_eq!(diagnose(503, "<Code>SlowDown</Code>"), None);
        assert!(diagnose(404, "<Code>NoSuchBucket</Code>").unwrap().contains("no such bucket"));
    }
}
