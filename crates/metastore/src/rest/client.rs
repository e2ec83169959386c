//! Requests to a REST catalog: their addresses, credentials, pages and errors.

use std::collections::HashSet;
use std::sync::Arc;

use anylake_catalog::TableName;
use anylake_table::{Error, Properties, Result};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request, StatusCode};
use serde::Deserialize;
use serde_json::Value as Json;

use super::oauth::Tokens;
use crate::aws::Signer;
use crate::http::{Http, PAUSES, Reply, Silence, is_passing, parse_url};
use crate::service::Context;
use crate::settings::{Declaration, strike};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// The protocol's status for a token that has expired.
const AUTHENTICATION_TIMEOUT: u16 = 419;

pub(super) struct Client {
    pub context: Arc<Context>,
    http: Http,
    headers: HeaderMap,
    tokens: Tokens,
    signer: Option<Signer>,
    /// The URL that paths follow, with a slash at its end.
    root: String,
    /// What stands between the levels of a namespace, escaped.
    separator: String,
    endpoints: Vec<String>,
    /// The server's defaults and overrides, which may say how to reach its storage.
    pub config: Properties,
}

#[derive(Deserialize)]
struct Config {
    defaults: Properties,
    overrides: Properties,
    endpoints: Option<Vec<String>>,
}

/// One page of any listing.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Page {
    next_page_token: Option<String>,
    pub namespaces: Option<Vec<Vec<String>>>,
    pub identifiers: Option<Vec<Identifier>>,
}

#[derive(Deserialize)]
pub(super) struct Identifier {
    pub name: String,
}

impl Client {
    /// Asks the server for its configuration.
    pub async fn connect(context: &Arc<Context>) -> Result<Self> {
        let declaration = &context.declaration;
        let base = base_url(declaration, declaration.require("uri")?)?;
        let headers = headers(declaration)?;
        let signer = match declaration.flag("rest.sigv4-enabled")? {
            Some(true) => {
                let service = declaration.get("rest.signing-name").unwrap_or("execute-api");
                Some(Signer::new(declaration, "rest", service, "rest.signing-region").await?)
            }
            _ => None,
        };
        let mut client = Self {
            context: Arc::clone(context),
            http: Http::new(declaration)?,
            tokens: Tokens::new(declaration, &base, &headers)?,
            root: format!("{base}/v1/"),
            separator: "%1F".into(),
            endpoints: Vec::new(),
            config: Properties::new(),
            headers,
            signer,
        };
        let query = declaration.get("warehouse").map(|warehouse| format!("?warehouse={}", escape(warehouse)));
        let reply = client.get(&format!("config{}", query.unwrap_or_default())).await?;
        if !reply.status.is_success() {
            return Err(client.refusal_advising(&reply, "; check 'uri' and 'warehouse'"));
        }
        let Config { mut defaults, mut overrides, endpoints } = reply.parse(declaration, "uri")?;
        let base = overrides.get("uri").map_or(Ok(base), |uri| base_url(declaration, uri))?;
        defaults.extend(declaration.get("prefix").map(|prefix| ("prefix".to_string(), prefix.to_string())));
        defaults.append(&mut overrides);
        let prefix = defaults.get("prefix").map_or("", |prefix| prefix.trim_matches('/'));
        client.root = if prefix.is_empty() { format!("{base}/v1/") } else { format!("{base}/v1/{prefix}/") };
        client.separator = defaults.remove("namespace-separator").unwrap_or(client.separator);
        (client.config, client.endpoints) = (defaults, endpoints.unwrap_or_default());
        Ok(client)
    }

    pub fn declaration(&self) -> &Declaration {
        &self.context.declaration
    }

    pub fn has_views(&self) -> bool {
        self.endpoints.iter().any(|endpoint| endpoint == "GET /v1/{prefix}/namespaces/{namespace}/views")
    }

    /// A namespace as a part of a URL.
    pub fn escape_namespace(&self, name: &str) -> String {
        name.split('.').map(escape).join(&self.separator)
    }

    pub fn namespace_path(&self, name: &str) -> String {
        format!("namespaces/{}", self.escape_namespace(name))
    }

    pub fn table_path(&self, name: &TableName) -> String {
        format!("{}/tables/{}", self.namespace_path(&name.namespace), escape(&name.name))
    }

    /// Reads, and tries again after a failure that may pass.
    pub async fn get(&self, path: &str) -> Result<Reply> {
        let mut outcome = self.send(Method::GET, path, None).await?;
        for pause in PAUSES {
            if !is_passing(&outcome) {
                break;
            }
            tokio::time::sleep(pause).await;
            outcome = self.send(Method::GET, path, None).await?;
        }
        outcome.map_err(|silence| self.declaration().failure(format!("{}; check 'uri'", silence.cause)))
    }

    /// Every page of a listing, or none if the first reply has one of the statuses in `as_empty`.
    /// `path` ends with `?` or `&`.
    pub async fn pages(&self, path: &str, as_empty: &[StatusCode]) -> Result<Vec<Page>> {
        let (mut pages, mut token, mut seen) = (Vec::new(), String::new(), HashSet::new());
        while seen.insert(token.clone()) {
            let reply = self.get(&format!("{path}pageToken={}", escape(&token))).await?;
            if pages.is_empty() && as_empty.contains(&reply.status) {
                return Ok(pages);
            }
            let mut page: Page = self.accepted(reply)?.parse(self.declaration(), "uri")?;
            let next = page.next_page_token.take().filter(|next| !next.is_empty());
            pages.push(page);
            let Some(next) = next else { return Ok(pages) };
            token = next;
        }
        Err(self.declaration().failure("the pages of a listing run in a circle"))
    }

    /// Sends a change that is not a commit, once.
    pub async fn change(&self, method: Method, path: &str, body: Option<&Json>) -> Result<Reply> {
        self.send(method, path, body).await?.map_err(|Silence { cause, was_sent, .. }| {
            let advice = if was_sent { "the change may have been made" } else { "check 'uri'" };
            self.declaration().failure(format!("{cause}; {advice}"))
        })
    }

    /// Sends a request, and again only if its token was turned away. The outer `Err` means that it had no effect.
    pub async fn send(&self, method: Method, path: &str, body: Option<&Json>) -> Result<Result<Reply, Silence>> {
        let outcome = self.send_once(method.clone(), path, body).await?;
        if outcome.as_ref().is_ok_and(|reply| is_unauthenticated(reply.status)) && self.tokens.discard().await {
            return self.send_once(method, path, body).await;
        }
        Ok(outcome)
    }

    async fn send_once(&self, method: Method, path: &str, body: Option<&Json>) -> Result<Result<Reply, Silence>> {
        let declaration = self.declaration();
        let mut request = Request::new(method, parse_url(declaration, "uri", &format!("{}{path}", self.root))?);
        *request.headers_mut() = self.headers.clone();
        if let Some(body) = body {
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            *request.body_mut() = Some(body.to_string().into());
        }
        let token = self.tokens.get(declaration, &self.http).await?;
        if let Some(token) = &token {
            // A signature takes the usual header, and Java's client then moves the token to this one.
            let name =
                if self.signer.is_some() { HeaderName::from_static("original-authorization") } else { AUTHORIZATION };
            request.headers_mut().insert(name, secret_header(declaration, "token", &format!("Bearer {token}"))?);
        }
        if let Some(signer) = &self.signer {
            signer.sign(declaration, &mut request).await?;
        }
        let mut outcome = self.http.send(request).await;
        if let (Ok(reply), Some(token)) = (&mut outcome, &token)
            && !reply.status.is_success()
        {
            reply.body = strike(&reply.body, token);
        }
        Ok(outcome)
    }

    /// The reply, if it says that the request succeeded.
    pub fn accepted(&self, reply: Reply) -> Result<Reply> {
        if reply.status.is_success() { Ok(reply) } else { Err(self.refusal(&reply)) }
    }

    pub fn refusal(&self, reply: &Reply) -> Error {
        self.refusal_advising(reply, "")
    }

    fn refusal_advising(&self, reply: &Reply, advice: &str) -> Error {
        let is_denied = is_unauthenticated(reply.status) || reply.status == StatusCode::FORBIDDEN;
        let advice = match (is_denied, &self.signer) {
            (false, _) => advice,
            (true, Some(_)) => "; check the AWS credentials, 'rest.signing-name' and 'rest.signing-region'",
            (true, None) => "; check 'token' or 'credential', and what they are allowed",
        };
        self.declaration().failure(format!("{}{advice}", self.reason(reply)))
    }

    /// What a reply that is no success says.
    pub fn reason(&self, reply: &Reply) -> String {
        let body: Json = serde_json::from_str(&reply.body).unwrap_or_default();
        // AWS explains a wrong signature by quoting the request, session token and all, on further lines.
        let message =
            body["error"]["message"].as_str().or(body["message"].as_str()).and_then(|text| text.lines().next());
        format!("the server answered {}{}", reply.status, message.map(|text| format!(": {text}")).unwrap_or_default())
    }
}

fn is_unauthenticated(status: StatusCode) -> bool {
    status == StatusCode::UNAUTHORIZED || status.as_u16() == AUTHENTICATION_TIMEOUT
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn base_url(declaration: &Declaration, uri: &str) -> Result<String> {
    Ok(parse_url(declaration, "uri", uri)?.as_str().trim_end_matches('/').to_string())
}

fn headers(declaration: &Declaration) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert("x-iceberg-access-delegation", HeaderValue::from_static("vended-credentials"));
    for (name, value) in declaration.below("header.") {
        let setting = format!("header.{name}");
        let name =
            HeaderName::try_from(name).map_err(|_| declaration.invalid(format!("'{setting}' names no header")))?;
        headers.insert(name, secret_header(declaration, &setting, value)?);
    }
    Ok(headers)
}

fn secret_header(declaration: &Declaration, setting: &str, text: &str) -> Result<HeaderValue> {
    let unfit =
        |_| declaration.invalid(format!("'{setting}' holds a character that a header cannot, such as a newline"));
    let mut value = HeaderValue::try_from(text).map_err(unfit)?;
    value.set_sensitive(true);
    Ok(value)
}
