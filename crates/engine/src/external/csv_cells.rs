//! The fields that `COPY` writes to a CSV file.
//!
//! Arrow's writer cannot tell null from the empty string, write nested values, or guard against formulas. So it is
//! given finished fields, and told to quote nothing.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, StringBuilder};
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CsvCells {
    pub delimiter: char,
    pub escapes_formulas: bool,
    signature: Signature,
}

impl CsvCells {
    pub fn new(delimiter: char, escapes_formulas: bool) -> Self {
        Self { delimiter, escapes_formulas, signature: Signature::any(1, Volatility::Immutable) }
    }

    /// The fields of a column, under the field that is its name in the header.
    pub fn column(self, value: Expr, name: &str) -> Expr {
        let name = self.field(name, true).into_owned();
        ScalarUDF::from(self).call(vec![value]).alias(name)
    }

    fn field<'a>(&self, text: &'a str, is_text: bool) -> Cow<'a, str> {
        let is_formula = self.escapes_formulas && is_text && text.starts_with(['=', '+', '-', '@', '\t', '\r']);
        if is_formula || text.is_empty() || text.trim() != text || text.contains([self.delimiter, '"', '\n', '\r']) {
            format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\"")).into()
        } else {
            text.into()
        }
    }
}

impl ScalarUDFImpl for CsvCells {
    fn name(&self) -> &str {
        "csv_field"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _arguments: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        let formatter = ArrayFormatter::try_new(&values, &FormatOptions::new().with_null("NULL"))?;
        let (nulls, is_text) = (values.logical_nulls(), !values.data_type().is_numeric());
        let (mut fields, mut text) = (StringBuilder::new(), String::new());
        for row in 0..values.len() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                fields.append_null();
            } else {
                text.clear();
                formatter.value(row).write(&mut text)?;
                fields.append_value(self.field(&text, is_text));
            }
        }
        Ok(ColumnarValue::Array(Arc::new(fields.finish())))
    }
}
