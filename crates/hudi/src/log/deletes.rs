//! Delete blocks: a version, a length, and one Avro `HoodieDeleteRecordList`.

use anylake_table::{Type, Value};
use bytes::{Buf, BufMut, Bytes};

/// Earlier versions hold Java objects, serialised by Kryo.
pub(super) const VERSION: u32 = 3;

/// The branch of the union of ordering values that holds an int.
const INT: i64 = 2;
const ARRAY: i64 = 12;
/// The scale of every decimal in that union.
const DECIMAL_SCALE: u32 = 15;

#[derive(Debug, PartialEq)]
pub(super) struct Delete {
    pub key: String,
    /// One value for each ordering field, or none if the delete holds whatever the row's are.
    pub ordering: Vec<Option<Value>>,
}

impl Delete {
    /// One ordering value as a column of type `ty` would hold it.
    pub fn ordering_value(&self, index: usize, ty: &Type) -> Option<Value> {
        match (self.ordering.get(index)?.clone()?, ty) {
            (Value::Decimal(digits), Type::Decimal { scale, .. }) => {
                let factor = 10_i128.pow(DECIMAL_SCALE.abs_diff((*scale).into()));
                (if u32::from(*scale) > DECIMAL_SCALE { digits.checked_mul(factor) } else { Some(digits / factor) })
                    .map(Value::Decimal)
            }
            (value, _) => Some(value),
        }
    }
}

/// Deletes that hold whatever the ordering values are, as those of Spark's `DELETE` do.
pub(super) fn encode(partition_path: &str, keys: &[&str]) -> Bytes {
    let mut list = Vec::new();
    put_long(&mut list, keys.len() as i64);
    for key in keys {
        for text in [key, partition_path] {
            put_long(&mut list, 1);
            put_long(&mut list, text.len() as i64);
            list.put_slice(text.as_bytes());
        }
        put_long(&mut list, INT);
        put_long(&mut list, 0);
    }
    put_long(&mut list, 0);
    [&VERSION.to_be_bytes()[..], &(list.len() as u32).to_be_bytes(), &list].concat().into()
}

fn put_long(output: &mut Vec<u8>, number: i64) {
    let mut zigzag = (number << 1 ^ number >> 63).cast_unsigned();
    while zigzag >= 0x80 {
        output.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    output.push(zigzag as u8);
}

/// Gives `None` if the content is not such a list.
pub(super) fn decode(content: &[u8]) -> Option<Vec<Delete>> {
    Datum(content.get(8..)?).array(|datum| {
        let (key, _partition_path) = (datum.optional_text()?, datum.optional_text()?);
        let ordering = match datum.long()? {
            ARRAY if datum.long()? == 0 => Vec::new(),
            ARRAY => datum.array(|datum| datum.long().and_then(|branch| datum.value(branch)))?,
            // Only the int 0 stands for "always". The long 0 is an ordinary value.
            branch => match datum.value(branch)? {
                Some(Value::Int(0)) if branch == INT => Vec::new(),
                value => value.into_iter().map(Some).collect(),
            },
        };
        Some(Delete { key: key?, ordering })
    })
}

/// The rest of an Avro datum. Reading it by hand makes no tree of values for each of a million deletes.
struct Datum<'a>(&'a [u8]);

impl<'a> Datum<'a> {
    fn long(&mut self) -> Option<i64> {
        let mut zigzag = 0_u64;
        for shift in (0..64).step_by(7) {
            let byte = self.0.try_get_u8().ok()?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        None
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.long()?).ok()?;
        self.0.split_off(..length)
    }

    fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?.into()).ok()
    }

    fn optional_text(&mut self) -> Option<Option<String>> {
        if self.long()? == 0 { Some(None) } else { self.text().map(Some) }
    }

    fn array<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let count = self.long()?;
            match count {
                0 => return Some(items),
                ..0 => drop(self.long()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                items.push(item(self)?);
            }
        }
    }

    /// The branches are null, boolean, int, long, float, double, bytes, string, date, decimal, time and timestamp.
    /// Inside an array, one more is a date again.
    fn value(&mut self, branch: i64) -> Option<Option<Value>> {
        Some(Some(match branch {
            0 => return Some(None),
            1 => Value::Boolean(self.0.try_get_u8().ok()? != 0),
            2 | 3 | 8 | 10 | 11 | 12 => Value::Int(self.long()?),
            4 => Value::Float(self.0.try_get_f32_le().ok()?.into()),
            5 => Value::Float(self.0.try_get_f64_le().ok()?),
            6 => Value::Binary(self.bytes()?.into()),
            7 => Value::String(self.text()?),
            9 => Value::decimal_from_bytes(self.bytes()?)?,
            _ => return None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn ordering_of(value: &[u8]) -> Vec<Option<Value>> {
        let content = [&[0, 0, 0, 3, 0, 0, 0, 0, 2, 2, 2, b'k', 2, 0], value, &[0]].concat();
        decode(&content).unwrap().remove(0).ordering
    }

    #[test]
    fn only_the_int_zero_is_unconditional() {
        assert!(encode("", &["k"]).ends_with(&[4, 0, 0]));
        assert_eq!(ordering_of(&[4, 0]), []);
        assert_eq!(ordering_of(&[6, 0]), [Some(Value::Int(0))]);
        assert_eq!(
            ordering_of(&[24, 2, 4, 6, 5, 14, 2, b'x', 0]),
            [Some(Value::Int(-3)), Some(Value::String("x".into()))]
        );
    }

    proptest! {
        #[test]
        fn reads_what_it_writes(keys in prop::collection::vec(".{0,200}", 1..80), path: String) {
            let content = encode(&path, &keys.iter().map(String::as_str).collect::<Vec<_>>());
            let expected: Vec<_> = keys.into_iter().map(|key| Delete { key, ordering: Vec::new() }).collect();
            prop_assert_eq!(decode(&content), Some(expected));
        }

        #[test]
        fn noise_yields_no_more_deletes_than_it_has_bytes(noise: Vec<u8>) {
            prop_assert!(decode(&noise).unwrap_or_default().len() <= noise.len());
        }
    }
}
