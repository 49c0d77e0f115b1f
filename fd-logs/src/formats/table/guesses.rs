//! Tries a guessed id or host against the other ways to name the objects, on a file's first rows.

use std::hash::BuildHasher;
use std::net::IpAddr;

use foldhash::HashSet;
use foldhash::quality::FixedState;

use super::columns::Columns;
use crate::field::text;
use crate::formats::Options;
use crate::formats::http::Url;
use crate::roles::Role;
use crate::trial::Trial;

/// Enough for popular objects to repeat many times.
const MAX_ROWS: u64 = 20_000;

#[derive(Default)]
pub(super) struct Guesses {
    rows: u64,
    seen: HashSet<u64>,
    rivals: Vec<Rival>,
}

/// Another way to name the objects.
struct Rival {
    naming: Naming,
    seen: HashSet<u64>,
    trial: Trial,
}

#[derive(Clone, Copy)]
enum Naming {
    Url,
    UrlWithoutHost,
    Column(usize),
}

impl Guesses {
    pub(super) fn new(columns: &Columns, options: &Options) -> Self {
        let mut rivals = Vec::new();
        let mut add = |naming, guess: Role, other: String, remedy: String| {
            let guess = format!("{guess}={}", columns.names(guess));
            let trial = Trial { guess, other, remedy, ..Trial::default() };
            rivals.push(Rival { naming, seen: HashSet::default(), trial });
        };
        let to_choose = |id: &str| {
            format!("If that column names the request and not the object, pass --columns id={id}")
        };
        for column in columns.other_ids() {
            let name = columns.header.name_of(column);
            add(Naming::Column(column), Role::Id, name.clone(), to_choose(&name));
        }
        let url_roles = [Role::Host, Role::Path, Role::Request, Role::Query];
        if columns.is_guessed(Role::Id) && (columns.has(Role::Path) || columns.has(Role::Request)) {
            let parts = url_roles.into_iter().filter(|role| columns.has(*role));
            let url = parts.map(|role| columns.names(role)).collect::<Vec<_>>().join("+");
            add(Naming::Url, Role::Id, url.clone(), to_choose(&url));
        }
        if columns.is_guessed(Role::Host) && !columns.has(Role::Id) && !options.ignore_host {
            let remedy = "If that host is the client, pass --ignore-host".into();
            add(Naming::UrlWithoutHost, Role::Host, "the path alone".into(), remedy);
        }
        Self { rivals, ..Self::default() }
    }

    #[inline]
    pub(super) fn wants_more(&self) -> bool {
        !self.rivals.is_empty() && self.rows < MAX_ROWS
    }

    /// Takes a request whose id, by the guess, is `id`. It fails as soon as one file settles the matter.
    pub(super) fn add<'a>(
        &mut self,
        id: u64,
        url: Url<'_>,
        row: impl Fn(usize) -> &'a [u8],
    ) -> Result<(), String> {
        self.rows += 1;
        let is_new = self.seen.insert(id);
        let hasher = FixedState::default();
        for Rival { naming, seen, trial } in &mut self.rivals {
            let name = match *naming {
                Naming::Url => hasher.hash_one((url.host, url.path, url.query)),
                Naming::UrlWithoutHost => {
                    trial.addresses += u64::from(text(url.host).parse::<IpAddr>().is_ok());
                    hasher.hash_one((url.path, url.query))
                }
                // A column that is empty in this row names nothing.
                Naming::Column(column) if row(column).is_empty() => id,
                Naming::Column(column) => hasher.hash_one(row(column)),
            };
            trial.requests += 1;
            trial.objects += u64::from(is_new);
            trial.other_objects += u64::from(seen.insert(name));
        }
        if self.rows == MAX_ROWS {
            self.trials().try_for_each(Trial::check)?;
        }
        Ok(())
    }

    pub(super) fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.rivals.iter().map(|rival| &rival.trial)
    }
}
