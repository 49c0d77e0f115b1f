//! The other ways to name the objects that a guessed id column is tried against.

use itertools::Itertools;

use super::columns::Columns;
use crate::formats::http::Url;
use crate::id::Id;
use crate::roles::Role;
use crate::trial::{Fault, Rivals, Trial};

#[derive(Clone)]
pub(super) struct Guesses(Vec<(Naming, Rivals)>);

#[derive(Clone, Copy)]
enum Naming {
    Url,
    /// A cache's key may leave out the host and the query, but not this.
    Path,
    Column(usize),
}

impl Guesses {
    pub(super) fn new(columns: &Columns) -> Self {
        let guess = format!("id={}", columns.names(Role::Id));
        let against = |fault, other: &str, id: &str| {
            let remedy = format!(
                "If that column does not name the object, pass --columns id={id}; if it does, --columns {guess}"
            );
            Rivals::new(fault, &format!("the guess {guess}"), other, &remedy)
        };
        let mut rivals = Vec::new();
        for column in columns.other_ids() {
            let name = columns.header.name_of(column);
            rivals.push((Naming::Column(column), against(Fault::Splits, &name, &name)));
        }
        if columns.is_guessed(Role::Id) && (columns.has(Role::Path) || columns.has(Role::Request)) {
            let target = if columns.has(Role::Path) { Role::Path } else { Role::Request };
            let names = [Role::Host, target, Role::Query].map(|role| columns.names(role));
            let url = names.iter().filter(|name| !name.is_empty()).join("+");
            rivals.push((Naming::Url, against(Fault::Splits, &url, &url)));
            rivals.push((Naming::Path, against(Fault::Merges, "the path", &url)));
        }
        Self(rivals)
    }

    /// Takes a request whose id, by the guess, is `id`.
    #[inline]
    pub(super) fn add<'a>(
        &mut self,
        id: &Id<'_>,
        url: Url<'_>,
        row: impl Fn(usize) -> &'a [u8],
    ) -> Result<(), String> {
        for (naming, rivals) in self.0.iter_mut().filter(|(_, rivals)| rivals.wants_more()) {
            let id = id.get();
            match *naming {
                Naming::Url => rivals.add(id, (url.host, url.path, url.query))?,
                Naming::Path => rivals.add(id, url.path)?,
                // A column that is empty in this row names nothing.
                Naming::Column(column) if row(column).is_empty() => rivals.add(id, id)?,
                Naming::Column(column) => rivals.add(id, row(column))?,
            }
        }
        Ok(())
    }

    pub(super) fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.0.iter().map(|(_, rivals)| &rivals.trial)
    }
}
