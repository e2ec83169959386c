use std::io::Cursor;

use anylake::datafusion::arrow::array::AsArray;
use anylake::datafusion::arrow::ipc::reader::StreamReader;

use crate::Desk;

const ROWS: &str = r#"SELECT * FROM (VALUES (1, 'a,"b"|c'), (20, ''), (NULL, NULL)) AS t(n, s)"#;
const NO_ROWS: &str = "SELECT 1 AS n WHERE false";

#[test]
fn csv_quotes_what_it_must_and_tells_null_from_empty() {
    let desk = Desk::new();
    assert_eq!(desk.print("csv", ROWS), "n,s\n1,\"a,\"\"b\"\"|c\"\n20,\"\"\n,\n");
    assert_eq!(desk.print("csv", NO_ROWS), "n\n");
    assert_eq!(desk.print("csv", "SELECT array(1, 2) AS a, 'x\\ny' AS s"), "a,s\n\"[1, 2]\",\"x\ny\"\n");
}

#[test]
fn json_is_an_array_and_ndjson_a_line_for_each_row() {
    let desk = Desk::new();
    let objects = [r#"{"n":1,"s":"a,\"b\"|c"}"#, r#"{"n":20,"s":""}"#, r#"{"n":null,"s":null}"#];
    assert_eq!(desk.print("json", ROWS), format!("[{}]\n", objects.join(",")));
    assert_eq!(desk.print("ndjson", ROWS), format!("{}\n", objects.join("\n")));
    assert_eq!((desk.print("json", NO_ROWS).as_str(), desk.print("ndjson", NO_ROWS).as_str()), ("[]\n", ""));
}

#[test]
fn json_keeps_what_it_has_no_syntax_for() {
    let sql =
        "SELECT CAST('NaN' AS DOUBLE) AS a, CAST('-inf' AS FLOAT) AS b, CAST(0.1 AS FLOAT) AS c, map(7, 'x') AS m";
    assert_eq!(Desk::new().print("ndjson", sql), "{\"a\":\"NaN\",\"b\":\"-Infinity\",\"c\":0.1,\"m\":{\"7\":\"x\"}}\n");
}

#[test]
fn markdown_escapes_its_bars() {
    let expected = "| n | s |\n| ---: | --- |\n| 1 | a,\"b\"\\|c |\n| 20 |  |\n| NULL | NULL |\n";
    assert_eq!(Desk::new().print("markdown", ROWS), expected);
}

#[test]
fn arrow_is_one_stream_for_each_statement_with_columns() {
    let script = format!("SET anylake.pruning = true; {NO_ROWS}; SELECT CAST('x' AS STRING) AS s");
    let mut bytes = Cursor::new(Desk::new().run(&["--format", "arrow", "-c", &script]).bytes);
    let first = StreamReader::try_new(&mut bytes, None).unwrap();
    assert_eq!(first.schema().field(0).name(), "n");
    assert_eq!(first.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 0);
    let second: Vec<_> = StreamReader::try_new(&mut bytes, None).unwrap().map(Result::unwrap).collect();
    assert_eq!(second[0].column(0).as_string::<i32>().value(0), "x");
    assert_eq!(bytes.position() as usize, bytes.get_ref().len());
}

#[test]
fn a_table_aligns_numbers_and_disarms_control_characters() {
    let expected = "\
┌─────┬────────────┐
│   n │ s          │
│ int │ string     │
├─────┼────────────┤
│   1 │ \\u{1b}[2J! │
│  20 │ a\\nb       │
└─────┴────────────┘
";
    assert_eq!(
        Desk::new().print("table", "SELECT * FROM (VALUES (1, '\u{1b}[2J!'), (20, 'a\nb')) AS t(n, s)"),
        expected
    );
}

#[test]
fn a_table_shows_nested_values_and_their_types() {
    let table = Desk::new().print("table", "SELECT array('a, b', NULL) AS l, named_struct('m', map('k', 1)) AS s");
    assert!(table.contains("│ array<string>  │ struct<m:map<string,int>> │"), "{table}");
    assert!(table.contains("│ ['a, b', NULL] │ {m: {'k': 1}}             │"), "{table}");
}

#[test]
fn only_a_table_leaves_rows_out_and_it_says_so() {
    let (desk, sql) = (Desk::new(), "SELECT * FROM range(20000) ORDER BY 1");
    let table = desk.print("table", sql);
    let shown: Vec<u32> = table.lines().filter_map(|line| line.trim_matches(['│', ' ']).parse().ok()).collect();
    assert_eq!(shown, (0..500).chain(19_500..20_000).collect::<Vec<_>>());
    assert!(table.contains("1000 of 20000 rows shown"));
    for (format, header_lines) in [("csv", 1), ("markdown", 2), ("ndjson", 0)] {
        assert_eq!(desk.print(format, sql).lines().count(), 20_000 + header_lines, "{format}");
    }
}
