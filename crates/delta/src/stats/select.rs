//! Picks a few values out of a JSON object in one pass, and builds nothing for the others.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::log::Text;

/// A set of paths into nested objects. Each has a slot, numbered in the order in which they were added.
#[derive(Debug, Default)]
pub struct Selector {
    root: Node,
    slots: usize,
}

#[derive(Debug, Default)]
struct Node {
    slot: Option<usize>,
    children: BTreeMap<String, Node>,
}

impl Selector {
    pub fn add<'a>(&mut self, path: impl IntoIterator<Item = &'a str>) {
        let node = path.into_iter().fold(&mut self.root, |node, key| node.children.entry(key.into()).or_default());
        node.slot = Some(self.slots);
        self.slots += 1;
    }

    /// The JSON text at each path. Text that is not the JSON expected has nothing at any.
    pub fn select<'a>(&self, json: &'a str) -> Vec<Option<&'a str>> {
        let mut slots = vec![None; self.slots];
        let search = Search { node: &self.root, slots: &mut slots };
        if search.deserialize(&mut serde_json::Deserializer::from_str(json)).is_err() {
            slots.fill(None);
        }
        slots
    }
}

struct Search<'s, 'a> {
    node: &'s Node,
    slots: &'s mut [Option<&'a str>],
}

impl<'a> DeserializeSeed<'a> for Search<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Search<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<Text<'a>>()? {
            match self.node.children.get(&*key) {
                Some(Node { slot: Some(slot), .. }) => self.slots[*slot] = Some(map.next_value::<&RawValue>()?.get()),
                Some(node) => map.next_value_seed(Search { node, slots: self.slots })?,
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}
