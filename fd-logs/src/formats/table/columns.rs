//! Finds which column of a table has each role: by `--columns`, then by its vendor, then by the survey.

use itertools::Itertools;

use super::vendors::{Meaning, RECOGNISED, SWITCHES, Test, UNKNOWN, Vendor};
use crate::clock::{TimeUnit, unit_in_name};
use crate::field::present;
use crate::findings::Shape;
use crate::formats::options::Options;
use crate::header::Header;
use crate::roles::{ColumnChoice, NO_COLUMN, Role};
use crate::witness::Given;

/// The columns of each role in one file, numbered from 0.
#[derive(Clone)]
pub(super) struct Columns {
    pub(super) header: Header,
    pub(super) vendor: &'static Vendor,
    /// Those of a time or an id are joined. Of any other role's, a row takes the first with a value.
    by_role: [Vec<usize>; Role::ALL.len()],
    /// The same as one list, except for the roles that a row reads in some other way.
    alternatives: Vec<(Role, usize)>,
    /// The roles that the user named, with or without a column, and those that the survey found.
    chosen: Vec<Role>,
    surveyed: Vec<Role>,
    pub(super) marks: Vec<(usize, Test, Meaning)>,
    /// The column of each of [`Options::fields`].
    pub(super) fields: Vec<usize>,
    /// What the time column's name says, as in `time_ms`.
    pub(super) time_unit: Option<TimeUnit>,
}

/// For each role, the first of a row's columns that has a value.
pub(super) struct Cells<'a>([Option<&'a [u8]>; Role::ALL.len()]);

impl<'a> Cells<'a> {
    /// It is all zeros, which are quick to write for each row.
    pub(super) const NONE: Self = Self([None; Role::ALL.len()]);

    /// Most files lack most roles, so this goes by the columns that are there.
    #[inline(always)]
    pub(super) fn read(&mut self, columns: &Columns, row: impl Fn(usize) -> &'a [u8]) {
        for &(role, column) in &columns.alternatives {
            if self.0[role as usize].is_none() {
                self.0[role as usize] = Some(present(row(column))).filter(|cell| !cell.is_empty());
            }
        }
    }

    #[inline(always)]
    pub(super) fn of(&self, role: Role) -> &'a [u8] {
        self.0[role as usize].unwrap_or_default()
    }
}

/// What the user and the vendor settle about a table with this header.
pub(crate) fn given(
    header: &Header,
    vendor: Option<&'static Vendor>,
    options: &Options,
) -> Result<Given, String> {
    let columns = Columns::as_given(header.clone(), vendor, options)?;
    let is_given = |role: &Role| columns.chosen.contains(role) || columns.has_in_file(*role);
    let roles = Role::ALL.iter().copied().filter(is_given);
    let in_file =
        |role| columns.of(role).iter().copied().filter(|column| header.is_given(*column)).collect();
    Ok(Given {
        roles: roles.map(|role| (role, in_file(role))).collect(),
        has_own_columns: columns.vendor.has_own_columns,
        // An export may rename the time of a log that is known by its other fields.
        may_lack_time: vendor.is_none(),
        needs_size: options.object_size.is_none(),
    })
}

impl Columns {
    fn as_given(
        header: Header,
        vendor: Option<&'static Vendor>,
        options: &Options,
    ) -> Result<Self, String> {
        let mut columns = Self {
            vendor: vendor.unwrap_or_else(|| recognise(&header)),
            header,
            by_role: Default::default(),
            alternatives: Vec::new(),
            chosen: Vec::new(),
            surveyed: Vec::new(),
            marks: Vec::new(),
            fields: Vec::new(),
            time_unit: None,
        };
        if columns.vendor.takes_choice {
            columns.take_chosen(&options.columns)?;
        }
        columns.take_the_vendors()?;
        Ok(columns)
    }

    pub(super) fn new(
        header: Header,
        vendor: Option<&'static Vendor>,
        shape: Option<&Shape>,
        options: &Options,
    ) -> Result<Self, String> {
        let mut columns = Self::as_given(header, vendor, options)?;
        for (role, names) in shape.iter().flat_map(|shape| &shape.roles) {
            columns.take_surveyed(*role, names)?;
        }
        if columns.vendor.has_own_columns {
            columns.allow_for_a_late_query()?;
            let name = columns
                .of(Role::Time)
                .first()
                .and_then(|column| columns.header.normalized().get(*column));
            columns.time_unit = name.and_then(|name| unit_in_name(name));
        }
        if options.explains && !columns.chosen.contains(&Role::Agent) {
            columns.by_role[Role::Agent as usize] = columns.agent().into_iter().collect();
        }
        for (role, test, meaning) in SWITCHES {
            columns.marks.splice(
                ..0,
                columns.by_role[role as usize].iter().map(|column| (*column, test, meaning)),
            );
        }
        if let Some(advice) = columns.what_is_missing(options.object_size.is_none()) {
            return Err(format!("{advice} ({})", columns.header.listed()));
        }
        for name in &options.fields {
            let column = columns.header.find_or_add(name)?;
            columns.fields.push(column.ok_or_else(|| columns.header.lacks(name))?);
        }
        for &role in Role::ALL {
            let is_a_switch = SWITCHES.iter().any(|(switch, ..)| *switch == role);
            if !matches!(role, Role::Time | Role::Id | Role::Bytes) && !is_a_switch {
                let of_role = &columns.by_role[role as usize];
                columns.alternatives.extend(of_role.iter().map(|column| (role, *column)));
            }
        }
        Ok(columns)
    }

    fn take_chosen(&mut self, choice: &ColumnChoice) -> Result<(), String> {
        for (role, names) in choice.entries() {
            self.chosen.push(*role);
            for (place, name) in names.iter().enumerate().filter(|(_, name)| *name != NO_COLUMN) {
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
            if self.chosen.contains(&role) || (role == Role::Request && has_chosen_path) {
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
                Test::Is(_) | Test::IsNot(_) | Test::Switch(_) | Test::ForbidsStoring => {
                    self.header.find_or_add(name)?
                }
            };
            self.marks.extend(column.map(|column| (column, test, meaning)));
        }
        Ok(())
    }

    fn take_surveyed(&mut self, role: Role, names: &[String]) -> Result<(), String> {
        if self.chosen.contains(&role) || self.has_in_file(role) {
            return Ok(());
        }
        let found: Vec<_> = names.iter().map(|name| self.header.find_or_add(name)).try_collect()?;
        if let Some(found) = found.into_iter().collect::<Option<Vec<_>>>() {
            self.by_role[role as usize].splice(..0, found);
            self.surveyed.push(role);
        }
        Ok(())
    }

    /// JSON may leave out an empty query, so the first lines prove nothing.
    fn allow_for_a_late_query(&mut self) -> Result<(), String> {
        if self.header.is_sparse()
            && self.has(Role::Path)
            && !self.has(Role::Query)
            && !self.chosen.contains(&Role::Query)
        {
            for name in Role::Query.headers() {
                self.by_role[Role::Query as usize].extend(self.header.find_or_add(name)?);
            }
        }
        Ok(())
    }

    /// It goes by its name, or else by its place in the combined format: the second of two quoted
    /// texts that follow the request, the status and the bytes.
    fn agent(&self) -> Option<usize> {
        let names = self.header.normalized();
        let named = names
            .iter()
            .position(|name| name.ends_with("useragent") || name == "ua" || name == "agent");
        let is_text =
            |column: usize| names.get(column).is_some_and(|name| name.starts_with("text"));
        let by_place = self.of(Role::Request).first().map(|request| request + 4);
        named.or(by_place.filter(|column| is_text(column - 1) && is_text(*column)))
    }

    fn has_in_file(&self, role: Role) -> bool {
        self.of(role).iter().any(|column| self.header.is_given(*column))
    }

    fn what_is_missing(&self, needs_size: bool) -> Option<&'static str> {
        // A vendor's key that none of the first lines has may well be in no line.
        let is_there =
            |column: &usize| self.header.is_given(*column) || *column >= self.header.names().len();
        let has_any = |roles: &[Role]| roles.iter().flat_map(|role| self.of(*role)).any(is_there);
        if !self.has(Role::Time) {
            Some("no time column; name it with --columns time=COLUMN")
        } else if !has_any(&[Role::Id, Role::Path, Role::Request]) {
            Some(
                "no id or URL column; name it with --columns path=COLUMN, or, if it is no URL, join all \
                 the columns that tell one object from another, as in id=COLUMN+COLUMN",
            )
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

    pub(super) fn is_chosen(&self, role: Role) -> bool {
        self.chosen.contains(&role)
    }

    /// The `--columns` that would say all that the user and the survey have settled.
    pub(super) fn as_choice(&self) -> ColumnChoice {
        let written = |column: &usize| {
            let name = self.header.name_of(*column);
            let is_sayable = !name.is_empty()
                && name.trim() == name
                && !name.contains([',', '+'])
                && name.parse::<usize>().is_err();
            if is_sayable || self.header.is_sparse() { name } else { (column + 1).to_string() }
        };
        let entry = |role: &Role| {
            let columns = self.of(*role).iter().take(if matches!(role, Role::Time | Role::Id) {
                usize::MAX
            } else {
                1
            });
            let names = columns.map(written).pad_using(1, |_| NO_COLUMN.into());
            (*role, names.collect())
        };
        let roles = Role::ALL
            .iter()
            .filter(|role| self.chosen.contains(role) || self.surveyed.contains(role));
        ColumnChoice::new(roles.map(entry).collect())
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
        let others = [self.by_role.concat(), self.fields.clone()].concat();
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
            let others = self.as_choice();
            return if others.entries().is_empty() {
                of_vendor
            } else {
                format!("{of_vendor}, and {others}")
            };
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
