//! `\log`: a table's versions as a graph, newest first.

use std::collections::{HashMap, HashSet};

use anylake::{ErrorKind, Session};

use crate::failure::Failure;
use crate::output::escape_controls;
use crate::query::texts;
use crate::style::{Ink, Style};

/// A commit, or the moment at which an earlier version became current again without one.
#[derive(Default)]
struct Node {
    /// Unique among the nodes. That of a commit is its version.
    id: String,
    parent: String,
    version: String,
    millis: i64,
    time: String,
    description: String,
    is_restore: bool,
    labels: Vec<String>,
}

pub async fn draw(session: &Session, table: &str, style: Style) -> Result<String, Failure> {
    let mut nodes = load(session, table).await?;
    if nodes.is_empty() {
        return Ok(format!("{table} has no version yet\n"));
    }
    nodes.sort_by_key(|node| node.millis);
    nodes.reverse();
    let lines = graph(&nodes);
    let graph_width = lines.iter().map(|(lanes, _)| lanes.chars().count()).max().unwrap_or(0);
    let version_width = nodes.iter().map(|node| node.version.len()).max().unwrap_or(0);
    let line = |(lanes, node): &(String, Option<&Node>)| {
        let Some(node) = node else { return format!("{lanes}\n") };
        let labels =
            node.labels.iter().map(|label| style.paint(Ink::Green, format!(" ({})", escape_controls(label, &[]))));
        format!(
            "{lanes:graph_width$} {}  {}  {}{}\n",
            style.paint(Ink::Yellow, format!("{:>version_width$}", node.version)),
            style.paint(Ink::Dim, &node.time),
            escape_controls(&node.description, &[]),
            labels.collect::<String>()
        )
    };
    Ok(lines.iter().map(line).collect())
}

/// The nodes, with the commits oldest first.
async fn load(session: &Session, table: &str) -> Result<Vec<Node>, Failure> {
    let when = |column: &str| format!("unix_millis({column}), date_format({column}, 'yyyy-MM-dd HH:mm:ss')");
    let history = format!(
        "SELECT version, {}, operation, operationParameters['version'], operationParameters['predicate']
         FROM (DESCRIBE HISTORY {table})",
        when("timestamp")
    );
    let history = texts::<6>(session, &history).await?;
    let commits = format!("SELECT snapshot_id, parent_id, {}, operation FROM {table}.snapshots", when("committed_at"));
    let commit = |[version, parent, millis, time, description]: [String; 5]| {
        let millis = millis.parse().unwrap_or(0);
        Node { id: version.clone(), parent, version, millis, time, description, ..Node::default() }
    };
    let mut nodes: Vec<_> = texts(session, &commits).await?.into_iter().map(commit).collect();
    let places: HashMap<_, _> = nodes.iter().enumerate().map(|(place, node)| (node.id.clone(), place)).collect();

    let (mut seen, mut current) = (HashSet::new(), None::<usize>);
    for [version, millis, time, operation, restored, predicate] in history.into_iter().rev() {
        let Some(&place) = places.get(&version) else { continue };
        if seen.insert(version.clone()) {
            if let Some(previous) = current.filter(|previous| nodes[*previous].version == nodes[place].parent) {
                nodes[place].parent = nodes[previous].id.clone();
            }
            nodes[place].is_restore = !restored.is_empty();
            nodes[place].description = match predicate.trim_matches(['[', ']', '"']) {
                _ if !restored.is_empty() => format!("{operation} to {restored}"),
                "" => operation,
                predicate => format!("{operation} where {predicate:.60}"),
            };
            current = Some(place);
        } else {
            let (id, millis) = (format!("{version}#{}", nodes.len()), millis.parse().unwrap_or(0));
            let (parent, description) = (version.clone(), "restored".to_string());
            current = Some(nodes.len());
            nodes.push(Node { id, parent, version, millis, time, description, is_restore: true, labels: Vec::new() });
        }
    }
    if let Some(current) = current {
        nodes[current].labels.push("current".to_string());
    }
    for [name, kind, version] in refs(session, table).await? {
        if let Some(&place) = places.get(&version).filter(|_| name != "main") {
            nodes[place].labels.push(format!("{} {name}", kind.to_lowercase()));
        }
    }
    Ok(nodes)
}

async fn refs(session: &Session, table: &str) -> Result<Vec<[String; 3]>, Failure> {
    match texts(session, &format!("SELECT name, type, snapshot_id FROM {table}.refs")).await {
        // Not every format has branches and tags.
        Err(Failure::Statement(error)) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        outcome => outcome,
    }
}

/// The lanes of each line, with the node that it is for. A line without one joins lanes.
fn graph(nodes: &[Node]) -> Vec<(String, Option<&Node>)> {
    let known: HashSet<_> = nodes.iter().map(|node| node.id.as_str()).collect();
    // The node that each lane leads down to.
    let (mut lanes, mut lines) = (Vec::<Option<&str>>::new(), Vec::new());
    for node in nodes {
        let arriving: Vec<_> = (0..lanes.len()).filter(|lane| lanes[*lane] == Some(node.id.as_str())).collect();
        if let [first, .., last] = arriving[..] {
            let joint = |(lane, leads): (usize, &Option<&str>)| match leads {
                _ if lane == first => "├─",
                _ if lane == last => "╯ ",
                _ if arriving.contains(&lane) => "┴─",
                Some(_) if (first..last).contains(&lane) => "┼─",
                None if (first..last).contains(&lane) => "──",
                Some(_) => "│ ",
                None => "  ",
            };
            lines.push((lanes.iter().enumerate().map(joint).collect::<String>().trim_end().to_string(), None));
        }
        arriving.iter().for_each(|lane| lanes[*lane] = None);
        let own = arriving.first().copied().or(lanes.iter().position(Option::is_none)).unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(own + 1), None);
        let mark = |(lane, leads): (usize, &Option<&str>)| match leads {
            _ if lane == own && node.is_restore => "↺ ",
            _ if lane == own => "● ",
            Some(_) => "│ ",
            None => "  ",
        };
        lines.push((lanes.iter().enumerate().map(mark).collect::<String>().trim_end().to_string(), Some(node)));
        lanes[own] = known.get(node.parent.as_str()).copied();
    }
    lines
}
