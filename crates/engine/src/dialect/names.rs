//! How names match.

use itertools::Itertools;

/// Up to this many names are listed in an error.
const MAX_LISTED: usize = 20;

/// Names match without regard to case.
pub(crate) fn same_name(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other) || (!one.is_ascii() && one.to_lowercase() == other.to_lowercase())
}

/// The end of a message about the unknown name `wanted`: the nearest of the `known` ones, or else all of them.
pub(crate) fn suggestion(wanted: &str, known: &[&str], plural: &str) -> String {
    let distance = |name: &str| strsim::osa_distance(&wanted.to_lowercase(), &name.to_lowercase());
    match known.iter().min_by_key(|name| distance(name)) {
        Some(nearest) if distance(nearest) <= (wanted.len() / 3).min(3) => format!("; did you mean '{nearest}'?"),
        Some(_) if known.len() <= MAX_LISTED => format!("; the {plural} are: {}", known.iter().join(", ")),
        _ => String::new(),
    }
}
