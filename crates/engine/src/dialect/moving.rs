//! Sums and averages of floats over a window that rows leave.
//!
//! DataFusion subtracts a row that leaves, which cannot undo a NaN, an infinity, or the digits that a large value cost.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::{Accumulator, AggregateUDF, Expr, Volatility, WindowFrame, create_udaf};

use super::Dialect;

const SUM: &str = "__moving_sum";
const AVERAGE: &str = "__moving_avg";

/// Made once, because such a function equals only its own copies.
pub(super) static FUNCTIONS: LazyLock<[Arc<AggregateUDF>; 2]> = LazyLock::new(|| {
    [SUM, AVERAGE].map(|name| {
        let (double, state) = (DataType::Float64, Arc::new(Vec::new()));
        let start = move || Box::new(Queue { is_average: name == AVERAGE, ..Queue::default() });
        let (arguments, returns) = (vec![double.clone()], Arc::new(double));
        Arc::new(create_udaf(name, arguments, returns, Volatility::Immutable, Arc::new(move |_| Ok(start())), state))
    })
});

impl Dialect<'_> {
    /// The name of the function that computes the aggregate `name` over this frame.
    pub fn moving<'n>(&self, name: &'n str, arguments: &[Expr], frame: &WindowFrame) -> crate::Result<&'n str> {
        let is_float = matches!(arguments, [value] if self.type_of(value)?.is_floating());
        Ok(match name {
            _ if !is_float || frame.start_bound.is_unbounded() => name,
            "sum" => SUM,
            "avg" => AVERAGE,
            _ => name,
        })
    }
}

/// The values in the window, as two stacks. Each value is added twice in all, and never subtracted.
#[derive(Debug, Default)]
struct Queue {
    is_average: bool,
    /// For each of the older values, its sum with the later ones among them. The oldest is on top.
    leaving: Vec<f64>,
    arrived: Vec<f64>,
    sum_of_arrived: f64,
}

impl Accumulator for Queue {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in values[0].as_primitive::<Float64Type>().iter().flatten() {
            self.arrived.push(value);
            self.sum_of_arrived += value;
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in values[0].null_count()..values[0].len() {
            if self.leaving.is_empty() {
                let mut sum = 0.0;
                self.leaving.extend(self.arrived.drain(..).rev().map(|value| {
                    sum += value;
                    sum
                }));
                self.sum_of_arrived = 0.0;
            }
            self.leaving.pop();
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let count = self.leaving.len() + self.arrived.len();
        let sum = self.leaving.last().unwrap_or(&0.0) + self.sum_of_arrived;
        Ok(ScalarValue::Float64((count > 0).then(|| if self.is_average { sum / count as f64 } else { sum })))
    }

    fn size(&self) -> usize {
        size_of_val(self) + (self.leaving.capacity() + self.arrived.capacity()) * size_of::<f64>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window is not computed in parts")
    }

    fn merge_batch(&mut self, _states: &[ArrayRef]) -> Result<()> {
        internal_err!("a window is not computed in parts")
    }
}
