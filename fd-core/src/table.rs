//! The result tables of analyses: named, typed columns of equal length.
//!
//! Each table is declared once, as a [`TableSchema`]. Code that stores tables or shows them in SQL
//! loops over the declarations, so it need not know any analysis.

use std::sync::Arc;

#[derive(Debug, PartialEq, Eq)]
pub struct TableSchema {
    pub name: &'static str,
    pub columns: &'static [ColumnSchema],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnSchema {
    pub name: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Number,
    Time,
    Text,
}

/// The values of one column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Values {
    Numbers(Vec<u64>),
    /// Milliseconds since 1970.
    Times(Vec<u64>),
    /// Rows with the same text can share one allocation.
    Texts(Vec<Arc<str>>),
}

/// Columns that are known to match their schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    schema: &'static TableSchema,
    columns: Vec<Values>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TableError {
    #[error("the {table} table has {found} columns, not {expected}")]
    ColumnCount { table: &'static str, expected: usize, found: usize },
    #[error("the {table} table has no column {column}")]
    NoColumn { table: &'static str, column: &'static str },
    #[error("column {column} of the {table} table is not of the kind {expected:?}")]
    WrongKind { table: &'static str, column: &'static str, expected: Kind },
    #[error("column {column} of the {table} table has {found} rows, not {expected}")]
    RowCount { table: &'static str, column: &'static str, expected: usize, found: usize },
}

impl Values {
    pub fn empty(kind: Kind) -> Self {
        match kind {
            Kind::Number => Self::Numbers(Vec::new()),
            Kind::Time => Self::Times(Vec::new()),
            Kind::Text => Self::Texts(Vec::new()),
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Numbers(_) => Kind::Number,
            Self::Times(_) => Kind::Time,
            Self::Texts(_) => Kind::Text,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Times(values) => values.len(),
            Self::Texts(values) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Table {
    /// The columns must be those of the schema, in its order, and of equal length.
    pub fn new(schema: &'static TableSchema, columns: Vec<Values>) -> Result<Self, TableError> {
        let table = schema.name;
        if columns.len() != schema.columns.len() {
            let expected = schema.columns.len();
            return Err(TableError::ColumnCount { table, expected, found: columns.len() });
        }
        let rows = columns.first().map_or(0, Values::len);
        for (declared, values) in schema.columns.iter().zip(&columns) {
            let column = declared.name;
            if values.kind() != declared.kind {
                return Err(TableError::WrongKind { table, column, expected: declared.kind });
            }
            let found = values.len();
            if found != rows {
                return Err(TableError::RowCount { table, column, expected: rows, found });
            }
        }
        Ok(Self { schema, columns })
    }

    pub fn empty(schema: &'static TableSchema) -> Self {
        let columns = schema.columns.iter().map(|column| Values::empty(column.kind)).collect();
        Self { schema, columns }
    }

    /// Adds the rows of a table of the same schema.
    pub(crate) fn append(&mut self, rows: Self) -> Result<(), TableError> {
        let table = self.schema.name;
        for ((values, more), column) in
            self.columns.iter_mut().zip(rows.columns).zip(self.schema.columns)
        {
            match (values, more) {
                (Values::Numbers(values), Values::Numbers(more))
                | (Values::Times(values), Values::Times(more)) => values.extend(more),
                (Values::Texts(values), Values::Texts(more)) => values.extend(more),
                (Values::Numbers(_) | Values::Times(_) | Values::Texts(_), _) => {
                    return Err(TableError::WrongKind {
                        table,
                        column: column.name,
                        expected: column.kind,
                    });
                }
            }
        }
        Ok(())
    }

    pub fn schema(&self) -> &'static TableSchema {
        self.schema
    }

    /// All columns, in the schema's order. To read a particular one, ask for it by name.
    pub fn columns(&self) -> &[Values] {
        &self.columns
    }

    pub fn into_columns(self) -> Vec<Values> {
        self.columns
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, Values::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn column(&self, name: &str) -> Option<&Values> {
        let index = self.schema.columns.iter().position(|column| column.name == name)?;
        self.columns.get(index)
    }

    pub fn numbers(&self, name: &'static str) -> Result<&[u64], TableError> {
        match self.required(name)? {
            Values::Numbers(numbers) => Ok(numbers),
            Values::Times(_) | Values::Texts(_) => Err(self.wrong_kind(name, Kind::Number)),
        }
    }

    pub fn times(&self, name: &'static str) -> Result<&[u64], TableError> {
        match self.required(name)? {
            Values::Times(times) => Ok(times),
            Values::Numbers(_) | Values::Texts(_) => Err(self.wrong_kind(name, Kind::Time)),
        }
    }

    pub fn texts(&self, name: &'static str) -> Result<&[Arc<str>], TableError> {
        match self.required(name)? {
            Values::Texts(texts) => Ok(texts),
            Values::Numbers(_) | Values::Times(_) => Err(self.wrong_kind(name, Kind::Text)),
        }
    }

    fn required(&self, column: &'static str) -> Result<&Values, TableError> {
        self.column(column).ok_or(TableError::NoColumn { table: self.schema.name, column })
    }

    fn wrong_kind(&self, column: &'static str, expected: Kind) -> TableError {
        TableError::WrongKind { table: self.schema.name, column, expected }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static HITS: TableSchema = TableSchema {
        name: "hits",
        columns: &[
            ColumnSchema { name: "start", kind: Kind::Time },
            ColumnSchema { name: "count", kind: Kind::Number },
        ],
    };

    fn refusal(columns: Vec<Values>) -> String {
        Table::new(&HITS, columns).unwrap_err().to_string()
    }

    #[test]
    fn a_missing_column_is_refused() {
        assert_eq!(refusal(vec![]), "the hits table has 0 columns, not 2");
    }

    #[test]
    fn a_column_of_another_kind_is_refused() {
        let columns = vec![Values::Numbers(vec![]), Values::Numbers(vec![])];
        assert_eq!(refusal(columns), "column start of the hits table is not of the kind Time");
    }

    #[test]
    fn columns_of_unequal_length_are_refused() {
        let columns = vec![Values::Times(vec![1, 2]), Values::Numbers(vec![])];
        assert_eq!(refusal(columns), "column count of the hits table has 0 rows, not 2");
    }

    #[test]
    fn a_column_is_read_by_its_name_and_kind() {
        let columns = vec![Values::Times(vec![1]), Values::Numbers(vec![2])];
        let table = Table::new(&HITS, columns).unwrap();
        assert_eq!(table.numbers("count").unwrap(), [2]);
        assert!(matches!(table.numbers("start"), Err(TableError::WrongKind { .. })));
        assert!(matches!(table.numbers("bytes"), Err(TableError::NoColumn { .. })));
    }

    #[test]
    fn an_empty_table_matches_its_schema() {
        let empty = Table::empty(&HITS);
        assert!(empty.is_empty());
        assert_eq!(Table::new(&HITS, empty.clone().into_columns()), Ok(empty));
    }
}
