//! Finds which column of a table has each role, from `--columns` and from the header.

use fd_core::text::quoted;
use itertools::Itertools;

use crate::clock::TimeUnit;
use crate::roles::{ColumnChoice, Role};

/// An error lists no more of a header than this.
const MAX_COLUMNS_SHOWN: usize = 40;

/// The columns of each role in one file, numbered from 0.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    columns: [Vec<usize>; Role::ALL.len()],
    /// What the time column's name says, as in `time_ms`.
    pub(super) time_unit: Option<TimeUnit>,
}

impl Layout {
    pub(super) fn new(
        header: &[String],
        choice: &ColumnChoice,
        needs_size: bool,
    ) -> Result<Self, String> {
        let header = Header::new(header);
        let mut layout = Self::default();
        for (role, columns) in choice.entries() {
            layout.columns[*role as usize] =
                columns.iter().map(|column| header.resolve(column)).try_collect()?;
        }
        let is_time_chosen = layout.has(Role::Time);
        layout.guess_the_rest(&header)?;
        layout.complete_time(&header, is_time_chosen)?;
        match layout.what_is_missing(needs_size) {
            Some(advice) => Err(format!("{advice} ({})", header.listed())),
            None => Ok(layout),
        }
    }

    fn guess_the_rest(&mut self, header: &Header<'_>) -> Result<(), String> {
        let chosen = self.columns.concat();
        for &role in Role::ALL {
            // One column can give the id and the path, but `size=bytes` leaves no bytes column.
            let may_share = matches!(role, Role::Host | Role::Path | Role::Query);
            let found = header.first_of(role.headers())?;
            if !self.has(role) {
                let free = found.filter(|column| may_share || !chosen.contains(column));
                self.columns[role as usize].extend(free);
            }
        }
        Ok(())
    }

    /// Finds a time column that is named for its unit, and joins a `date` column to a `time` one.
    fn complete_time(&mut self, header: &Header<'_>, is_chosen: bool) -> Result<(), String> {
        let time = &mut self.columns[Role::Time as usize];
        if time.is_empty() {
            time.extend(header.normalized.iter().position(|name| unit_in_name(name).is_some()));
        }
        let name = time.first().and_then(|column| header.normalized.get(*column));
        self.time_unit = name.and_then(|name| unit_in_name(name));
        if !is_chosen
            && name.is_some_and(|name| name == "time")
            && let Some(date) = header.first_of(["date"])?
        {
            time.insert(0, date);
        }
        Ok(())
    }

    fn what_is_missing(&self, needs_size: bool) -> Option<&'static str> {
        if !self.has(Role::Time) {
            Some("no time column; name it with --columns time=COLUMN")
        } else if !self.has(Role::Id) && !self.has(Role::Path) {
            Some("no id or URL column; name it with --columns id=COLUMN")
        } else if needs_size && !self.has(Role::Size) && !self.has(Role::Bytes) {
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
        &self.columns[role as usize]
    }

    #[inline]
    pub(super) fn has(&self, role: Role) -> bool {
        !self.of(role).is_empty()
    }

    /// Every column in use, in rising order.
    pub(super) fn used(&self) -> Vec<usize> {
        self.columns.iter().flatten().copied().sorted().dedup().collect()
    }

    /// How many columns a row needs to have a time, an id and a size.
    pub(super) fn required_columns(&self) -> usize {
        let id = if self.has(Role::Id) { Role::Id } else { Role::Path };
        let size = if self.has(Role::Size) { Role::Size } else { Role::Bytes };
        let columns = [Role::Time, id, size].into_iter().flat_map(|role| self.of(role));
        columns.max().map_or(0, |last| last + 1)
    }

    /// The layout as `--columns` would say it.
    pub(super) fn describe(&self, header: &[String]) -> String {
        let name = |column: &usize| {
            header.get(*column).cloned().unwrap_or_else(|| (column + 1).to_string())
        };
        let entry = |role: &Role| format!("{role}={}", self.of(*role).iter().map(name).join("+"));
        Role::ALL.iter().filter(|role| self.has(**role)).map(entry).join(",")
    }
}

/// Reads the unit from a normalized name such as `timems`.
fn unit_in_name(name: &str) -> Option<TimeUnit> {
    let ending = ["timestamp", "time", "ts"].iter().find_map(|stem| name.strip_prefix(stem))?;
    let units = [TimeUnit::S, TimeUnit::Ms, TimeUnit::Us, TimeUnit::Ns];
    units.into_iter().find(|unit| unit.name() == ending)
}

struct Header<'a> {
    written: &'a [String],
    normalized: Vec<String>,
}

impl<'a> Header<'a> {
    fn new(written: &'a [String]) -> Self {
        Self { written, normalized: written.iter().map(|name| normalize(name)).collect() }
    }

    /// Finds a column that `--columns` gives by its number, its exact name or a like name.
    fn resolve(&self, name: &str) -> Result<usize, String> {
        if let Ok(number) = name.parse::<usize>() {
            return number.checked_sub(1).ok_or_else(|| "columns are numbered from 1".to_owned());
        }
        if let Ok(column) = self.written.iter().positions(|written| written == name).exactly_one() {
            return Ok(column);
        }
        self.first_of([name])?
            .ok_or_else(|| format!("no column is named {} ({})", quoted(name), self.listed()))
    }

    /// The column of the first of `names` that the header has.
    fn first_of<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<Option<usize>, String> {
        for name in names {
            let wanted = normalize(name);
            let columns = self.normalized.iter().positions(|found| *found == wanted);
            let column = columns.at_most_one().map_err(|_| {
                format!("several columns are named {}; rename all but one", quoted(name))
            })?;
            if column.is_some() {
                return Ok(column);
            }
        }
        Ok(None)
    }

    fn listed(&self) -> String {
        let mut names = self.written.iter().take(MAX_COLUMNS_SHOWN).map(|name| quoted(name));
        format!("the columns are {}", names.join(", "))
    }
}

/// Keeps only letters and digits, in lower case, so that `# Obj-Size` matches `obj_size`.
fn normalize(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
