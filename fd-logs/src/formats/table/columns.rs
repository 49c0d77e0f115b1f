//! Finds which column of a table has each role: by `--columns`, then by its vendor, then by its name.

use itertools::Itertools;

use super::header::Header;
use super::vendors::{Meaning, RECOGNISED, Test, UNKNOWN, Vendor};
use crate::clock::TimeUnit;
use crate::field::present;
use crate::formats::Options;
use crate::roles::{ColumnChoice, Role};

/// The columns of each role in one file, numbered from 0.
#[derive(Clone)]
pub(super) struct Columns {
    pub(super) header: Header,
    pub(super) vendor: &'static Vendor,
    /// Those of a time or an id are joined. Of any other role's, a row takes the first with a value.
    by_role: [Vec<usize>; Role::ALL.len()],
    /// The same as one list, except for the roles that a row reads in some other way.
    alternatives: Vec<(Role, usize)>,
    /// The roles that only a column's name speaks for.
    guessed: Vec<Role>,
    pub(super) marks: Vec<(usize, Test, Meaning)>,
    /// The column of each of [`Options::fields`].
    pub(super) fields: Vec<usize>,
    /// What the time column's name says, as in `time_ms`.
    pub(super) time_unit: Option<TimeUnit>,
}

/// For each role, the first of a row's columns that has a value.
#[derive(Default)]
pub(super) struct Cells<'a>([&'a [u8]; Role::ALL.len()]);

impl<'a> Cells<'a> {
    /// Most files lack most roles, so this goes by the columns that are there.
    #[inline(always)]
    pub(super) fn read(&mut self, columns: &Columns, row: impl Fn(usize) -> &'a [u8]) {
        for &(role, column) in &columns.alternatives {
            if self.of(role).is_empty() {
                self.0[role as usize] = present(row(column));
            }
        }
    }

    #[inline(always)]
    pub(super) fn of(&self, role: Role) -> &'a [u8] {
        self.0[role as usize]
    }
}

impl Columns {
    pub(super) fn new(
        header: Header,
        vendor: Option<&'static Vendor>,
        options: &Options,
    ) -> Result<Self, String> {
        let mut columns = Self {
            vendor: vendor.unwrap_or_else(|| recognise(&header)),
            header,
            by_role: Default::default(),
            alternatives: Vec::new(),
            guessed: Vec::new(),
            marks: Vec::new(),
            fields: Vec::new(),
            time_unit: None,
        };
        columns.take_chosen(&options.columns)?;
        columns.take_the_vendors()?;
        if columns.vendor.has_own_columns {
            columns.guess_the_rest()?;
            columns.complete_time()?;
        }
        if let Some(advice) = columns.what_is_missing(options.object_size.is_none()) {
            return Err(format!("{advice} ({})", columns.header.listed()));
        }
        for name in &options.fields {
            let column = columns.header.find_or_add(name)?;
            columns.fields.push(column.ok_or_else(|| columns.header.lacks(name))?);
        }
        for &role in Role::ALL {
            if !matches!(role, Role::Time | Role::Id | Role::Bytes) {
                let of_role = &columns.by_role[role as usize];
                columns.alternatives.extend(of_role.iter().map(|column| (role, *column)));
            }
        }
        Ok(columns)
    }

    fn take_chosen(&mut self, choice: &ColumnChoice) -> Result<(), String> {
        for (role, names) in choice.entries() {
            for (place, name) in names.iter().enumerate() {
                let column = match name.parse::<usize>() {
                    Ok(number) => Some(number.checked_sub(1).ok_or("columns are numbered from 1")?),
                    Err(_) if role.is_often_empty(place) => self.header.find_or_add(name)?,
                    Err(_) => self.header.find(name)?,
                };
                self.by_role[*role as usize].push(column.ok_or_else(|| self.header.lacks(name))?);
            }
        }
        Ok(())
    }

    fn take_the_vendors(&mut self) -> Result<(), String> {
        let has_chosen_path = self.has(Role::Path);
        for &(role, names) in self.vendor.columns {
            if self.has(role) || (role == Role::Request && has_chosen_path) {
                continue;
            }
            let mut found = Vec::new();
            for name in names.split(' ') {
                if role != Role::Time {
                    found.extend(self.header.find_or_add(name)?);
                } else if found.is_empty() {
                    let parts: Vec<_> =
                        name.split('+').map(|part| self.header.find(part)).try_collect()?;
                    found = parts.into_iter().collect::<Option<_>>().unwrap_or_default();
                }
            }
            self.by_role[role as usize] = found.into_iter().unique().collect();
        }
        for &(name, test, meaning) in self.vendor.marks {
            let column = match test {
                Test::Absent => self.header.find(name)?,
                Test::Is(_) | Test::IsNot(_) => self.header.find_or_add(name)?,
            };
            self.marks.extend(column.map(|column| (column, test, meaning)));
        }
        Ok(())
    }

    fn guess_the_rest(&mut self) -> Result<(), String> {
        let taken = self.by_role.concat();
        let has_chosen_path = self.has(Role::Path);
        for &role in Role::ALL {
            if self.has(role) || (role == Role::Request && has_chosen_path) {
                continue;
            }
            // One column can give the id and the path, but `size=bytes` leaves no bytes column.
            let may_share = matches!(role, Role::Host | Role::Path | Role::Query);
            let mut found = role.headers().map(|name| self.header.find_like(name)).flatten_ok();
            let best = found.next().transpose()?;
            if let Some(column) = best.filter(|column| may_share || !taken.contains(column)) {
                self.by_role[role as usize].push(column);
                self.guessed.push(role);
            }
        }
        // JSON may leave out an empty query, so the first lines prove nothing.
        if !self.has(Role::Query) && self.has(Role::Path) {
            for name in Role::Query.headers() {
                self.by_role[Role::Query as usize].extend(self.header.find_or_add(name)?);
            }
        }
        Ok(())
    }

    /// Finds a time column that is named for its unit, and joins a `date` column to a `time` one.
    fn complete_time(&mut self) -> Result<(), String> {
        let names = self.header.normalized();
        let time = &mut self.by_role[Role::Time as usize];
        if time.is_empty() {
            time.extend(names.iter().position(|name| unit_in_name(name).is_some()));
        }
        let name = time.first().and_then(|column| names.get(*column));
        self.time_unit = name.and_then(|name| unit_in_name(name));
        if self.guessed.contains(&Role::Time)
            && name.is_some_and(|name| name == "time")
            && let Some(date) = self.header.find_like("date")?
        {
            time.insert(0, date);
        }
        Ok(())
    }

    fn what_is_missing(&self, needs_size: bool) -> Option<&'static str> {
        // A vendor's key that none of the first lines has may well be in no line.
        let is_there =
            |column: &usize| self.header.is_given(*column) || *column >= self.header.names().len();
        let has_any = |roles: &[Role]| roles.iter().flat_map(|role| self.of(*role)).any(is_there);
        if !self.has(Role::Time) {
            Some("no time column; name it with --columns time=COLUMN")
        } else if !has_any(&[Role::Id, Role::Path, Role::Request]) {
            Some("no id or URL column; name it with --columns id=COLUMN")
        } else if needs_size && !has_any(&[Role::Size, Role::Bytes, Role::Length]) {
            Some(
                "no size column; name it with --columns size=COLUMN, or declare all sizes equal \
                 with --object-size",
            )
        } else {
            None
        }
    }

    #[inline]
    pub(super) fn of(&self, role: Role) -> &[usize] {
        &self.by_role[role as usize]
    }

    #[inline]
    pub(super) fn has(&self, role: Role) -> bool {
        !self.of(role).is_empty()
    }

    pub(super) fn is_guessed(&self, role: Role) -> bool {
        self.guessed.contains(&role)
    }

    /// The columns that are named like an id, besides the one that was guessed to be it.
    pub(super) fn other_ids(&self) -> Vec<usize> {
        if !self.is_guessed(Role::Id) {
            return Vec::new();
        }
        let found = Role::Id.headers().filter_map(|name| self.header.find_like(name).ok()?);
        found.filter(|column| !self.of(Role::Id).contains(column)).unique().collect()
    }

    /// Whether the time's column is named as one of whole days would be.
    pub(super) fn has_only_a_date(&self) -> bool {
        let name = |column: &usize| self.header.normalized().get(*column);
        let is_date = |name: &String| name.contains("date") || name == "day";
        self.of(Role::Time).first().and_then(name).is_some_and(is_date)
    }

    /// Every column in use, in rising order.
    pub(super) fn used(&self) -> Vec<usize> {
        let marked = self.marks.iter().map(|(column, ..)| *column);
        let others = [self.by_role.concat(), self.fields.clone(), self.other_ids()].concat();
        marked.chain(others).sorted().dedup().collect()
    }

    /// How many columns a row needs to have a time, an id and a size.
    pub(super) fn required(&self) -> usize {
        let first_of = |roles: [Role; 3]| roles.into_iter().find(|role| self.has(*role));
        let id = first_of([Role::Id, Role::Path, Role::Request]);
        let size = first_of([Role::Size, Role::Bytes, Role::Length]);
        let roles = [Some(Role::Time), id, size].into_iter().flatten();
        roles.flat_map(|role| self.of(role)).max().map_or(0, |last| last + 1)
    }

    /// The names of a role's columns, as `--columns` would say them.
    pub(super) fn names(&self, role: Role) -> String {
        let is_shown = |column: &&usize| role != Role::Query || self.header.is_given(**column);
        self.of(role).iter().filter(is_shown).map(|column| self.header.name_of(*column)).join("+")
    }

    /// For the summary.
    pub(super) fn describe(&self) -> String {
        let of_vendor = format!("those of {}", self.vendor.name);
        if !self.vendor.has_own_columns {
            return of_vendor;
        }
        let roles = Role::ALL.iter().filter(|role| !self.names(**role).is_empty());
        let entries = roles.map(|role| format!("{role}={}", self.names(*role))).join(",");
        if self.vendor.name.is_empty() { entries } else { format!("{of_vendor}: {entries}") }
    }
}

fn recognise(header: &Header) -> &'static Vendor {
    let has = |name: &&str| header.find(name).is_ok_and(|found| found.is_some());
    RECOGNISED.iter().find(|vendor| vendor.signature.iter().all(has)).unwrap_or(&&UNKNOWN)
}

/// Reads the unit from a normalized name such as `timems`.
fn unit_in_name(name: &str) -> Option<TimeUnit> {
    let ending = ["timestamp", "time", "ts"].iter().find_map(|stem| name.strip_prefix(stem))?;
    let units = [TimeUnit::S, TimeUnit::Ms, TimeUnit::Us, TimeUnit::Ns];
    units.into_iter().find(|unit| unit.name() == ending)
}
