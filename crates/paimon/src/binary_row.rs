//! Paimon's binary rows, in which manifests hold partitions, keys and bounds.
//!
//! After a big-endian count of fields comes the row: a byte for its kind and a null bit for each field, padded to whole
//! words; a little-endian word for each field; and the values that do not fit in their word.

use anylake_table::{TimeUnit, Type, Value};

use crate::schema::Column;

const WORD: usize = 8;
const KIND_BITS: usize = 8;
const MAX_INLINE_DIGITS: u8 = 18;
const MAX_INLINE_FRACTION: u32 = 3;

#[derive(Clone, Copy)]
pub(crate) struct BinaryRow<'a> {
    pub fields: usize,
    bytes: &'a [u8],
}

impl<'a> BinaryRow<'a> {
    pub fn new(serialized: &'a [u8]) -> Option<Self> {
        let (count, bytes) = serialized.split_first_chunk()?;
        Some(Self { fields: u32::from_be_bytes(*count) as usize, bytes })
    }

    /// All the values of a row of `columns`, or `None` if it is no such row.
    pub fn decode(serialized: &[u8], columns: &[Column]) -> Option<Vec<Option<Value>>> {
        let row = BinaryRow::new(serialized).filter(|row| row.fields == columns.len())?;
        columns.iter().enumerate().map(|(index, column)| row.get(index, column)).collect()
    }

    /// One field, or `None` if it cannot be decoded.
    pub fn get(&self, index: usize, column: &Column) -> Option<Option<Value>> {
        let bit = KIND_BITS + index;
        if self.bytes.get(bit / 8).filter(|_| index < self.fields)? >> (bit % 8) & 1 == 1 {
            return Some(None);
        }
        let slot = ((KIND_BITS + self.fields).div_ceil(64) + index) * WORD;
        let word = self.word(slot)?;
        Some(Some(match column.ty {
            Type::Boolean => Value::Boolean(word as u8 != 0),
            Type::Byte => Value::Int((word as i8).into()),
            Type::Short => Value::Int((word as i16).into()),
            Type::Int | Type::Date => Value::Int((word as i32).into()),
            Type::Long => Value::Int(word as i64),
            Type::Time => Value::Int(i64::from(word as i32) * 1000),
            Type::Float => Value::Float(f32::from_bits(word as u32).into()),
            Type::Double => Value::Float(f64::from_bits(word)),
            Type::Decimal { precision: ..=MAX_INLINE_DIGITS, .. } => Value::Decimal((word as i64).into()),
            Type::Decimal { .. } => Value::decimal_from_bytes(self.variable(slot, word)?)?,
            Type::String => Value::String(str::from_utf8(self.variable(slot, word)?).ok()?.to_string()),
            Type::Binary => Value::Binary(self.variable(slot, word)?.to_vec()),
            Type::Timestamp { unit, .. } => Value::Int(self.timestamp(word, column.width.size, unit)?),
            _ => return None,
        }))
    }

    fn word(&self, offset: usize) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?))
    }

    /// Up to seven bytes lie in the word itself, under a mark and their length. Else it holds an offset and a length.
    fn variable(&self, slot: usize, word: u64) -> Option<&'a [u8]> {
        match word.to_le_bytes()[7] {
            marked @ 0x80.. => self.bytes.get(slot..slot + WORD - 1)?.get(..usize::from(marked & 0x7f)),
            _ => self.bytes.get((word >> 32) as usize..)?.get(..word as u32 as usize),
        }
    }

    /// The word holds either the milliseconds, or their offset and the nanoseconds beyond them.
    fn timestamp(&self, word: u64, digits: u32, unit: TimeUnit) -> Option<i64> {
        let (millis, nanos) = match digits {
            ..=MAX_INLINE_FRACTION => (word as i64, 0),
            _ => (self.word((word >> 32) as usize)? as i64, word as u32),
        };
        let nanos = i128::from(millis) * 1_000_000 + i128::from(nanos);
        nanos.div_euclid((1_000_000_000 / unit.per_second()).into()).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use anylake_table::FieldId;
    use proptest::prelude::*;

    use super::*;
    use crate::types::Width;

    fn columns() -> Vec<Column> {
        let decimal = |precision| Type::Decimal { precision, scale: 2 };
        let types = [
            (Type::Short, 0),
            (Type::Int, 0),
            (Type::String, 9),
            (Type::String, 9),
            (decimal(18), 0),
            (decimal(19), 0),
            (Type::TIMESTAMP, 3),
            (Type::TIMESTAMP, 6),
            (Type::Time, 3),
        ];
        let column =
            |(ty, size)| Column { id: FieldId(0), name: "c".into(), ty, width: Width { size, is_padded: false } };
        types.map(column).into()
    }

    fn row() -> Vec<u8> {
        let words: [[u8; 8]; 13] = [
            [0, 0b10, 0, 0, 0, 0, 0, 0],
            [0xfe, 0xff, 0, 0, 0, 0, 0, 0],
            [0; 8],
            *b"abc\0\0\0\0\x83",
            [8, 0, 0, 0, 80, 0, 0, 0],
            (-150_i64).to_le_bytes(),
            [2, 0, 0, 0, 88, 0, 0, 0],
            (-1_i64).to_le_bytes(),
            (96 << 32 | 7000_u64).to_le_bytes(),
            1500_u64.to_le_bytes(),
            *b"abcdefgh",
            [0xff, 0x00, 0, 0, 0, 0, 0, 0],
            (-2_i64).to_le_bytes(),
        ];
        [&9_u32.to_be_bytes()[..], words.as_flattened()].concat()
    }

    #[test]
    fn decodes_inline_and_trailing_values() {
        let (int, text) = (|n| Some(Value::Int(n)), |text: &str| Some(Value::String(text.into())));
        let decimal = |digits| Some(Value::Decimal(digits));
        let expected = [
            int(-2),
            None,
            text("abc"),
            text("abcdefgh"),
            decimal(-150),
            decimal(-256),
            int(-1000),
            int(-1993),
            int(1_500_000),
        ];
        assert_eq!(BinaryRow::decode(&row(), &columns()).unwrap(), expected);
        assert_eq!(BinaryRow::decode(&row(), &columns()[1..]), None);
    }

    #[test]
    fn the_null_bits_of_57_fields_take_two_words() {
        let mut row = [&57_u32.to_be_bytes()[..], &[0; 59 * 8]].concat();
        (row[4 + 8], row[4 + 16]) = (1, 5);
        let (row, int) = (BinaryRow::new(&row).unwrap(), &columns()[1]);
        assert_eq!(
            (row.get(0, int), row.get(56, int), row.get(57, int)),
            (Some(Some(Value::Int(5))), Some(None), None)
        );
    }

    proptest! {
        #[test]
        fn a_cut_row_is_no_row_whatever_else_is_damaged(at in 0..108_usize, byte: u8, length in 0..84_usize) {
            let mut row = row();
            row[at] = byte;
            let _ = BinaryRow::decode(&row, &columns());
            prop_assume!(at > 5);
            prop_assert_eq!(BinaryRow::decode(&row[..length], &columns()), None);
        }
    }
}
