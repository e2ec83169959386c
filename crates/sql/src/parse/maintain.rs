//! `RESTORE`, `OPTIMIZE`, `VACUUM`, `CHECK TABLE` and `CALL`, each after its first word.

use std::time::Duration;

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::create::term;
use super::cursor::{Cursor, Parsed, fail};
use crate::{Argument, AsOf, Call, Name, Optimize, Restore, SortOrder, SortTerm, Vacuum};

pub fn restore(parser: &mut Parser) -> Parsed<Restore> {
    parser.accept("TABLE");
    let table = parser.name()?;
    parser.accept("TO");
    match as_of(parser)? {
        Some(to) => Ok(Restore { table, to }),
        None => parser.unexpected("VERSION AS OF or TIMESTAMP AS OF"),
    }
}

/// A version clause, in the two spellings to which `tokens` has brought all others.
pub fn as_of(parser: &mut Parser) -> Parsed<Option<AsOf>> {
    if let Some(version) = parser.after("FOR SYSTEM_TIME AS OF", Cursor::expression)? {
        return Ok(Some(AsOf::Version(Box::new(version))));
    }
    parser.after("TIMESTAMP AS OF", |parser| Ok(AsOf::Timestamp(Box::new(parser.expression()?))))
}

pub fn optimize(parser: &mut Parser) -> Parsed<Optimize> {
    parser.accept("TABLE");
    Ok(Optimize {
        table: parser.name()?,
        full: parser.accept("FULL"),
        condition: parser.after("WHERE", Cursor::expression)?.map(Box::new),
        zorder: parser.after("ZORDER BY", |parser| parser.loose_list(Cursor::column_path))?.unwrap_or_default(),
    })
}

pub fn vacuum(parser: &mut Parser) -> Parsed<Vacuum> {
    let table = parser.name()?;
    // It names the only kind that there is.
    parser.accept("FULL");
    if parser.sees("LITE") || parser.sees("USING INVENTORY") {
        return fail(parser.here(), "VACUUM LITE and USING INVENTORY are not supported; use a plain VACUUM");
    }
    let dry_run = parser.accept("DRY RUN");
    let retain = parser.after("RETAIN", duration)?;
    Ok(Vacuum { table, retain, dry_run: dry_run || parser.accept("DRY RUN") })
}

/// `n DAYS | HOURS | MINUTES`
pub fn duration(parser: &mut Parser) -> Parsed<Duration> {
    let (start, amount) = (parser.here(), parser.number::<f64>()?);
    let units = [("DAYS|DAY", 86_400.0), ("HOURS|HOUR", 3600.0), ("MINUTES|MINUTE", 60.0)];
    let Some((_, seconds)) = units.into_iter().find(|(unit, _)| parser.accept(unit)) else {
        return parser.unexpected("DAYS, HOURS or MINUTES");
    };
    let duration = Duration::try_from_secs_f64(amount * seconds).ok();
    duration.filter(|time| i64::try_from(time.as_millis()).is_ok()).map_or_else(|| fail(start, "this is too long"), Ok)
}

pub fn check(parser: &mut Parser) -> Parsed<Name> {
    parser.require("TABLE")?;
    parser.name()
}

pub fn call(parser: &mut Parser) -> Parsed<Call> {
    let (start, name) = (parser.here(), parser.name()?);
    let scope = match &name.0[..] {
        [_] => &[],
        [scope @ .., system, _] if system.value.eq_ignore_ascii_case("system") => scope,
        _ => return fail(start, format!("procedures are in 'system'; write CALL system.{}(..)", name.last())),
    };
    Ok(Call {
        scope: (!scope.is_empty()).then(|| Name(scope.to_vec())),
        procedure: name.last().to_lowercase(),
        arguments: parser.parenthesized(|parser| parser.parse_comma_separated0(argument, Token::RParen))?,
    })
}

fn argument(parser: &mut Parser) -> Parsed<Argument> {
    let mut name = None;
    if *parser.ahead(1) == Token::RArrow {
        name = Some(parser.identifier()?.to_lowercase());
        parser.advance_token();
    }
    Ok(Argument { name, value: parser.expression()? })
}

pub fn sort_order(parser: &mut Parser) -> Parsed<SortOrder> {
    if *parser.ahead(1) == Token::LParen && parser.accept("ZORDER") {
        return parser.list(Cursor::column_path).map(SortOrder::ZOrder);
    }
    parser.loose_list(sort_term).map(SortOrder::Linear)
}

pub fn sort_term(parser: &mut Parser) -> Parsed<SortTerm> {
    let term = term(parser)?;
    let descending = !parser.accept("ASC") && parser.accept("DESC");
    let nulls_first = parser.accept("NULLS FIRST") || (!parser.accept("NULLS LAST") && !descending);
    Ok(SortTerm { term, descending, nulls_first })
}
