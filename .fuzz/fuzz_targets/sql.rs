#![no_main]

use anylake_sql::{is_complete, parse, parse_sort_order, parse_type, split, type_to_sql, with_deep_stack};

libfuzzer_sys::fuzz_target!(|text: &str| {
    with_deep_stack(|| {
        is_complete(text);
        split(text).for_each(|(statement, _)| drop(parse(statement)));
        drop(parse_sort_order(text));
        if let Ok(ty) = parse_type(text) {
            assert!(parse_type(&type_to_sql(&ty)).is_ok());
        }
    });
});
