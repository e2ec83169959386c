//! `rand(seed)`.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use anylake_table::invalid;
use arrow::array::Float64Array;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::Dialect;
use crate::Result;

impl Dialect<'_> {
    /// Rows get the seed's numbers in the order in which they arrive.
    pub(super) fn seeded_random(self, mut arguments: Vec<Expr>) -> Result<Expr> {
        let ScalarValue::Int64(Some(seed)) = self.evaluate(self.cast(arguments.remove(0), &DataType::Int64)?)? else {
            invalid!("the seed of rand must be a whole number");
        };
        Ok(ScalarUDF::from(Seeded::new(seed)).call(Vec::new()))
    }
}

#[derive(Debug)]
pub(crate) struct Seeded {
    pub seed: i64,
    numbers: Mutex<StdRng>,
    signature: Signature,
}

impl Seeded {
    pub fn new(seed: i64) -> Self {
        let numbers = Mutex::new(StdRng::seed_from_u64(seed.cast_unsigned()));
        Self { seed, numbers, signature: Signature::nullary(Volatility::Volatile) }
    }
}

impl PartialEq for Seeded {
    fn eq(&self, other: &Self) -> bool {
        self.seed == other.seed
    }
}

impl Eq for Seeded {}

impl Hash for Seeded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.seed.hash(state);
    }
}

impl ScalarUDFImpl for Seeded {
    fn name(&self) -> &str {
        "seeded_random"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _arguments: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(DataType::Float64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let mut numbers = self.numbers.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(ColumnarValue::Array(Arc::new(Float64Array::from_iter_values(
            (0..call.number_rows).map(|_| numbers.random()),
        ))))
    }
}
