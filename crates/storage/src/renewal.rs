//! Credentials that run out, and are fetched again before they do.

use tokio::sync::Mutex;

use crate::Result;

const MARGIN_MILLIS: i64 = 300_000;

/// Holds a value until shortly before its expiry, which is in milliseconds since 1970.
#[derive(Debug)]
pub(crate) struct Renewing<T>(Mutex<Option<Held<T>>>);

#[derive(Debug)]
struct Held<T> {
    value: T,
    renew_at: i64,
    expiry: i64,
}

impl<T> Held<T> {
    fn new(value: T, expiry: Option<i64>) -> Self {
        let expiry = expiry.unwrap_or(i64::MAX);
        // One that lasts less than the margin would otherwise be renewed for every request.
        let margin = MARGIN_MILLIS.min(expiry.saturating_sub(now()).max(0) / 2);
        Self { value, renew_at: expiry - margin, expiry }
    }
}

impl<T: Clone> Renewing<T> {
    pub fn empty() -> Self {
        Self(Mutex::new(None))
    }

    pub fn new(value: T, expiry: Option<i64>) -> Self {
        Self(Mutex::new(Some(Held::new(value, expiry))))
    }

    /// The value, after running `fetch` if it is due. A failure is passed on only once the old value is of no use.
    pub async fn get(&self, fetch: impl Future<Output = Result<(T, Option<i64>)>>) -> Result<T> {
        let mut held = self.0.lock().await;
        if let Some(held) = held.as_ref().filter(|held| now() < held.renew_at) {
            return Ok(held.value.clone());
        }
        let (value, expiry) = match (fetch.await, held.as_ref()) {
            (Err(error), Some(old)) if now() < old.expiry => {
                tracing::warn!("credentials that run out soon were not renewed: {error}");
                (old.value.clone(), Some(old.expiry))
            }
            (fetched, _) => fetched?,
        };
        *held = Some(Held::new(value.clone(), expiry));
        Ok(value)
    }
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[tokio::test]
    async fn a_value_is_fetched_only_when_it_is_due() {
        let held = Renewing::new("old", Some(now() - 1));
        assert!(held.get(async { Err(Error::Setup("down".into())) }).await.is_err());
        assert_eq!(held.get(async { Ok(("new", Some(now() + 3_600_000))) }).await.unwrap(), "new");
        assert_eq!(held.get(async { Ok(("newer", None)) }).await.unwrap(), "new");
    }

    #[tokio::test]
    async fn a_failed_renewal_leaves_a_good_value_in_use() {
        let held = Renewing(Mutex::new(Some(Held { value: "old", renew_at: 0, expiry: now() + 3_600_000 })));
        assert_eq!(held.get(async { Err(Error::Setup("down".into())) }).await.unwrap(), "old");
    }
}
