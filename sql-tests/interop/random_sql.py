"""Random expressions and queries, from a grammar in which `<name>` stands for any one of that name's alternatives."""

import re
from random import Random

# Few values, close together, so that random comparisons are often on an edge.
VALUES = {
    "INT": "-300|-2|-1|0|1|2|3|127|128",
    "BIGINT": "-1L|0L|1L|2L|3000000000L",
    "DECIMAL(6, 2)": "-1.50|-0.49|0.00|0.50|1.00|1.49|2.00|15.25",
    "DOUBLE": "-1.5D|-0.0D|0D|0.5D|1D|2.5D|double('NaN')",
    "STRING": "''|'a'|'ab'|'A b'|'a_b'|'b%'|'é'|'1'",
    "BOOLEAN": "true|false",
    "DATE": "DATE '1969-12-31'|DATE '2024-02-29'|DATE '2024-12-31'|DATE '2025-01-01'",
    "TIMESTAMP": "TIMESTAMP '1969-12-31 23:59:59.5'|TIMESTAMP '2024-11-03 01:30:00'"
    "|TIMESTAMP '2024-12-31 23:30:00'|TIMESTAMP '2025-01-01 00:00:00'",
}
COLUMNS = dict(zip(("i", "l", "n", "d", "s", "b", "dt", "ts"), VALUES, strict=True))

# What an expression is once it is deep enough: a column, and less often a constant.
LEAVES = {
    "int": "i;i;l;l;id;<INT>;<BIGINT>;int(NULL)",
    "dec": "n;n;n;<DECIMAL(6, 2)>",
    "dbl": "d;d;d;<DOUBLE>",
    "str": "s;s;s;<STRING>;string(NULL)",
    "day": "dt;dt;<DATE>",
    "time": "ts;ts;<TIMESTAMP>",
    "bool": "b;i = <INT>;i IN (<INT>, <INT>);i NOT IN (<INT>, <INT>, <INT>, <INT>);n <op> <DECIMAL(6, 2)>;s IS NULL",
}
EXPRESSIONS = {
    "op": "=;=;<>;<;<=;>;>=;<=>",
    "not": ";NOT",
    "int": """<int> + <int>; <int> - <int>; <int> * <INT>; <int> % 3; <int> DIV 2; - <int>; abs(<int>); <int> & <int>;
        <int> | <int>; <int> ^ <int>; try_cast(<int> AS TINYINT); bigint(<dec>); floor(<dec>); ceil(<dec>);
        try_cast(<str> AS INT); length(<str>); instr(<str>, <str>); year(<day>); year(<time>); month(<day>);
        hour(<time>); datediff(<day>, <day>); bigint(<time>) % 100000; int(<bool>); pmod(<int>, 3);
        coalesce(<int>, <int>); nullif(<int>, <int>); greatest(<int>, <int>); if(<bool>, <int>, <int>);
        CASE <int> WHEN <INT> THEN <int> WHEN <int> THEN <INT> END; CASE <dbl> WHEN <DOUBLE> THEN 1 ELSE 2 END""",
    "dec": """<dec> + <dec>; <dec> - <int>; <dec> * <DECIMAL(6, 2)>; <dec> % 1; <dec> % 0.3; - <dec>; abs(<dec>);
        round(<dec>); round(<dec>, 1); round(<dec>, -1); try_cast(<dec> AS DECIMAL(2, 1)); n / 3;
        try_cast(<int> AS DECIMAL(3, 1)); coalesce(<dec>, <int>); least(<dec>, <dec>); if(<bool>, <dec>, <dec>)""",
    "dbl": """<dbl> + <dbl>; <dbl> * <dbl>; - <dbl>; abs(<dbl>); <int> / 4; double(<dec>); double(<int>);
        coalesce(<dbl>, <dbl>); nullif(<dbl>, <dbl>); if(<bool>, <dbl>, <dbl>)""",
    "str": """<str> || <str>; upper(<str>); lower(<str>); initcap(<str>); substr(<str>, <INT>, 2); left(<str>, 1);
        trim(<str>); replace(<str>, <str>, <str>); concat_ws('-', <str>, <str>); string(<int>); string(<dec>);
        string(<day>); string(<time>); coalesce(<str>, <str>); CASE WHEN <bool> THEN <STRING> ELSE <STRING> END""",
    "day": "date(<time>); date_add(<day>, 1); last_day(<day>); trunc(<day>, 'year'); coalesce(<day>, <day>)",
    "time": "timestamp(<day>); <time> + INTERVAL 1 HOUR; date_trunc('day', <time>); if(<bool>, <time>, <time>)",
    "bool": """<bool> AND <bool>; <bool> AND <bool>; <bool> AND <bool>; <bool> OR <bool>; <bool> OR <bool>;
        <bool> OR <bool>; NOT <bool>; NOT <bool>; <bool> IS <not> NULL; <bool> IS <not> TRUE; <bool> <op> <bool>;
        <int> <op> <INT>; <int> <op> <int>; <int> <op> <DECIMAL(6, 2)>; <dec> <op> <INT>; <dec> <op> <dec>;
        <dbl> <op> <DOUBLE>; <dbl> <op> <dbl>; <str> <op> <str>; <day> <op> <day>; <time> <op> <time>;
        <day> <op> <time>; year(<time>) <op> 2024; year(<day>) IN (2024, 1969); <int> <not> BETWEEN <int> AND <int>;
        <int> <not> IN (<INT>, <int>, <INT>); i <not> IN (<INT>, NULL); <dec> <not> IN (<INT>, <DECIMAL(6, 2)>);
        <dbl> <not> IN (<DOUBLE>, <dbl>); <str> <not> IN (<STRING>, <STRING>); <str> <not> LIKE <like>;
        <str> RLIKE <regex>; startswith(<str>, <str>); contains(<str>, <str>); coalesce(<bool>, <bool>);
        CASE WHEN <bool> THEN <bool> WHEN <bool> THEN <BOOLEAN> END; if(i = 0, <bool>, l / i > 0);
        array_contains(array(<int>, <INT>), <int>); arrays_overlap(array(<int>, <int>), array(<int>))""",
    "like": r"'%';'a%';'%b';'_';'a';'a\\_%';'%%b%'",
    "regex": "'.*';'^a';'^(a|ab)$';'b$';'^$';'.'",
}
# One call of each function, with columns, constants and nulls for arguments.
CALLS = {
    "call": "<math>; <text>; <text>; <calendar>; <calendar>; <collection>; <collection>",
    "k": "i % 4;i % 4;-2;-1;0;1;2;3;int(NULL)",
    "x": "<int>;<dec>;<dbl>",
    "math": """abs(<x>); sign(<x>); ceil(<x>); floor(<x>); round(<x>, 1); rint(<dbl>); sqrt(<x>); acos(<dbl>) > 1;
        pow(<dbl>, 3); ln(<x>) > 0; isnan(<dbl>); nanvl(<dbl>, <dbl>); greatest(<x>, <x>); least(<x>, <x>);
        try_divide(<x>, <x>); pmod(<x>, 2); <x> % -2; hex(<int>); bin(<int>); bit_count(<int>); ~ <int>;
        shiftleft(i, <k>); shiftright(l, <k>); shiftrightunsigned(i, <k>); factorial(<k>);
        width_bucket(<dbl>, -1, 3, <k>); string(<x>); boolean(<x>); try_cast(<x> AS SMALLINT); xxhash64(<x>, <str>);
        double('inf') * <dbl> > 1; try_cast(<str> AS DOUBLE); try_cast(<str> AS BOOLEAN)""",
    "text": """ascii(<str>); char(<int>); base64(binary(<str>)); bit_length(<str>); octet_length(<str>);
        btrim(<str>, <str>);
        ltrim(<str>, <str>); rtrim(<str>, <str>); concat(<str>, <int>); concat_ws(<str>, <str>, <strs>); md5(<str>);
        sha1(<str>); sha2(<str>, 256); crc32(<str>); hex(<str>); unhex(<str>); endswith(<str>, <str>);
        find_in_set(<str>, <str>); format_string('%s:%d', <str>, <int>); left(<str>, <k>); right(<str>, <k>);
        levenshtein(<str>, <str>); locate(<str>, <str>); locate('b', <str>, <k>); lpad(<str>, <k>, <str>);
        rpad(<str>, <k>, <str>); overlay(<str> PLACING <str> FROM 1 FOR <k>); regexp_extract(<str>, <regex>, 0);
        regexp_replace(<str>, '[ab]', <str>); regexp_count(<str>, '[ab]'); regexp_instr(<str>, <regex>);
        repeat(<str>, <k>); replace(<str>, <str>, <str>); reverse(<str>); space(<k>); split(<str>, 'b');
        split_part(<str>, <str>, 1); split_part(<str>, <str>, -2); substr(<str>, <k>); substr(<str>, <k>, <k>);
        substring_index(<str>, <str>, <k>); translate(<str>, <str>, <str>); <str> ILIKE <like>; soundex(<str>);
        url_encode(<str>); elt(2, <str>, <str>); to_json(named_struct('a', <str>, 'b', <dec>, 'c', <time>))""",
    "unit": "'year';'quarter';'month';'week';'day';'hour';'minute';'second'",
    "when": "<day>;<time>;<time>;timestamp(NULL);CAST(ts AS TIMESTAMP_NTZ)",
    "calendar": """date_trunc(<unit>, <when>); trunc(<when>, 'week'); date_part(<unit>, <when>); dayofweek(<when>);
        dayofyear(<when>); weekday(<when>); weekofyear(<when>); add_months(<when>, <k>); date_sub(<when>, <k>);
        datediff(<when>, <when>); months_between(<when>, <when>); last_day(<when>); next_day(<when>, 'Mon');
        date_format(<when>, 'yyyy-MM-dd HH:mm E'); unix_timestamp(<day>); unix_micros(<time>); unix_millis(<time>);
        unix_seconds(<time>); unix_date(<day>); from_unixtime(<int>); timestamp_seconds(<int>); timestamp_millis(<int>);
        from_utc_timestamp(<when>, 'Asia/Tokyo'); to_utc_timestamp(<when>, 'Europe/Paris'); make_date(2024, 2, 3 + <k>);
        make_timestamp(2024, 3, 10, 2 + <k>, 30, 1.5); timestampadd(HOUR, <k>, <when>);
        timestampadd(MONTH, <k>, <time>); timestampdiff(HOUR, <when>, <when>); <when> + INTERVAL 1 MONTH;
        <time> - INTERVAL 1 DAY; <time> + INTERVAL 36 HOURS; <when> <op> <when>; string(<when>); date(<when>);
        timestamp(<when>)""",
    "ints": """array(<k>, <k>, <k>); array(<k>, <k>, <k>); array(<k>); array(1, 2, 1); array(2, NULL);
        if(b, array(i % 4, 1), NULL); slice(array(1), 2, 1); if(false, array(1), NULL)""",
    "strs": "array(<str>, <str>);split(<str>, 'b')",
    "collection": """size(<ints>); array_contains(<ints>, <k>); array_position(<ints>, <k>); array_remove(<ints>, <k>);
        array_append(<ints>, <k>); array_prepend(<ints>, <k>); array_distinct(<ints>); array_compact(<ints>);
        array_union(<ints>, <ints>); array_intersect(<ints>, <ints>); array_except(<ints>, <ints>);
        arrays_overlap(<ints>, <ints>); arrays_zip(<ints>, <ints>); concat(<ints>, <ints>); array_max(<ints>);
        array_min(<ints>); array_sort(<ints>); sort_array(<ints>, false); reverse(<ints>); array_repeat(<k>, <k>);
        array_join(<strs>, <str>); array_join(<strs>, '-', <str>); flatten(array(<ints>, <ints>)); get(<ints>, <k>);
        try_element_at(<ints>, -2); slice(<ints>, -2, 1); slice(<ints>, 2, 5); sequence(<k>, <k>);
        transform(<ints>, e -> e + <k>); filter(<ints>, e -> e > <k>); exists(<ints>, e -> e = <k>); <ints> <op> <ints>;
        map_keys(map(1, <str>)); map_values(map('a', <k>)); try_element_at(map(1, <str>, 2, <str>), <k>);
        map_contains_key(map(1, <str>), <k>); string(<ints>);
        struct(<k> AS a, <str> AS b) <op> struct(1 AS a, 'a' AS b)""",
}
# Each `rows` has the table's columns, so they nest. Every order is total, so every answer is fixed.
QUERIES = {
    "query": """SELECT * FROM <from>; SELECT * FROM <from>; SELECT <key> FROM <from>; SELECT DISTINCT <key> FROM <from>;
        SELECT <total> FROM <from>; SELECT <total> FROM <from> GROUP BY <key>; SELECT min(id), max(s) FROM <from>;
        SELECT i FROM <from> ORDER BY i <order> LIMIT <few>; SELECT count(*) FROM (SELECT * FROM <from> LIMIT <few>);
        SELECT <summary>, <summary> FROM <from>; SELECT <summary>, <summary> FROM <from> GROUP BY <key>;
        SELECT <summary> FROM <from> GROUP BY <key>; SELECT id, <framed> FROM <from>;
        SELECT * FROM (SELECT i, <framed> AS w FROM <from>) WHERE w <op> 2""",
    "rows": """SELECT * FROM <from> WHERE <bool>; SELECT * FROM <from> WHERE <bound>;
        SELECT * FROM <from> WHERE <bound>; SELECT * FROM <from> ORDER BY <key> <order>, <every> LIMIT <few>;
        SELECT DISTINCT id % 7 AS id, i, l, n, d, s, b, dt, ts FROM <from>;
        SELECT * FROM <from> <set> SELECT * FROM <from>;
        SELECT id, <small> AS i, l, n, d, s, b, dt, ts FROM <from>;
        SELECT id, <small> AS i, l, n, d, <str> AS s, <bool> AS b, dt, ts FROM <from>;
        SELECT x.id, y.i, x.l, y.n, x.d, y.s, x.b, y.dt, x.ts FROM <from> x <join> JOIN <from> y ON <link>;
        SELECT z.id, y.i, x.l, z.n, x.d, y.s, z.b, y.dt, x.ts FROM <from> x <join> JOIN t y ON <link>
            <join> JOIN <from> z ON <third>;
        SELECT z.id, y.i, x.l, z.n, x.d, y.s, z.b, y.dt, x.ts FROM <from> x, t z, <from> y WHERE (<link>) AND <third>;
        SELECT id, i, x.l, y.n, x.d, y.s, x.b, y.dt, x.ts FROM <from> x <join> JOIN <from> y USING (id, i);
        SELECT id, int((SELECT <total> FROM <from> y WHERE <same>)) AS i, l, n, d, s, b, dt, ts FROM <from> x;
        SELECT id, i, l, n, d, s, (i IN (SELECT l FROM <from>)) IS TRUE AS b, dt, ts FROM <from>;
        SELECT id, e AS i, l, n, d, s, b, dt, ts FROM <from> LATERAL VIEW <outer> explode(<ints>) v AS e;
        SELECT x.id, y.i, x.l, y.n, x.d, y.s, x.b, y.dt, x.ts FROM <from> x <join> JOIN <from> y ON <link>
            WHERE <after>;
        SELECT x.* FROM <from> x LEFT <half> JOIN <from> y ON <link>;
        SELECT * FROM <from> x WHERE <not> EXISTS (SELECT 1 FROM <from> y WHERE <pair>);
        SELECT * FROM <from> x WHERE x.b OR <not> EXISTS (SELECT 1 FROM <from> y WHERE <pair>);
        SELECT * FROM <from> x WHERE i <not> IN (SELECT <int> FROM <from> WHERE <bool>);
        SELECT * FROM <from> x WHERE i <not> IN (SELECT l FROM <from> y WHERE <pair>);
        SELECT * FROM <from> x WHERE i <op> (SELECT <total> FROM <from> y WHERE <same>);
        SELECT * FROM <from> WHERE i <op> (SELECT <total> FROM <from>);
        SELECT min(id) AS id, int(<total>) AS i, sum(l) AS l, max(n) AS n, min(d) AS d, max(s) AS s, bool_or(b) AS b,
            min(dt) AS dt, max(ts) AS ts FROM <from> <grouping>;
        SELECT min(id) AS id, <constant> AS i, count(*) AS l, max(n) AS n, 1D AS d, 'a' AS s, true AS b, min(dt) AS dt,
            max(ts) AS ts FROM <from> <grouping>;
        SELECT count(*) AS id, i, max(l) AS l, n, 0D AS d, min(s) AS s, bool_and(b) AS b, min(dt) AS dt, max(ts) AS ts
            FROM <from> GROUP BY <sets>;
        SELECT id, int(<window>) AS i, l, n, d, s, b, dt, ts FROM <from>""",
    "from": "<rows>",
    "key": "i;l;n;s;b;dt;ts",
    "group": "<key>;<key>;<key>;d",
    "bound": "id > 99;i <op> 1;l <op> 1;i <op> l;l <op> i AND i <op> 1;1 + 0 <op> l;i IS <not> NULL;s <op> 'a'",
    "constant": "1;2;int(NULL)",
    "sets": "i, n;i, ROLLUP(n);GROUPING SETS ((i), (n), (i, n))",
    "small": "i + 1;coalesce(i, 0);<constant>;<constant>;if(<bool>, i, 2)",
    "every": "id, i, l, n, s, b, dt, ts, d",
    "order": ";DESC;NULLS LAST;DESC NULLS FIRST",
    "few": "1;5;12 OFFSET 2",
    "set": "UNION;UNION ALL;INTERSECT;EXCEPT;INTERSECT ALL;EXCEPT ALL",
    "join": "INNER;INNER;LEFT;RIGHT;FULL",
    "after": "<pair>;<pair>;y.i IS <not> NULL;x.i IS NULL OR y.l > 0;coalesce(y.i, 1) <op> x.i;(y.i > 0) IS NOT TRUE",
    "third": """z.id = x.id; z.l <=> y.i; z.id = y.i; z.id = x.id AND z.l = y.l; z.id = y.id AND z.i <op> x.i;
        z.id = coalesce(y.i, 1)""",
    "outer": ";OUTER",
    "half": "SEMI;ANTI",
    "same": "x.i = y.i;x.d = y.d;x.i = y.l;x.s = y.s;x.n = y.i;x.id = y.id;x.dt = y.dt AND x.b = y.b",
    "pair": "x.n <=> y.n;<same>;<same>;<same> AND x.l <op> y.l;<same> AND y.i <op> <INT>;<same> AND x.b",
    "link": """<pair>; <pair>; <pair>; x.i <=> y.i AND x.s <=> y.s; x.l <=> y.l; x.d = y.d AND x.b;
        x.id < y.i AND y.b; x.id = y.i OR x.id = y.l""",
    "total": "count(*);count(i);count(DISTINCT s);sum(i);min(i);max(i);count(*) + 1;coalesce(max(i), 1);count_if(b)",
    "summary": """avg(i); avg(n); sum(n); sum(DISTINCT n); avg(DISTINCT i); count(DISTINCT i, s); count(DISTINCT d);
        min(b); max(d); min(ts); sum(i) FILTER (WHERE b); count(DISTINCT s) FILTER (WHERE i > 0); bit_xor(l);
        bit_and(i); round(stddev(i), 4); round(var_pop(n), 4); median(i); percentile(l, 0.25);
        sort_array(collect_set(s)); sort_array(collect_list(i)); max_by(id + 1, id); every(b);
        round(covar_samp(i, id), 4)""",
    "grouping": ";GROUP BY <group>;GROUP BY <key>, <key>;GROUP BY <key> HAVING <total> <op> 2;GROUP BY i, ROLLUP(s, b)",
    "window": """rank() OVER (<over>); dense_rank() OVER (<over>); sum(i) OVER (<over>);
        count(*) OVER (PARTITION BY <group>);
        max(i) OVER (PARTITION BY <key> ORDER BY id RANGE BETWEEN 3 PRECEDING AND 1 FOLLOWING)""",
    "framed": """<placed> OVER (<part> ORDER BY i + 1 <order>, <every>);
        <moving> OVER (<part> ORDER BY s || '' <order>, <every> ROWS BETWEEN <frame>)""",
    "part": ";PARTITION BY <key>",
    "placed": """row_number(); ntile(3); lag(i); lead(l, 2, 7); lag(i) IGNORE NULLS; percent_rank(); cume_dist();
        nth_value(i, 2)""",
    "moving": "sum(n);avg(n);count(i);min(i);max(d);first_value(i);last_value(i) IGNORE NULLS;sum(l);sum(d);avg(d)",
    "frame": """1 PRECEDING AND 1 FOLLOWING; 3 PRECEDING AND 1 PRECEDING; CURRENT ROW AND UNBOUNDED FOLLOWING;
        UNBOUNDED PRECEDING AND CURRENT ROW; 2 FOLLOWING AND 3 FOLLOWING""",
    "over": "ORDER BY <key> <order>;PARTITION BY <key> ORDER BY <key> <order>",
}
GRAMMAR = {name: values.replace("|", ";") for name, values in VALUES.items()} | EXPRESSIONS | CALLS | QUERIES
NESTING = LEAVES | {"from": "t"}


def generate(random: Random, name: str, depth: int) -> str:
    """A sentence of the grammar, nested at most this deep."""
    is_leaf = name in NESTING and (depth <= 0 or random.random() < 0.2)
    template = " ".join(random.choice((NESTING if is_leaf else GRAMMAR)[name].split(";")).split())
    inner = depth - (name in NESTING)
    text = re.sub(r"<(\w+|DECIMAL\(6, 2\))>", lambda found: generate(random, found[1], inner), template)
    return f"({text})" if name in NESTING and " " in text else text


def table(random: Random, ids: range) -> str:
    """A query for rows with these ids, in which a fifth of the values are null."""

    def value(kind: str) -> str:
        return f"CAST({'NULL' if random.random() < 0.2 else generate(random, kind, 0)} AS {kind})"

    rows = ", ".join(f"({number}, {', '.join(map(value, VALUES))})" for number in ids)
    return f"SELECT * FROM (VALUES {rows}) AS v(id, {', '.join(COLUMNS)})"
