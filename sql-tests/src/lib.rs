//! The sqllogictest suite of anylake.
