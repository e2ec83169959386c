//! Bearer tokens: a fixed one, or those that OAuth2's client credentials buy.

use std::time::{Duration, Instant};

use anylake_table::Result;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Request};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;
use url::form_urlencoded::Serializer;

use crate::http::{Http, parse_url};
use crate::settings::Declaration;

const SERVER: &str = "oauth2-server-uri";

pub(super) struct Tokens {
    /// Where tokens are bought, and with which headers, if there is a credential.
    server: Option<(Url, HeaderMap)>,
    current: Mutex<Option<Token>>,
}

struct Token {
    text: String,
    renew_at: Option<Instant>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    expires_in: Option<u32>,
}

#[derive(Default, Deserialize)]
struct Denial {
    error: String,
    error_description: Option<String>,
}

impl Tokens {
    pub fn new(declaration: &Declaration, base: &str, headers: &HeaderMap) -> Result<Self> {
        let server = declaration.get(SERVER).map_or_else(|| format!("{base}/v1/oauth/tokens"), String::from);
        let server = (parse_url(declaration, SERVER, &server)?, headers.clone());
        let given = declaration.get("token").map(|text| Token { text: text.to_string(), renew_at: None });
        Ok(Self { server: declaration.get("credential").map(|_| server), current: Mutex::new(given) })
    }

    /// The token to send now, if the catalog has any.
    pub async fn get(&self, declaration: &Declaration, http: &Http) -> Result<Option<String>> {
        let mut current = self.current.lock().await;
        let is_due = |token: &Token| token.renew_at.is_some_and(|moment| moment <= Instant::now());
        if let Some((server, headers)) = &self.server
            && current.as_ref().is_none_or(is_due)
        {
            *current = Some(buy(declaration, http, server, headers).await?);
        }
        Ok(current.as_ref().map(|token| token.text.clone()))
    }

    /// Forgets a token that was turned away, and says whether another can be had.
    pub async fn discard(&self) -> bool {
        self.server.is_some() && self.current.lock().await.take().is_some()
    }
}

async fn buy(declaration: &Declaration, http: &Http, server: &Url, headers: &HeaderMap) -> Result<Token> {
    let mut request = Request::new(Method::POST, server.clone());
    *request.headers_mut() = headers.clone();
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
    *request.body_mut() = Some(form(declaration)?.into());

    let setting = if declaration.get(SERVER).is_some() { SERVER } else { "uri" };
    let asked_at = Instant::now();
    let reply = http.send(request).await;
    let reply = reply.map_err(|silence| declaration.failure(format!("{}; check '{setting}'", silence.cause)))?;
    if !reply.status.is_success() {
        let Denial { error, error_description } = serde_json::from_str(&reply.body).unwrap_or_default();
        let reason = format!("{} {error} {}", reply.status, error_description.unwrap_or_default());
        return Err(declaration
            .failure(format!("no token was granted ({}); check 'credential', 'scope' and '{SERVER}'", reason.trim())));
    }
    let Grant { access_token, expires_in } = reply.parse(declaration, setting)?;
    let renew_at = expires_in.map(|seconds| asked_at + Duration::from_secs(seconds.into()) * 9 / 10);
    Ok(Token { text: access_token, renew_at })
}

fn form(declaration: &Declaration) -> Result<String> {
    let credential = declaration.require("credential")?;
    let (id, secret) = credential.split_once(':').map_or((None, credential), |(id, secret)| (Some(id), secret));
    let pairs = [
        ("grant_type", Some("client_credentials")),
        ("client_id", id),
        ("client_secret", Some(secret)),
        ("scope", declaration.get("scope").or(Some("catalog"))),
        ("audience", declaration.get("audience")),
        ("resource", declaration.get("resource")),
    ];
    let given = pairs.into_iter().filter_map(|(key, value)| Some((key, value?)));
    Ok(Serializer::new(String::new()).extend_pairs(given).finish())
}
