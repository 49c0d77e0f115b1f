//! Selects, routes and counts records, and gathers them into batches.

use std::hash::{BuildHasher, Hash};

use fd_core::MISS_SUFFIX;
use foldhash::quality::FixedState;

use super::locations::Locations;
use super::sink::{LogFile, ScanError, Sink};
use crate::column::Column;
use crate::copies::Sighting;
use crate::field::text;
use crate::formats::Format;
use crate::id::{Id, digest};
use crate::record::{Record, Reject, Skip};
use crate::rows::{Row, Rows};
use crate::rules::{Key, Origin, Rules};
use crate::slices::Slices;
use crate::tally::{MAX_EXAMPLES, MalformedLine, Tally};

/// `log_order` is a file's place above this many bits of line number.
const LINE_BITS: u32 = 39;
/// The sink is called at least this often, so that it can stop a scan that keeps nothing.
const MAX_LINES_PER_BATCH: u64 = 1 << 22;

/// Files that agree in this many lines, or in all of theirs, are copies. It is more than any header has.
const START_LINES: usize = 40;
/// Files of fewer lines may agree by chance.
const MIN_LINES_OF_A_COPY: u64 = 10;

/// What is known about the file that is being read.
pub(super) struct OpenFile<'a> {
    pub(super) log: LogFile<'a>,
    origin: Origin<'a>,
    /// It is from `--site-from`, and so comes before any that a line gives.
    site: Option<&'a str>,
    server_place: u64,
    /// How many lines the earlier members of its archive had.
    pub(super) lines_before: u64,
    /// A hash of how its lines are laid out. It is `None` if they are not to be compared with other files'.
    layout: Option<u64>,
    /// Two servers may well log the same requests, so a file whose name says whose it is is no copy.
    may_be_a_copy: bool,
    good_lines: u64,
    first_malformed: Option<MalformedLine>,
}

impl<'a> OpenFile<'a> {
    pub(super) fn new(file: LogFile<'a>, rules: &Rules) -> Self {
        let origin = Origin::of_path(file.path);
        let server_place = rules.files.server_place(origin).unwrap_or(0);
        Self {
            log: file,
            origin,
            site: rules.options.site_from.map(|part| part.site_in(file.path)),
            server_place,
            lines_before: 0,
            layout: None,
            may_be_a_copy: origin.server.is_empty() && !rules.options.allow_overlap,
            good_lines: 0,
            first_malformed: None,
        }
    }

    /// Has its lines compared with those of other files.
    pub(super) fn look_for_copies(&mut self, layout: impl Hash) {
        self.layout = self.may_be_a_copy.then(|| hash(layout));
    }

    /// The same file, for a block that another thread parses.
    pub(super) fn unread(&self) -> Self {
        Self { good_lines: 0, first_malformed: None, ..*self }
    }

    /// Takes what was found in its next block.
    pub(super) fn add(&mut self, block: Self) {
        self.good_lines += block.good_lines;
        self.first_malformed = self.first_malformed.take().or(block.first_malformed);
    }

    /// Fails if the file had only malformed lines, since it is then in some other format.
    pub(super) fn check(self, format: Format) -> Result<(), String> {
        match self.first_malformed.filter(|_| self.good_lines == 0) {
            Some(MalformedLine { line, cause, .. }) => {
                Err(format!("nothing in it reads as {format} (line {line}: {cause})"))
            }
            None => Ok(()),
        }
    }
}

#[inline(always)]
fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// A line in the current batch, which the sink may yet filter out.
struct PendingLine {
    location: u32,
    /// It has a row for each stream that it is in, and for each of its slices.
    rows: u32,
    hides_size: bool,
    in_sample: bool,
}

pub(super) struct Batcher<'a> {
    pub(super) rules: &'a Rules,
    pub(super) columns: &'a [Column],
    batch_rows: usize,
    sink: &'a mut dyn Sink,
    /// Whether some row of the current line is in the sample.
    in_sample: bool,
    pub(super) gathered: Gathered,
}

/// The current batch, and the counts of all lines so far.
pub(super) struct Gathered {
    rows: Rows,
    pending: Vec<PendingLine>,
    locations: Locations,
    /// A count for each reason. It is an array, since most lines of a sample are skipped.
    skipped: [u64; Skip::ALL.len()],
    pub(super) tally: Tally,
}

impl<'a> Batcher<'a> {
    pub(super) fn new(
        rules: &'a Rules,
        columns: &'a [Column],
        batch_rows: usize,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let gathered = Gathered {
            rows: Rows::new(columns, rules, 0),
            pending: Vec::new(),
            locations: Locations::default(),
            skipped: [0; Skip::ALL.len()],
            tally: Tally::default(),
        };
        Self { rules, columns, batch_rows, sink, in_sample: false, gathered }
    }

    /// Makes room in a batch that is still empty.
    pub(super) fn reserve(&mut self, rows: usize) {
        self.gathered.rows = Rows::new(self.columns, self.rules, rows.min(self.batch_rows));
        self.gathered.pending.reserve(rows);
    }

    /// Remembers how a file starts, to find copies.
    pub(super) fn note_start(&mut self, file: &OpenFile<'_>, head: &[u8]) {
        if file.good_lines >= MIN_LINES_OF_A_COPY && file.may_be_a_copy {
            let end = memchr::memchr_iter(b'\n', head).nth(START_LINES - 1);
            let start = &head[..end.unwrap_or(head.len())];
            self.gathered.tally.copies.note_start(digest(start), file.log.path.into());
        }
    }

    /// Counts line `number`, and adds it to the batch if it is kept. `parsed` says whether the
    /// parser filled `record`. `line` is its text, if it has one.
    #[inline(always)]
    pub(super) fn take<'r, 'f: 'r>(
        &mut self,
        file: &mut OpenFile<'f>,
        number: u64,
        line: &[u8],
        parsed: Result<(), Reject>,
        record: &mut Record<'r>,
    ) -> Result<(), ScanError> {
        match parsed.and_then(|()| self.keep(file, number, record)) {
            Ok(()) => {
                file.good_lines += 1;
                self.sample_for_copies(file, line, record);
                if !record.unknown_verdict.is_empty() {
                    self.count_unknown_verdict(record.unknown_verdict);
                }
            }
            Err(Reject::Skip(reason)) => {
                file.good_lines += 1;
                self.gathered.skipped[reason as usize] += 1;
            }
            Err(Reject::NotARequest) => return Ok(()),
            Err(Reject::Malformed(cause)) => self.note_malformed(file, number, cause),
            Err(Reject::Fatal(cause)) => {
                return Err(ScanError::Invalid(format!("line {number}: {cause}")));
            }
        }
        self.gathered.tally.lines.read += 1;
        let is_due = self.gathered.rows.count >= self.batch_rows
            || self.gathered.tally.lines.read.is_multiple_of(MAX_LINES_PER_BATCH);
        if is_due || self.gathered.rows.has_too_much_text() {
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
        self.in_sample = false;
        let rows = match record.slices.take() {
            None => self.add_rows(file, number, record)?,
            Some(slices) => self.add_slices(file, number, record, &slices)?,
        };
        let location = self.gathered.locations.number(record.site, record.server);
        self.gathered.pending.push(PendingLine {
            location,
            rows,
            hides_size: record.hides_size,
            in_sample: self.in_sample,
        });
        Ok(())
    }

    #[inline(always)]
    fn sample_for_copies(&mut self, file: &OpenFile<'_>, line: &[u8], record: &Record<'_>) {
        let Some(layout) = file.layout else { return };
        // One of the two files may lack the host.
        let object =
            if record.path.is_empty() { record.id.fingerprint() } else { hash(record.path) };
        let second = record.time_ms / 1000;
        let request = hash((self.rules.options.findings.input, second, object));
        let copies = &mut self.gathered.tally.copies;
        if request < copies.limit() {
            let text = hash((
                line,
                record.time_ms,
                record.bytes,
                record.host,
                record.site,
                record.server,
                record.map,
            ));
            let sighting = Sighting {
                request,
                file: hash(file.log.path),
                second,
                object: object >> 48,
                count: 1,
                text: text >> 40,
            };
            copies.add(sighting, file.log.path, layout);
        }
    }

    #[cold]
    fn count_unknown_verdict(&mut self, word: &[u8]) {
        // What follows the word may name the machine, as in `SIDESTEP from edge7`.
        let first = word.split(|byte| *byte == b' ').next().unwrap_or(word);
        self.gathered.tally.count_unknown_verdict(text(&first[..first.len().min(40)]).into(), 1);
    }

    /// A sample may keep some of a line's slices and not others.
    #[inline(never)]
    fn add_slices<'r, 'f: 'r>(
        &mut self,
        file: &OpenFile<'f>,
        number: u64,
        record: &mut Record<'r>,
        slices: &Slices,
    ) -> Result<u32, Reject> {
        let object = record.id.get();
        // A line has one verdict, so it is one request to explain, which is known by its first slice.
        if let Some(first) = slices.iter().next().filter(|_| self.rules.options.explains) {
            record.id = record.id.of_part(first.id(object));
            record.slice = first.number;
            record.size_is_a_part = true;
            return self.add_rows(file, number, record);
        }
        let mut rows = 0;
        for slice in slices.iter() {
            record.id = Id::known(slice.id(object));
            record.size = slice.size.cast_signed();
            record.bytes = slice.sent;
            match self.add_rows(file, number, record) {
                Err(Reject::Skip(Skip::Sample)) => {}
                added => rows += added?,
            }
        }
        if rows == 0 { Err(Skip::Sample.into()) } else { Ok(rows) }
    }

    /// Returns how many it added.
    #[inline(always)]
    fn add_rows<'r, 'f: 'r>(
        &mut self,
        file: &OpenFile<'f>,
        number: u64,
        record: &mut Record<'r>,
    ) -> Result<u32, Reject> {
        let kept = self.rules.selector.check(record)?;
        self.in_sample |= kept.in_sample;
        if let Some(site) = file.site {
            record.site = site.as_bytes();
        } else if record.site.is_empty() {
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
        let place =
            i64::from(file.log.place) << LINE_BITS | (file.lines_before + number).cast_signed();
        let log_order = record.order.unwrap_or(place);
        let served = Row { rules: self.rules, record, key, is_miss_stream: false, log_order };
        if kept.in_served_stream {
            self.gathered.rows.push(&served);
        }
        if kept.in_miss_stream {
            self.gathered.rows.push(&Row { is_miss_stream: true, ..served });
        }
        Ok(u32::from(kept.in_served_stream) + u32::from(kept.in_miss_stream))
    }

    #[cold]
    fn note_malformed(&mut self, file: &mut OpenFile<'_>, number: u64, cause: String) {
        self.gathered.tally.lines.malformed += 1;
        let example =
            || MalformedLine { file: file.log.path.into(), line: number, cause: cause.clone() };
        if self.gathered.tally.examples.len() < MAX_EXAMPLES {
            self.gathered.tally.examples.insert(example());
        }
        file.first_malformed.get_or_insert_with(example);
    }

    fn flush(&mut self, next_capacity: usize) -> Result<(), ScanError> {
        self.gathered.send(self.sink, Rows::new(self.columns, self.rules, next_capacity))
    }

    /// Sends what another batcher has gathered, after its own.
    pub(super) fn adopt(&mut self, mut other: Gathered) -> Result<(), ScanError> {
        if !self.gathered.pending.is_empty() {
            self.flush(0)?;
        }
        other.send(self.sink, Rows::new(self.columns, self.rules, 0))?;
        self.gathered.tally.merge(other.into_tally());
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Tally, ScanError> {
        self.flush(0)?;
        self.gathered.tally.copies.compact();
        Ok(self.gathered.into_tally())
    }
}

impl Gathered {
    /// Gives the batch to the sink, and counts its lines by what the sink's filter did with them.
    fn send(&mut self, sink: &mut dyn Sink, next: Rows) -> Result<(), ScanError> {
        let skips = sink.take(std::mem::replace(&mut self.rows, next), &mut self.tally)?;
        let mut first_row = 0;
        for line in self.pending.drain(..) {
            let rows = first_row..first_row + line.rows as usize;
            first_row = rows.end;
            // A line is kept if any of its rows is.
            let skip =
                skips.as_ref().and_then(|skips| skips[rows].iter().copied().reduce(Option::and)?);
            if let Some(reason) = skip {
                self.skipped[reason as usize] += 1;
            } else {
                self.tally.lines.kept += u64::from(line.in_sample);
                self.skipped[Skip::Sample as usize] += u64::from(!line.in_sample);
                self.tally.hidden_sizes += u64::from(line.hides_size);
                self.locations.mark_kept(line.location);
            }
        }
        Ok(())
    }

    fn into_tally(mut self) -> Tally {
        for reason in Skip::ALL {
            let count = self.skipped[*reason as usize];
            if count > 0 {
                *self.tally.lines.skipped.entry(reason.name().to_owned()).or_default() += count;
            }
        }
        self.tally.sites.extend(self.locations.kept_sites());
        self.tally.servers.extend(self.locations.kept_servers());
        self.tally
    }
}
