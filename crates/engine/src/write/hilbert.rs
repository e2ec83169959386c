//! The curve behind `ZORDER BY`, along which rows that are close in every one of several columns stay together.
//!
//! Each value is first replaced by its rank in a sample, so skew, long common prefixes and nulls do no harm. The
//! curve is Hilbert's: it never jumps as the Z curve does, so a file cut anywhere along it has tight bounds.

use anylake_table::FieldId;
use arrow::array::{ArrayRef, UInt64Array};
use arrow::row::{OwnedRow, Row};
use itertools::Itertools;

use super::Partitioner;
use crate::Result;

pub(crate) struct Curve {
    fields: Vec<FieldId>,
    /// One for each field.
    samples: Vec<Sample>,
}

/// Some values in order. Their first bytes are also held as numbers, which are much quicker to search.
struct Sample {
    values: Vec<OwnedRow>,
    heads: Vec<u128>,
}

const HEAD_BYTES: usize = size_of::<u128>();

fn head(value: Row<'_>) -> u128 {
    let (mut bytes, length) = ([0; HEAD_BYTES], value.data().len().min(HEAD_BYTES));
    bytes[..length].copy_from_slice(&value.data()[..length]);
    u128::from_be_bytes(bytes)
}

impl Sample {
    fn new(column: &ArrayRef) -> Result<Self> {
        let encoded = Partitioner::encode(std::slice::from_ref(column))?;
        let values = encoded.iter().map(|row| row.owned()).sorted().collect_vec();
        Ok(Self { heads: values.iter().map(|value| head(value.row())).collect(), values })
    }

    /// How many of the values are less than this one.
    fn rank(&self, value: Row<'_>) -> usize {
        let head = head(value);
        let below = self.heads.partition_point(|sampled| *sampled < head);
        if value.data().len() <= HEAD_BYTES || self.heads.get(below) != Some(&head) {
            return below;
        }
        below + self.values[below..].partition_point(|sampled| sampled.row() < value)
    }
}

impl Curve {
    /// The most fields that leave each a useful share of a position's 64 bits.
    pub const MAX_FIELDS: usize = 16;

    /// `sample` has one column for each of `fields`.
    pub fn new(fields: Vec<FieldId>, sample: &[ArrayRef]) -> Result<Self> {
        Ok(Self { fields, samples: sample.iter().map(Sample::new).collect::<Result<_>>()? })
    }

    pub(super) fn fields(&self) -> &[FieldId] {
        &self.fields
    }

    /// Each row's position along the curve.
    pub(super) fn positions(&self, columns: &[ArrayRef]) -> Result<UInt64Array> {
        let bits = (64 / columns.len() as u32).min(16);
        let encoded: Vec<_> =
            columns.iter().map(|column| Partitioner::encode(std::slice::from_ref(column))).try_collect()?;
        let mut point = vec![0; columns.len()];
        let positions = (0..columns[0].len()).map(|row| {
            for ((coordinate, values), sample) in point.iter_mut().zip(&encoded).zip(&self.samples) {
                *coordinate = ((sample.rank(values.row(row)) << bits) / (sample.values.len() + 1)) as u32;
            }
            position(&mut point, bits)
        });
        Ok(UInt64Array::from_iter_values(positions))
    }
}

/// The distance along the curve of a point whose coordinates have `bits` bits, by John Skilling's method
/// ("Programming the Hilbert curve", 2004).
fn position(point: &mut [u32], bits: u32) -> u64 {
    for level in (1..bits).rev() {
        let below = (1 << level) - 1;
        for axis in 0..point.len() {
            let is_high = point[axis] >> level & 1 == 1;
            let exchanged = if is_high { 0 } else { (point[0] ^ point[axis]) & below };
            point[axis] ^= exchanged;
            point[0] ^= if is_high { below } else { exchanged };
        }
    }
    // The interleaved bits are the Gray code of the distance.
    let interleaved =
        (0..bits).rev().flat_map(|level| point.iter().map(move |coordinate| u64::from(coordinate >> level & 1)));
    interleaved.fold(0, |distance, bit| distance << 1 | (bit ^ distance & 1))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringArray};

    use super::*;

    #[test]
    fn a_rank_counts_the_lesser_values() -> Result<()> {
        let numbers = Int64Array::from(vec![Some(7), None, Some(-3), Some(7), Some(9)]);
        let long = |end: &str| format!("a prefix that is longer than a head, {end}");
        let texts = StringArray::from(vec![Some(long("b")), None, Some("a".into()), Some(long("b")), Some(long("c"))]);
        for column in [Arc::new(numbers) as ArrayRef, Arc::new(texts)] {
            let (sample, values) = (Sample::new(&column)?, Partitioner::encode(&[column])?);
            assert_eq!(values.iter().map(|value| sample.rank(value)).collect_vec(), [2, 0, 1, 2, 4]);
        }
        Ok(())
    }

    #[test]
    fn the_curve_visits_every_cell_once_and_never_jumps() {
        for (axes, bits) in [(1, 5), (2, 4), (3, 3)] {
            let cells = (0..axes).map(|_| 0..1_u32 << bits).multi_cartesian_product();
            let path = cells.map(|cell| (position(&mut cell.clone(), bits), cell)).sorted().collect_vec();
            assert!(path.iter().map(|(position, _)| *position).eq(0..1 << (axes * bits)));
            for ((_, from), (_, to)) in path.iter().tuple_windows() {
                assert_eq!(from.iter().zip(to).map(|(a, b)| a.abs_diff(*b)).sum::<u32>(), 1, "{from:?} to {to:?}");
            }
        }
    }
}
