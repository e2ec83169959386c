//! A table takes in files that it did not write: `SHALLOW CLONE`, `CONVERT TO DELTA` and `add_files`.
//!
//! A [`Lender`]'s files are listed and their footers read (`survey`). Each gets the partition that can be proven for it
//! (`partitions`). That makes an [`Offer`], whose loan the borrower's format accepts or refuses. No row is read.

mod add_files;
mod convert;
mod lender;
mod offer;
mod partitions;
mod survey;

pub(crate) use add_files::add_files;
pub(crate) use convert::convert;
pub(crate) use lender::Lender;
pub(crate) use offer::Offer;
