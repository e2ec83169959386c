//! Calls to a metastore, in Thrift's binary protocol on a plain socket. They block.

use std::io::{self, BufReader, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anylake_table::{Error, Result};
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol,
};
use url::Url;

use super::wire::Struct;
use crate::service::{CONNECT_TIMEOUT, FIRST_TIMEOUT, TIMEOUT};
use crate::settings::Declaration;

const DEFAULT_PORT: u16 = 9083;
/// A connection that has idled for longer is not trusted with a commit.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) struct Client {
    pub declaration: Declaration,
    /// Each `host:port`, to be tried in turn.
    addresses: Vec<String>,
    idle: Mutex<Option<(TcpStream, Instant)>>,
    has_answered: AtomicBool,
}

/// Why a call has no result.
pub(super) enum Failure {
    /// The server never saw it.
    Unreachable(String),
    /// The server threw the exception that has this id among the method's.
    Thrown(i16, String),
    /// It may have taken effect.
    Broken(String),
}

impl Client {
    pub fn new(declaration: &Declaration) -> Result<Self> {
        let address = |uri: &str| {
            let uri = Url::parse(uri.trim()).ok().filter(|uri| uri.scheme() == "thrift")?;
            Some(format!("{}:{}", uri.host_str()?, uri.port().unwrap_or(DEFAULT_PORT)))
        };
        let addresses = declaration.require("uri")?.split(',').map(address).collect::<Option<_>>();
        Ok(Self {
            addresses: addresses.ok_or_else(|| declaration.invalid("'uri' must be like thrift://host:9083"))?,
            declaration: declaration.clone(),
            idle: Mutex::default(),
            has_answered: AtomicBool::new(false),
        })
    }

    /// Calls a method, once. Its result is field 0 of the reply.
    pub fn call(&self, method: &str, arguments: Struct) -> Result<Struct, Failure> {
        let stream = self.connection()?;
        let patience = if self.has_answered.load(Ordering::Relaxed) { TIMEOUT } else { FIRST_TIMEOUT };
        let reply = exchange(&stream, patience, method, &arguments).map_err(|error| {
            let cause = match error {
                thrift::Error::Application(error) => {
                    return Failure::Broken(format!("{method} failed: {}", error.message));
                }
                thrift::Error::Transport(error) => error.message,
                thrift::Error::Protocol(error) => error.message,
                thrift::Error::User(error) => error.to_string(),
            };
            let advice = "check 'uri', and that the metastore asks for neither Kerberos nor TLS";
            Failure::Broken(format!("no answer to {method} ({cause}); {advice}"))
        })?;
        self.has_answered.store(true, Ordering::Relaxed);
        *self.idle.lock().unwrap_or_else(PoisonError::into_inner) = Some((stream, Instant::now()));
        match reply.0.keys().find(|id| **id != 0) {
            Some(id) => Err(Failure::Thrown(*id, format!("{method} failed: {}", reply.child(*id).text(1)))),
            None => Ok(reply),
        }
    }

    pub fn error(&self, failure: Failure) -> Error {
        let (Failure::Unreachable(message) | Failure::Thrown(_, message) | Failure::Broken(message)) = failure;
        self.declaration.failure(message)
    }

    fn connection(&self) -> Result<TcpStream, Failure> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((stream, _)) = idle.filter(|(_, since)| since.elapsed() < IDLE_TIMEOUT) {
            return Ok(stream);
        }
        let mut causes = Vec::new();
        for address in &self.addresses {
            match connect(address) {
                Ok(stream) => return Ok(stream),
                Err(error) => causes.push(format!("{address} ({error})")),
            }
        }
        Err(Failure::Unreachable(format!("no answer from {}; check 'uri'", causes.join(" or "))))
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_: io::Error| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    outcome
}

fn exchange(mut stream: &TcpStream, patience: Duration, method: &str, arguments: &Struct) -> thrift::Result<Struct> {
    let mut request = Vec::new();
    let mut output = TBinaryOutputProtocol::new(&mut request, true);
    output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
    arguments.write(&mut output)?;
    output.write_message_end()?;
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))?;
    stream.write_all(&request)?;

    let mut input = TBinaryInputProtocol::new(BufReader::new(stream), true);
    if input.read_message_begin()?.message_type == TMessageType::Exception {
        return Err(thrift::Error::Application(thrift::Error::read_application_error_from_in_protocol(&mut input)?));
    }
    let reply = Struct::read(&mut input, 0)?;
    input.read_message_end().map(|()| reply)
}
