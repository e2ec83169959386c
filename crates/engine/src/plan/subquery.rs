//! Subqueries inside expressions.

use anylake_sql::ast;
use anylake_table::{invalid, unsupported};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue, Spans};
use datafusion::functions_aggregate::expr_fn::{count, first_value};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, binary_expr, lit,
};

use super::scope::{Relation, Scope, from_outside};
use super::{Planner, filter};
use crate::Result;

impl Planner<'_> {
    pub(super) fn scalar_subquery(&mut self, query: &ast::Query, scope: &Scope) -> Result<Expr> {
        let rows = subquery(self.one_column(query, scope)?.plan);
        let runs_apart = self.state.config_options().optimizer.enable_physical_uncorrelated_scalar_subquery;
        if (rows.outer_ref_columns.is_empty() && runs_apart) || rows.subquery.max_rows().is_some_and(|most| most <= 1) {
            return Ok(Expr::ScalarSubquery(rows));
        }
        // DataFusion joins a correlated subquery only if it aggregates, and does not count the rows that it joins.
        let value = summary((*rows.subquery).clone(), first_value(only_column(&rows), Vec::new()))?;
        self.dialect(scope.schema).only_value(value, summary((*rows.subquery).clone(), count(lit(1_i64)))?)
    }

    pub(super) fn exists(&mut self, query: &ast::Query, negated: bool, scope: &Scope) -> Result<Expr> {
        Ok(Expr::Exists(Exists::new(subquery(self.query(query, Some(scope))?.plan), negated)))
    }

    /// `value [NOT] IN (query)`, in full three-valued logic.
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
        let doubt = self.is_in_doubt(&value, &rows, scope)?;
        let found = is_found(value, rows).is_true().or(doubt.and(lit(ScalarValue::Boolean(None))));
        Ok(if negated { !found } else { found })
    }

    /// `value [NOT] IN (query)`. It is false where it should be null, which only a condition cannot tell.
    pub(super) fn test_in_subquery(
        &mut self,
        value: &ast::Expr,
        query: &ast::Query,
        negated: bool,
        scope: &Scope,
    ) -> Result<Expr> {
        if let ast::Expr::Tuple(row) = value {
            return self.row_in_subquery(row, query, negated, scope);
        }
        let (value, rows) = self.comparable(value, query, scope)?;
        if !negated {
            return Ok(is_found(value, rows));
        }
        let doubt = self.is_in_doubt(&value, &rows, scope)?;
        Ok(is_found(value, rows).is_not_true().and(!doubt))
    }

    /// Whether comparing `value` with one of the `rows` gives null. DataFusion's joins for `IN` do not always ask.
    fn is_in_doubt(&mut self, value: &Expr, rows: &Subquery, scope: &Scope) -> Result<Expr> {
        let any_row = |condition: Option<Expr>| -> Result<Expr> {
            let plan = LogicalPlanBuilder::from(filter((*rows.subquery).clone(), condition)?);
            let plan = if rows.outer_ref_columns.is_empty() { plan.limit(0, Some(1))? } else { plan };
            Ok(Expr::Exists(Exists::new(subquery(plan.build()?), false)))
        };
        let has_null = any_row(Some(only_column(rows).is_null()))?;
        if !value.nullable(scope.schema)? {
            return Ok(has_null);
        }
        Ok(has_null.or(value.clone().is_null().and(any_row(None)?)))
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

    fn row_in_subquery(&mut self, row: &[ast::Expr], query: &ast::Query, negated: bool, scope: &Scope) -> Result<Expr> {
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

/// Turns each `EXISTS` and `IN` in an expression over `schema` into a count, because DataFusion plans the first two
/// only in a filter.
pub(crate) fn outside_filter(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let counted = |rows: LogicalPlan, negated: bool| -> Result<Transformed<Expr>> {
        let operator = if negated { Operator::Eq } else { Operator::Gt };
        Ok(Transformed::yes(binary_expr(summary(rows, count(lit(1_i64)))?, operator, lit(0_i64))))
    };
    let rewritten = expr.transform_up(|node| {
        Ok(match node {
            Expr::Exists(Exists { subquery, negated }) => counted((*subquery.subquery).clone(), negated)?,
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                let is_equal = only_column(&subquery).eq(from_outside(*expr, schema)?);
                counted(filter((*subquery.subquery).clone(), Some(is_equal))?, negated)?
            }
            other => Transformed::no(other),
        })
    });
    Ok(rewritten?.data)
}

/// An aggregate over all the `rows`, as a subquery. It is named apart from their columns, which may hold the same call.
fn summary(rows: LogicalPlan, call: Expr) -> Result<Expr> {
    let mut name = call.schema_name().to_string();
    while rows.schema().has_column_with_unqualified_name(&name) {
        name.push('#');
    }
    let plan = LogicalPlanBuilder::from(rows).aggregate(Vec::<Expr>::new(), [call.alias(name)])?;
    Ok(Expr::ScalarSubquery(subquery(plan.build()?)))
}

fn is_found(value: Expr, rows: Subquery) -> Expr {
    Expr::InSubquery(InSubquery::new(Box::new(value), rows, false))
}

fn only_column(rows: &Subquery) -> Expr {
    rows.subquery.schema().qualified_field(0).into()
}

fn subquery(plan: LogicalPlan) -> Subquery {
    Subquery { outer_ref_columns: plan.all_out_ref_exprs(), subquery: plan.into(), spans: Spans::new() }
}
