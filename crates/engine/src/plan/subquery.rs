//! Subqueries inside expressions.

use anylake_sql::ast;
use anylake_table::{invalid, unsupported};
use datafusion::common::Spans;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, Subquery};

use super::scope::{Relation, Scope, from_outside};
use super::{Planner, filter};
use crate::Result;

impl Planner<'_> {
    pub(super) fn scalar_subquery(&mut self, query: &ast::Query, scope: &Scope) -> Result<Expr> {
        Ok(Expr::ScalarSubquery(subquery(self.one_column(query, scope)?.plan)))
    }

    pub(super) fn exists(&mut self, query: &ast::Query, negated: bool, scope: &Scope) -> Result<Expr> {
        Ok(Expr::Exists(Exists::new(subquery(self.query(query, Some(scope))?.plan), negated)))
    }

    pub(super) fn in_subquery(
        &mut self,
        value: &ast::Expr,
        query: &ast::Query,
        negated: bool,
        scope: &Scope,
    ) -> Result<Expr> {
        if matches!(value, ast::Expr::Tuple(_)) {
            unsupported!("(a, b) IN (subquery) is supported only as a condition, or inside AND and OR");
        }
        let (value, rows) = self.comparable(value, query, scope)?;
        Ok(Expr::InSubquery(InSubquery::new(Box::new(value), rows, negated)))
    }

    /// `value > ALL (query)` or `value > ANY (query)`.
    pub(super) fn quantified(
        &mut self,
        value: &ast::Expr,
        operator: Operator,
        quantifier: SetQuantifier,
        rows: &ast::Expr,
        scope: &Scope,
    ) -> Result<Expr> {
        let ast::Expr::Subquery(query) = rows else {
            unsupported!("ANY and ALL take a subquery; for an array, use array_contains")
        };
        let (value, rows) = self.comparable(value, query, scope)?;
        Ok(Expr::SetComparison(SetComparison::new(Box::new(value), rows, operator, quantifier)))
    }

    /// `(a, b) [NOT] IN (query)`. It is false where it should be null, which only a condition cannot tell.
    pub(super) fn row_in_subquery(
        &mut self,
        row: &[ast::Expr],
        query: &ast::Query,
        negated: bool,
        scope: &Scope,
    ) -> Result<Expr> {
        let Relation { plan, columns } = self.query(query, Some(scope))?;
        if columns.len() != row.len() {
            invalid!("IN compares {} values with a subquery of {} columns", row.len(), columns.len());
        }
        let dialect = self.dialect(plan.schema());
        let matches = row.iter().zip(columns).map(|(value, column)| {
            let value = from_outside(self.expr(value, scope)?, scope.schema)?;
            let equal = dialect.compare(value, Operator::Eq, column.value)?;
            Ok(if negated { equal.is_not_false() } else { equal })
        });
        let matches = conjunction(matches.collect::<Result<Vec<_>>>()?);
        Ok(Expr::Exists(Exists::new(subquery(filter(plan, matches)?), negated)))
    }

    /// A value and a subquery, both brought to the type in which they are compared.
    fn comparable(&mut self, value: &ast::Expr, query: &ast::Query, scope: &Scope) -> Result<(Expr, Subquery)> {
        let (value, rows, dialect) =
            (self.expr(value, scope)?, self.one_column(query, scope)?, self.dialect(scope.schema));
        let common = [dialect.comparison_type(&dialect.type_of(&value)?, &rows.types()[0])?];
        let name = [self.fresh_name("value")];
        let plan = if rows.types() == common { rows.plan } else { self.conform(rows, &name, &common)? };
        Ok((dialect.cast(value, &common[0])?, subquery(plan)))
    }

    fn one_column(&mut self, query: &ast::Query, scope: &Scope) -> Result<Relation> {
        let relation = self.query(query, Some(scope))?;
        if relation.columns.len() != 1 {
            invalid!("this subquery must have one column, and has {}", relation.columns.len());
        }
        Ok(relation)
    }
}

fn subquery(plan: LogicalPlan) -> Subquery {
    Subquery { outer_ref_columns: plan.all_out_ref_exprs(), subquery: plan.into(), spans: Spans::new() }
}
