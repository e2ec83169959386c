//! The AWS Glue Data Catalog, in its JSON protocol. A commit is an update on condition of the table's `VersionId`.

use anylake_catalog::{EntryKind, TableName, missing, missing_namespace};
use anylake_table::{Error, Properties, Result};
use async_trait::async_trait;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use serde_json::{Value as Json, json};
use url::Url;

use crate::aws::Signer;
use crate::http::{Http, PAUSES, Reply, Silence, is_passing, parse_url};
use crate::records::{Column, Descriptor, Metastore, PartitionRecord, Record, Repoint, Written};
use crate::service::{COMMENT, LOCATION, Names};
use crate::settings::Declaration;

const ENDPOINT: &str = "glue.endpoint";
const NOT_FOUND: &str = "EntityNotFoundException";
const ALREADY_EXISTS: &str = "AlreadyExistsException";
const MAY_HAVE_WORKED: [&str; 2] = ["InternalServiceException", "OperationTimeoutException"];
const THROTTLED: &str = "ThrottlingException";

/// The members of a `Table` that a `TableInput` takes back.
const TABLE_INPUT: [&str; 9] = [
    "Name",
    "Description",
    "Owner",
    "Retention",
    "StorageDescriptor",
    "PartitionKeys",
    "TableType",
    "Parameters",
    "TargetTable",
];

pub(crate) struct Glue {
    declaration: Declaration,
    http: Http,
    signer: Signer,
    endpoint: Url,
    skips_archive: bool,
}

impl Glue {
    pub async fn new(declaration: &Declaration) -> Result<Self> {
        let signer = Signer::new(declaration, "glue", "glue", "glue.region").await?;
        let endpoint = match declaration.get(ENDPOINT) {
            Some(endpoint) => Some(endpoint.to_string()),
            None => signer.aws.endpoint("glue").await.map_err(|error| declaration.failure(error))?,
        };
        let endpoint = endpoint.unwrap_or_else(|| {
            let region = &signer.region;
            format!("https://glue.{region}.amazonaws.com{}", if region.starts_with("cn-") { ".cn" } else { "" })
        });
        Ok(Self {
            http: Http::new(declaration)?,
            endpoint: parse_url(declaration, ENDPOINT, &endpoint)?,
            skips_archive: declaration.flag("glue.skip-archive")?.unwrap_or(true),
            declaration: declaration.clone(),
            signer,
        })
    }

    /// Sends a request again only if it reads, or was turned away for coming too soon.
    async fn send(&self, action: &str, mut body: Json) -> Result<Result<Reply, Silence>> {
        if let Some(id) = self.declaration.get("glue.id") {
            body["CatalogId"] = id.into();
        }
        let mut pauses = PAUSES.into_iter();
        loop {
            let mut request = Request::new(Method::POST, self.endpoint.clone());
            let target = HeaderValue::try_from(format!("AWSGlue.{action}")).expect("an action is a plain word");
            request.headers_mut().insert("x-amz-target", target);
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/x-amz-json-1.1"));
            *request.body_mut() = Some(body.to_string().into());
            self.signer.sign(&self.declaration, &mut request).await?;
            let outcome = self.http.send(request).await;
            let is_throttled = outcome.as_ref().is_ok_and(|reply| exception(reply).0 == THROTTLED);
            match pauses.next().filter(|_| is_throttled || (action.starts_with("Get") && is_passing(&outcome))) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Ok(outcome),
            }
        }
    }

    /// Gives `None` for the exception named `expected`.
    async fn call(&self, action: &str, body: Json, expected: &str) -> Result<Option<Json>> {
        match self.send(action, body).await?.map_err(|silence| self.unanswered(silence))? {
            reply if reply.status.is_success() && !action.starts_with("Get") => Ok(Some(Json::Null)),
            reply if reply.status.is_success() => reply.parse(&self.declaration, ENDPOINT).map(Some),
            reply if exception(&reply).0 == expected => Ok(None),
            reply => Err(self.refusal(action, &reply)),
        }
    }

    /// The items under `key` of every page.
    async fn list_all(&self, action: &str, mut body: Json, key: &str) -> Result<Vec<Json>> {
        let mut all = Vec::new();
        loop {
            let gone = || Error::NotFound(self.declaration.describe(format!("{action} found nothing to list")));
            let mut page = self.call(action, body.clone(), NOT_FOUND).await?.ok_or_else(gone)?;
            all.extend(page.get_mut(key).and_then(Json::as_array_mut).map(std::mem::take).unwrap_or_default());
            match page["NextToken"].as_str() {
                None | Some("") => return Ok(all),
                Some(token) if body["NextToken"] == token => {
                    return Err(self.declaration.failure("the pages of a listing run in a circle"));
                }
                Some(token) => body["NextToken"] = token.into(),
            }
        }
    }

    /// Writes a record. The exception named `beaten` says that another writer came first.
    async fn write(&self, action: &str, body: Json, beaten: &str) -> Result<Written> {
        match self.send(action, body).await? {
            Ok(reply) if reply.status.is_success() => Ok(Written::Done),
            Ok(reply) if exception(&reply).0 == beaten => Ok(Written::Beaten),
            Ok(reply) if reply.status.is_server_error() || MAY_HAVE_WORKED.contains(&exception(&reply).0.as_str()) => {
                Ok(Written::Unknown(self.refusal(action, &reply).to_string()))
            }
            Ok(reply) => Err(self.refusal(action, &reply)),
            Err(silence) if silence.was_sent => Ok(Written::Unknown(self.declaration.describe(silence.cause))),
            Err(silence) => Err(self.unanswered(silence)),
        }
    }

    fn unanswered(&self, silence: Silence) -> Error {
        self.declaration.failure(format!("{}; check 'glue.region' and '{ENDPOINT}'", silence.cause))
    }

    fn refusal(&self, action: &str, reply: &Reply) -> Error {
        let (name, message) = exception(reply);
        let is_denied = matches!(reply.status.as_u16(), 401 | 403)
            || ["AccessDenied", "Signature", "Token", "UnrecognizedClient"].iter().any(|word| name.contains(word));
        let advice =
            if is_denied { "; check the AWS credentials, what they are allowed, and 'glue.region'" } else { "" };
        self.declaration.failure(format!("Glue answered {action} with {} {name}: {message}{advice}", reply.status))
    }

    async fn table(&self, name: &TableName) -> Result<Option<Json>> {
        let reply = self.call("GetTable", naming(name), NOT_FOUND).await?;
        Ok(reply.map(|reply| reply["Table"].clone()).filter(Json::is_object))
    }
}

/// The name of the exception in a reply, and the first line of its message. Further lines quote the signed request.
fn exception(reply: &Reply) -> (String, String) {
    if reply.status.is_success() {
        return Default::default();
    }
    let body: Json = serde_json::from_str(&reply.body).unwrap_or_default();
    let name = body["__type"].as_str().and_then(|name| name.rsplit('#').next());
    let message = body["Message"].as_str().or(body["message"].as_str()).and_then(|text| text.lines().next());
    (name.unwrap_or_default().to_string(), message.unwrap_or_default().to_string())
}

#[async_trait]
impl Names for Glue {
    async fn namespaces(&self, _parent: Option<&str>) -> Result<Vec<String>> {
        let databases = self.list_all("GetDatabases", json!({}), "DatabaseList").await?;
        Ok(databases.iter().map(|database| text(&database["Name"])).collect())
    }

    async fn namespace(&self, name: &str) -> Result<Option<Properties>> {
        let Some(reply) = self.call("GetDatabase", json!({"Name": name}), NOT_FOUND).await? else { return Ok(None) };
        let (database, own) = (&reply["Database"], [(COMMENT, "Description"), (LOCATION, "LocationUri")]);
        let mut found = properties(&database["Parameters"]);
        found.extend(own.into_iter().filter_map(|(key, member)| Some((key.into(), database[member].as_str()?.into()))));
        Ok(Some(found))
    }

    async fn create_namespace(&self, name: &str, mut properties: Properties) -> Result<bool> {
        let mut input = json!({"Name": name});
        for (key, member) in [(COMMENT, "Description"), (LOCATION, "LocationUri")] {
            if let Some(value) = properties.remove(key) {
                input[member] = value.into();
            }
        }
        input["Parameters"] = json!(properties);
        Ok(self.call("CreateDatabase", json!({"DatabaseInput": input}), ALREADY_EXISTS).await?.is_some())
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        let reply = self.call("DeleteDatabase", json!({"Name": name}), NOT_FOUND).await?;
        reply.map(drop).ok_or_else(|| missing_namespace(name))
    }

    async fn list(&self, namespace: &str) -> Result<Vec<(String, EntryKind)>> {
        let tables = self.list_all("GetTables", json!({"DatabaseName": namespace}), "TableList").await?;
        let kind = |table| if is_view(table) { EntryKind::View } else { EntryKind::Table };
        Ok(tables.iter().map(|table| (text(&table["Name"]), kind(table))).collect())
    }

    async fn rename(&self, from: &TableName, _to: &TableName) -> Result<()> {
        Err(self.declaration.unsupported(format!(
            "Glue cannot rename {from} in one step, and a commit between two would be lost; \
             stop its writers, DROP it, and name it anew with CREATE TABLE .. LOCATION"
        )))
    }
}

#[async_trait]
impl Metastore for Glue {
    async fn record(&self, name: &TableName) -> Result<Option<Record>> {
        Ok(self.table(name).await?.map(|table| Record {
            is_view: is_view(&table),
            files: read_descriptor(&table["StorageDescriptor"]),
            partition_keys: read_columns(&table["PartitionKeys"]),
            parameters: properties(&table["Parameters"]),
        }))
    }

    async fn partitions(&self, name: &TableName) -> Result<Vec<PartitionRecord>> {
        let request = json!({"DatabaseName": name.namespace, "TableName": name.name, "ExcludeColumnSchema": true});
        let read = |partition: &Json| PartitionRecord {
            values: items(&partition["Values"]).map(text).collect(),
            files: read_descriptor(&partition["StorageDescriptor"]),
        };
        Ok(self.list_all("GetPartitions", request, "Partitions").await?.iter().map(read).collect())
    }

    async fn insert(
        &self,
        name: &TableName,
        Record { files, partition_keys, parameters, .. }: Record,
    ) -> Result<Written> {
        let input = json!({
            "Name": name.name,
            "TableType": "EXTERNAL_TABLE",
            "Parameters": parameters,
            "PartitionKeys": write_columns(&partition_keys),
            "StorageDescriptor": {
                "Location": files.location,
                "Columns": write_columns(&files.columns),
                "InputFormat": files.input_format,
                "OutputFormat": files.output_format,
                "SerdeInfo": {"SerializationLibrary": files.serde, "Parameters": files.serde_parameters},
            },
        });
        self.write("CreateTable", json!({"DatabaseName": name.namespace, "TableInput": input}), ALREADY_EXISTS).await
    }

    async fn repoint(&self, name: &TableName, repoint: Repoint) -> Result<Written> {
        let Some(table) = self.table(name).await? else { return Ok(Written::Beaten) };
        let Some(parameters) = repoint.apply(&properties(&table["Parameters"])) else { return Ok(Written::Beaten) };
        let Some(version) = table["VersionId"].as_str() else {
            return Err(self
                .declaration
                .unsupported(format!("{name} has no VersionId, without which a commit may be lost")));
        };
        let kept = TABLE_INPUT.iter().filter_map(|member| Some((*member, table.get(member)?.clone())));
        let mut input: Json = kept.filter(|(_, value)| !value.is_null()).collect();
        input["Parameters"] = json!(parameters);
        if let Some((descriptor, columns)) =
            input.get_mut("StorageDescriptor").and_then(Json::as_object_mut).zip(repoint.columns)
        {
            descriptor.insert("Columns".into(), write_columns(&columns));
        }
        let request = json!({
            "DatabaseName": name.namespace, "TableInput": input, "VersionId": version, "SkipArchive": self.skips_archive,
        });
        self.write("UpdateTable", request, "ConcurrentModificationException").await
    }

    async fn remove(&self, name: &TableName) -> Result<()> {
        let reply = self.call("DeleteTable", naming(name), NOT_FOUND).await?;
        reply.map(drop).ok_or_else(|| missing(EntryKind::Table, name))
    }
}

fn naming(name: &TableName) -> Json {
    json!({"DatabaseName": name.namespace, "Name": name.name})
}

fn is_view(table: &Json) -> bool {
    text(&table["TableType"]).ends_with("_VIEW")
}

fn text(json: &Json) -> String {
    json.as_str().unwrap_or_default().to_string()
}

fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

fn properties(json: &Json) -> Properties {
    json.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value))).collect()
}

fn read_descriptor(json: &Json) -> Descriptor {
    Descriptor {
        location: text(&json["Location"]),
        columns: read_columns(&json["Columns"]),
        input_format: text(&json["InputFormat"]),
        output_format: text(&json["OutputFormat"]),
        serde: text(&json["SerdeInfo"]["SerializationLibrary"]),
        serde_parameters: properties(&json["SerdeInfo"]["Parameters"]),
    }
}

fn read_columns(json: &Json) -> Vec<Column> {
    let read = |column: &Json| Column {
        name: text(&column["Name"]),
        ty: text(&column["Type"]),
        comment: column["Comment"].as_str().map(String::from),
    };
    items(json).map(read).collect()
}

fn write_columns(columns: &[Column]) -> Json {
    let write = |Column { name, ty, comment }: &Column| match comment {
        Some(comment) => json!({"Name": name, "Type": ty, "Comment": comment}),
        None => json!({"Name": name, "Type": ty}),
    };
    columns.iter().map(write).collect()
}
