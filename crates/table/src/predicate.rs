//! The part of a filter that statistics can answer.

use std::cmp::Ordering;

use itertools::Itertools;

use crate::{ColumnStats, FieldId, FileStats, Value};

/// How a field compares with a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl Comparison {
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::NotEq => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::LtEq => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::GtEq => order.is_ge(),
        }
    }

    /// The comparison that holds, for values that are not null, exactly when this one does not.
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }
}

/// A condition on rows, with negation pushed down to its leaves. A row matches where SQL would say TRUE.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Predicate {
    #[default]
    True,
    False,
    /// A condition that cannot be expressed here. Any row may match it, and none must.
    Unknown,
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
    IsNull(FieldId),
    IsNotNull(FieldId),
    Compare(FieldId, Comparison, Value),
    In(FieldId, Vec<Value>),
    StartsWith(FieldId, String),
}

impl Predicate {
    /// The fields whose statistics can decide this predicate.
    pub fn fields(&self) -> Vec<FieldId> {
        match self {
            Self::And(terms) | Self::Or(terms) => terms.iter().flat_map(Self::fields).unique().collect(),
            leaf => leaf.field().into_iter().collect(),
        }
    }

    pub(crate) fn field(&self) -> Option<FieldId> {
        match self {
            Self::True | Self::False | Self::Unknown | Self::And(_) | Self::Or(_) => None,
            Self::IsNull(id)
            | Self::IsNotNull(id)
            | Self::Compare(id, ..)
            | Self::In(id, _)
            | Self::StartsWith(id, _) => Some(*id),
        }
    }

    /// Whether a file with these statistics could hold a matching row. `false` is a proof; `true` is not.
    pub fn may_match(&self, file: &FileStats) -> bool {
        self.may_match_unless_nan(file, &|_| false)
    }

    /// Leaves aside the rows that have NaN in a field for which a term beside this one rejects it. Where NaNs are not
    /// counted `x >= 1` may match any file, while `x >= 1 AND x <= 2` does not.
    fn may_match_unless_nan(&self, file: &FileStats, is_rejected: &dyn Fn(FieldId) -> bool) -> bool {
        match self {
            Self::False => false,
            Self::And(terms) => {
                let is_rejected = |id| is_rejected(id) || self.rejects_nan(id);
                terms.iter().all(|term| term.may_match_unless_nan(file, &is_rejected))
            }
            Self::Or(terms) => terms.iter().any(|term| term.may_match_unless_nan(file, is_rejected)),
            Self::Compare(id, _, Value::Float(_)) if is_rejected(*id) => {
                file.get(*id).is_none_or(|column| self.may_hold(&ColumnStats { nans: Some(0), ..column.clone() }))
            }
            leaf => leaf.field().and_then(|id| file.get(id)).is_none_or(|column| leaf.may_hold(column)),
        }
    }

    fn rejects_nan(&self, field: FieldId) -> bool {
        match self {
            Self::And(terms) => terms.iter().any(|term| term.rejects_nan(field)),
            Self::Compare(id, comparison, literal) if *id == field => {
                Value::Float(f64::NAN).compare(literal).is_some_and(|order| !comparison.accepts(order))
            }
            _ => false,
        }
    }

    /// Whether every row of a file with these statistics matches. `true` is a proof; `false` is not.
    pub fn must_match(&self, file: &FileStats) -> bool {
        match self {
            Self::True => true,
            Self::And(terms) => terms.iter().all(|term| term.must_match(file)),
            Self::Or(terms) => terms.iter().any(|term| term.must_match(file)),
            leaf => leaf.field().and_then(|id| file.get(id)).is_some_and(|column| leaf.must_hold(column)),
        }
    }

    fn may_hold(&self, column: &ColumnStats) -> bool {
        match self {
            Self::IsNull(_) => column.nulls != Some(0),
            _ if column.is_all_null() => false,
            Self::Compare(_, comparison, literal) => may_compare(column, *comparison, literal),
            Self::In(_, literals) => literals.iter().any(|literal| may_compare(column, Comparison::Eq, literal)),
            Self::StartsWith(_, prefix) => {
                let (lower, upper) = column.bounds();
                prefix_order(lower, prefix).is_none_or(Ordering::is_le)
                    && prefix_order(upper, prefix).is_none_or(Ordering::is_ge)
            }
            _ => true,
        }
    }

    fn must_hold(&self, column: &ColumnStats) -> bool {
        match self {
            Self::IsNull(_) => column.is_all_null(),
            _ if column.nulls != Some(0) => false,
            Self::IsNotNull(_) => true,
            Self::Compare(_, comparison, literal) => !may_compare(column, comparison.negated(), literal),
            Self::In(_, literals) => literals.iter().any(|literal| !may_compare(column, Comparison::NotEq, literal)),
            Self::StartsWith(_, prefix) => {
                let (lower, upper) = column.bounds();
                [lower, upper].iter().all(|bound| prefix_order(*bound, prefix) == Some(Ordering::Equal))
            }
            _ => false,
        }
    }
}

/// Whether some value of the column could stand in this comparison to `literal`.
fn may_compare(column: &ColumnStats, comparison: Comparison, literal: &Value) -> bool {
    // Bounds leave NaN out, while SQL orders it above every number.
    let nan_order = Value::Float(f64::NAN).compare(literal).filter(|_| column.nans != Some(0));
    if nan_order.is_some_and(|order| comparison.accepts(order)) {
        return true;
    }
    let (lower, upper) = column.bounds();
    let least = lower.and_then(|lower| lower.compare(literal)).unwrap_or(Ordering::Less);
    let greatest = upper.and_then(|upper| upper.compare(literal)).unwrap_or(Ordering::Greater);
    [Ordering::Less, Ordering::Equal, Ordering::Greater]
        .into_iter()
        .any(|order| (least..=greatest).contains(&order) && comparison.accepts(order))
}

/// How a bound, cut to the length of `prefix`, compares with it.
fn prefix_order(bound: Option<&Value>, prefix: &str) -> Option<Ordering> {
    let Value::String(text) = bound? else { return None };
    Some(text.as_bytes()[..text.len().min(prefix.len())].cmp(prefix.as_bytes()))
}
