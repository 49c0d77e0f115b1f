//! The names of a table's columns.

use fd_core::text::quoted;
use itertools::Itertools;

/// An error lists no more of a header than this.
const MAX_COLUMNS_SHOWN: usize = 40;

#[derive(Clone, Debug)]
pub struct Header {
    written: Vec<String>,
    normalized: Vec<String>,
    /// How many names the file gave. Any after those were asked for, and may be in no row.
    given: usize,
    is_sparse: bool,
}

impl Header {
    /// For a file that names all of its columns.
    pub fn new(names: Vec<String>) -> Self {
        let normalized = names.iter().map(|name| normalize(name)).collect();
        Self { given: names.len(), written: names, normalized, is_sparse: false }
    }

    /// For JSON, whose later lines may have keys that its first ones left out.
    pub(crate) fn sparse(names: Vec<String>) -> Self {
        Self { is_sparse: true, ..Self::new(names) }
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.written
    }

    pub(super) fn normalized(&self) -> &[String] {
        &self.normalized[..self.given]
    }

    /// Whether the file is known to have this column.
    pub(super) fn is_given(&self, column: usize) -> bool {
        column < self.given
    }

    /// The column of exactly this name, or else of a like name.
    pub(super) fn find(&self, name: &str) -> Result<Option<usize>, String> {
        if let Ok(column) =
            self.written[..self.given].iter().positions(|one| one == name).exactly_one()
        {
            return Ok(Some(column));
        }
        self.find_like(name)
    }

    /// Ignores case and punctuation, so two columns may fit.
    pub(super) fn find_like(&self, name: &str) -> Result<Option<usize>, String> {
        let wanted = normalize(name);
        let columns = self.normalized().iter().positions(|found| *found == wanted);
        columns
            .at_most_one()
            .map_err(|_| format!("several columns are named {}; rename all but one", quoted(name)))
    }

    /// As [`Self::find`], but in a sparse header a name that is not there yet gets a column.
    pub(super) fn find_or_add(&mut self, name: &str) -> Result<Option<usize>, String> {
        let found = self.find(name)?;
        if found.is_some() || !self.is_sparse {
            return Ok(found);
        }
        let added = self.written.iter().position(|one| one == name).unwrap_or_else(|| {
            self.written.push(name.into());
            self.written.len() - 1
        });
        Ok(Some(added))
    }

    /// The error for a name that it lacks.
    pub(super) fn lacks(&self, name: &str) -> String {
        format!("no column is named {} ({})", quoted(name), self.listed())
    }

    pub(super) fn listed(&self) -> String {
        let shown = self.written.iter().take(self.given.min(MAX_COLUMNS_SHOWN));
        format!("the columns are {}", shown.map(|name| quoted(name)).join(", "))
    }

    /// As `--columns` would say it.
    pub(super) fn name_of(&self, column: usize) -> String {
        self.written.get(column).cloned().unwrap_or_else(|| (column + 1).to_string())
    }
}

/// Keeps only letters and digits, in lower case, so that `# Obj-Size` matches `obj_size`.
fn normalize(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
