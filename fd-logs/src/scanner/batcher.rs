//! Selects, routes and counts records, and gathers them into batches.

use fd_core::MISS_SUFFIX;

use super::pools::Pools;
use super::{LogFile, ScanError, Sink};
use crate::record::{Record, Reject, Skip};
use crate::rows::Row;
use crate::rules::{Key, Origin};
use crate::tally::EXAMPLES;
use crate::{Column, Format, Rows, Rules, Tally};

/// `log_order` is a file's place above this many bits of line number.
const LINE_BITS: u32 = 39;

pub(super) struct OpenFile<'a> {
    file: LogFile<'a>,
    origin: Origin<'a>,
    server_place: u64,
    has_good_line: bool,
    first_malformed: Option<(u64, String)>,
}

impl<'a> OpenFile<'a> {
    pub(super) fn new(file: LogFile<'a>, rules: &Rules) -> Self {
        let origin = Origin::of_path(file.path);
        let server_place = rules.files.place_of(origin).unwrap_or(0);
        Self { file, origin, server_place, has_good_line: false, first_malformed: None }
    }

    /// A file with only malformed lines is in some other format.
    pub(super) fn check(self, format: Format) -> Result<(), String> {
        match self.first_malformed.filter(|_| !self.has_good_line) {
            Some((line, cause)) => {
                Err(format!("nothing in it reads as {format} (line {line}: {cause})"))
            }
            None => Ok(()),
        }
    }
}

pub(super) struct Batcher<'a> {
    rules: &'a Rules,
    columns: &'a [Column],
    batch_rows: usize,
    sink: &'a mut dyn Sink,
    rows: Rows,
    /// For each line in `rows`: its site and server, and its number of rows.
    lines: Vec<(u32, u8)>,
    pools: Pools,
    skipped: [u64; Skip::REASONS.len()],
    tally: Tally,
}

impl<'a> Batcher<'a> {
    pub(super) fn new(
        rules: &'a Rules,
        columns: &'a [Column],
        batch_rows: usize,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let rows = Rows::new(columns, rules.has_numbered_classes(), 0);
        let (pools, skipped, tally) = Default::default();
        Self { rules, columns, batch_rows, sink, rows, lines: Vec::new(), pools, skipped, tally }
    }

    pub(super) fn note_columns(&mut self, columns: Option<&str>) {
        self.tally.columns.extend(columns.map(String::from));
    }

    /// Takes line `number`, which is `record` if it `parsed`.
    #[inline(always)]
    pub(super) fn take<'r, 'f: 'r>(
        &mut self,
        file: &mut OpenFile<'f>,
        number: u64,
        parsed: Result<(), Reject>,
        record: &mut Record<'r>,
    ) -> Result<(), ScanError> {
        match parsed.and_then(|()| self.keep(file, number, record)) {
            Ok(()) => file.has_good_line = true,
            Err(Reject::Skip(reason)) => {
                file.has_good_line = true;
                self.skipped[reason as usize] += 1;
            }
            Err(Reject::NotARequest) => return Ok(()),
            Err(Reject::Malformed(cause)) => self.note_malformed(file, number, cause),
            Err(Reject::Fatal(cause)) => {
                return Err(ScanError::Invalid(format!("line {number}: {cause}")));
            }
        }
        self.tally.lines.read += 1;
        // The second test gives the sink its chance to stop a scan that keeps nothing.
        let is_due =
            self.rows.count >= self.batch_rows || self.tally.lines.read.is_multiple_of(1 << 22);
        if is_due || self.rows.has_too_much_text() {
            self.flush(self.batch_rows)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn keep<'r, 'f: 'r>(
        &mut self,
        file: &OpenFile<'f>,
        number: u64,
        record: &mut Record<'r>,
    ) -> Result<(), Reject> {
        let kept = self.rules.selection.check(record)?;
        if record.site.is_empty() {
            record.site = file.origin.region.as_bytes();
        }
        if record.server.is_empty() {
            record.server = file.origin.server.as_bytes();
        }
        let key = self.rules.router.key(record, kept.map_group, file.server_place)?;
        if self.rules.has_both_streams()
            && matches!(key, Key::Name(name) if name.ends_with(MISS_SUFFIX.as_bytes()))
        {
            return Err(Reject::Fatal(format!(
                "its class ends in {MISS_SUFFIX}, which names the miss streams"
            )));
        }
        let log_order = i64::from(file.file.place) << LINE_BITS | number.cast_signed();
        let served = Row { record, key, is_miss_stream: false, has_miss_suffix: false, log_order };
        if kept.served {
            self.rows.push(&served);
        }
        if kept.missed {
            let has_miss_suffix = self.rules.has_both_streams();
            self.rows.push(&Row { is_miss_stream: true, has_miss_suffix, ..served });
        }
        let pool = self.pools.number(record.site, record.server);
        self.lines.push((pool, u8::from(kept.served) + u8::from(kept.missed)));
        Ok(())
    }

    #[cold]
    fn note_malformed(&mut self, file: &mut OpenFile<'_>, number: u64, cause: String) {
        self.tally.lines.malformed += 1;
        if self.tally.examples.len() < EXAMPLES {
            self.tally.examples.insert((file.file.path.to_owned(), number, cause.clone()));
        }
        file.first_malformed.get_or_insert((number, cause));
    }

    fn flush(&mut self, next_room: usize) -> Result<(), ScanError> {
        let next = Rows::new(self.columns, self.rules.has_numbered_classes(), next_room);
        let passed = self.sink.take(std::mem::replace(&mut self.rows, next))?;
        let mut row = 0;
        for (pool, rows) in self.lines.drain(..) {
            let of_line = row..row + usize::from(rows);
            row = of_line.end;
            if passed.as_ref().is_none_or(|passed| passed[of_line].contains(&true)) {
                self.tally.lines.kept += 1;
                self.pools.mark_kept(pool);
            } else {
                self.skipped[Skip::Where as usize] += 1;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Tally, ScanError> {
        self.flush(0)?;
        let reasons = Skip::REASONS.into_iter().zip(self.skipped).filter(|(_, count)| *count > 0);
        self.tally.lines.skipped =
            reasons.map(|(reason, count)| (reason.to_owned(), count)).collect();
        (self.tally.sites, self.tally.servers) = self.pools.kept();
        Ok(self.tally)
    }
}
