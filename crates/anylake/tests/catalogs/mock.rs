//! An HTTP server on loopback that answers one request at a time, from a state that the test can see and change.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value as Json;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// By name in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// A status and a body, or `None` to hang up.
pub type Reply = Option<(u16, Json)>;

/// What goes wrong with a commit.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub is_applied: bool,
    /// With none, the server hangs up.
    pub status: Option<u16>,
}

pub struct Mock<S> {
    pub url: String,
    state: Arc<Mutex<S>>,
}

impl<S: Send + 'static> Mock<S> {
    pub fn start(state: S, answer: fn(&mut S, &Request) -> Reply) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::new(Mutex::new(state)) };
        let state = Arc::clone(&mock.state);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let reply = read(&stream).and_then(|request| answer(&mut state.lock().unwrap(), &request));
                if let Some((status, body)) = reply {
                    let _ =
                        stream.write_all(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}").as_bytes());
                }
            }
        });
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, S> {
        self.state.lock().unwrap()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first()?.split(' ').map(String::from);
    let pairs = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = pairs.map(|(name, value)| (name.to_lowercase(), value.to_string())).collect();
    let mut body = String::new();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut body).ok()?;
    Some(Request { method: words.next()?, path: words.next()?, headers, body })
}
