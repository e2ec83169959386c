//! As much of Avro as manifests need.
//!
//! A general library builds a tree of values for every record, which costs more than all the rest of planning, and
//! rewrites schemas without the attributes that Iceberg depends on.

mod container;
mod decoder;
mod encoder;
mod shape;

pub(crate) use container::{Reader, Writer};
pub(crate) use decoder::{Decoder, Scalar};
pub(crate) use encoder::{Encode, RecordEncoder, array_of, encode_array};
pub(crate) use shape::{Member, Shape};

/// The result of decoding, which on failure says what is wrong with the file.
pub(crate) type Decoded<T> = Result<T, &'static str>;
