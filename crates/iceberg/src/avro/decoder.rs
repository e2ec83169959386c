//! Reads values in place, guided by the writer's schema.

use super::{Decoded, Member, Shape};

const CUT_SHORT: &str = "it is cut short";
const WRONG_TYPE: &str = "a field has the wrong type";

/// A value that holds no others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scalar<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Bytes(&'a [u8]),
}

/// A position in some encoded values. Methods that take a shape look through unions, so that any field may be null.
pub(crate) struct Decoder<'a> {
    rest: &'a [u8],
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub fn scalar(&mut self, shape: &Shape) -> Decoded<Scalar<'a>> {
        Ok(match self.branch(shape)? {
            Shape::Null => Scalar::Null,
            Shape::Boolean => Scalar::Boolean(self.take_array::<1>()? != [0]),
            Shape::Integer => Scalar::Integer(self.varint()?),
            Shape::Float => Scalar::Float(f32::from_le_bytes(self.take_array()?).into()),
            Shape::Double => Scalar::Float(f64::from_le_bytes(self.take_array()?)),
            Shape::Bytes => Scalar::Bytes(self.sized()?),
            Shape::Fixed(length) => Scalar::Bytes(self.take(*length)?),
            Shape::Array(_) | Shape::Union(_) | Shape::Record(_) => return Err(WRONG_TYPE),
        })
    }

    pub fn boolean(&mut self, shape: &Shape) -> Decoded<Option<bool>> {
        match self.scalar(shape)? {
            Scalar::Null => Ok(None),
            Scalar::Boolean(value) => Ok(Some(value)),
            _ => Err(WRONG_TYPE),
        }
    }

    pub fn integer<T: TryFrom<i64>>(&mut self, shape: &Shape) -> Decoded<Option<T>> {
        match self.branch(shape)? {
            Shape::Null => Ok(None),
            Shape::Integer => T::try_from(self.varint()?).map(Some).map_err(|_| "a number is out of range"),
            _ => Err(WRONG_TYPE),
        }
    }

    /// A count, where writers use a negative number for "unknown".
    pub fn count(&mut self, shape: &Shape) -> Decoded<Option<u64>> {
        Ok(self.integer::<i64>(shape)?.and_then(|count| count.try_into().ok()))
    }

    pub fn bytes(&mut self, shape: &Shape) -> Decoded<Option<Vec<u8>>> {
        match self.scalar(shape)? {
            Scalar::Null => Ok(None),
            Scalar::Bytes(bytes) => Ok(Some(bytes.to_vec())),
            _ => Err(WRONG_TYPE),
        }
    }

    pub fn text(&mut self, shape: &Shape) -> Decoded<Option<String>> {
        self.bytes(shape)?.map(String::from_utf8).transpose().map_err(|_| "a string is not UTF-8")
    }

    /// The fields of the record that comes next. The caller reads or skips each of them.
    pub fn record<'s>(&mut self, shape: &'s Shape) -> Decoded<&'s [Member]> {
        match self.branch(shape)? {
            Shape::Null => Ok(&[]),
            Shape::Record(members) => Ok(members),
            _ => Err(WRONG_TYPE),
        }
    }

    /// Calls `read` for each item of an array.
    pub fn each(&mut self, shape: &Shape, mut read: impl FnMut(&mut Self, &Shape) -> Decoded<()>) -> Decoded<()> {
        match self.branch(shape)? {
            Shape::Null => Ok(()),
            Shape::Array(item) => self.blocks(|decoder| read(decoder, item)),
            _ => Err(WRONG_TYPE),
        }
    }

    pub fn list<T>(&mut self, shape: &Shape, read: impl Fn(&mut Self, &Shape) -> Decoded<T>) -> Decoded<Vec<T>> {
        let mut items = Vec::new();
        self.each(shape, |decoder, item| read(decoder, item).map(|item| items.push(item)))?;
        Ok(items)
    }

    #[inline]
    pub fn skip(&mut self, shape: &Shape) -> Decoded<()> {
        match shape {
            Shape::Integer => self.varint().map(drop),
            Shape::Bytes => self.sized().map(drop),
            other => self.skip_any(other),
        }
    }

    fn skip_any(&mut self, shape: &Shape) -> Decoded<()> {
        match self.branch(shape)? {
            Shape::Array(item) => self.blocks(|decoder| decoder.skip(item)),
            Shape::Record(members) => members.iter().try_for_each(|member| self.skip(&member.shape)),
            scalar => self.scalar(scalar).map(drop),
        }
    }

    /// Calls `read` for each item of an array or a map, which come in counted blocks.
    pub(super) fn blocks(&mut self, mut read: impl FnMut(&mut Self) -> Decoded<()>) -> Decoded<()> {
        loop {
            let count = self.varint()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                let _size_in_bytes = self.varint()?;
            }
            self.repeat(count.unsigned_abs(), &mut read)?;
        }
    }

    /// Reads `count` values. Each must take up some bytes, so that a false count cannot keep us here.
    pub(super) fn repeat(&mut self, count: u64, mut read: impl FnMut(&mut Self) -> Decoded<()>) -> Decoded<()> {
        for _ in 0..count {
            let before = self.remaining();
            read(self)?;
            if self.remaining() == before {
                return Err("it has a list of empty values");
            }
        }
        Ok(())
    }

    #[inline]
    fn branch<'s>(&mut self, shape: &'s Shape) -> Decoded<&'s Shape> {
        let Shape::Union(branches) = shape else { return Ok(shape) };
        usize::try_from(self.varint()?).ok().and_then(|index| branches.get(index)).ok_or("a union has no such branch")
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Decoded<i64> {
        let mut zigzag = 0_u64;
        for (index, byte) in self.rest.iter().take(10).enumerate() {
            zigzag |= u64::from(byte & 0x7f) << (7 * index);
            if byte & 0x80 == 0 {
                self.rest = &self.rest[index + 1..];
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(CUT_SHORT)
    }

    /// Bytes that follow their length.
    #[inline]
    pub(super) fn sized(&mut self) -> Decoded<&'a [u8]> {
        let length = usize::try_from(self.varint()?).map_err(|_| "a length is negative")?;
        self.take(length)
    }

    #[inline]
    fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        self.rest.split_off(..length).ok_or(CUT_SHORT)
    }

    pub(super) fn take_array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| CUT_SHORT)
    }
}
