//! Makes the files of `--keep-requests` from one server's sorted rows.
//!
//! Where a file ends depends only on the requests, so its bytes do not depend on how the job was cut up.

use std::ops::Range;
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::{concat_batches, filter_record_batch};
use datafusion::error::Result;
use fd_core::MISS_SUFFIX;
use fd_core::replay::{CacheState, Options};
use fd_core::trace::{Provenance, Server, TrueTotal};
use fd_run::kept::{Kind, Part, last_uses, requests, totals};
use itertools::Itertools;

use super::packed::{self, Notice, Packed};
use crate::error::failure;

/// A file has about this many rows.
const ROWS_IN_A_FILE: usize = 1 << 16;
/// Encoding takes this many times the memory of the rows: they are joined, sorted, and made into pages.
const ENCODING_FACTOR: usize = 4;
/// A keeper seldom holds more than this, as rows have some 100 bytes.
pub(super) const USUAL_MEMORY: usize = (1 + ENCODING_FACTOR) * ROWS_IN_A_FILE * 128;

/// A smaller file is not worth a thread.
const MIN_ROWS_FOR_A_THREAD: usize = 8192;
/// What a thread frees stays with the process for a while, and a lower limit has no room for that.
const MIN_MEMORY_FOR_THREADS: usize = 2 << 30;

pub(super) type File = (Part, Vec<u8>);

pub(super) struct Keeper {
    server: Server,
    /// A miss stream that stands beside its served stream can be made again from that.
    keeps_requests: bool,
    are_misses: bool,
    total_ms: u64,
    pending: Vec<RecordBatch>,
    pending_rows: usize,
    pending_bytes: usize,
    /// What the rows of the file that is being encoded took.
    encoding_bytes: usize,
    last_key: u64,
    request_files: u64,
    totals: Vec<TrueTotal>,
    encoder: Encoder,
}

/// Encodes one file at a time, beside the replay.
#[derive(Default)]
struct Encoder {
    may_use_threads: bool,
    busy: Option<JoinHandle<Result<File>>>,
    done: Vec<File>,
}

impl Encoder {
    fn start(
        &mut self,
        rows: usize,
        encode: impl FnOnce() -> Result<File> + Send + 'static,
    ) -> Result<()> {
        self.wait()?;
        if rows < MIN_ROWS_FOR_A_THREAD || !self.may_use_threads {
            self.done.push(encode()?);
        } else {
            self.busy = Some(thread::Builder::new().spawn(encode)?);
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        if let Some(thread) = self.busy.take() {
            self.done.push(thread.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        }
        Ok(())
    }
}

impl Keeper {
    pub(super) fn new(
        server: &Server,
        provenance: Provenance,
        options: &Options,
        memory_limit: usize,
    ) -> Self {
        Self {
            server: server.clone(),
            keeps_requests: !(provenance.are_misses && server.class.ends_with(MISS_SUFFIX)),
            are_misses: provenance.are_misses,
            total_ms: options.classes.total_seconds() * 1000,
            pending: Vec::new(),
            pending_rows: 0,
            pending_bytes: 0,
            encoding_bytes: 0,
            last_key: 0,
            request_files: 0,
            totals: Vec::new(),
            encoder: Encoder {
                may_use_threads: memory_limit >= MIN_MEMORY_FOR_THREADS,
                ..Encoder::default()
            },
        }
    }

    /// Takes the next of its server's rows, and gives the files that are ready.
    pub(super) fn take(&mut self, batch: &RecordBatch, rows: Range<usize>) -> Result<Vec<File>> {
        let packed = Packed::of(batch)?;
        let mut requests = batch.slice(rows.start, rows.len());
        if packed.may_have_notices {
            packed.notices(rows.clone()).for_each(|notice| self.note(notice));
            let is_request: BooleanArray =
                packed.size[rows].iter().map(|flags| flags & packed::IS_NOTICE == 0).collect();
            requests = filter_record_batch(&requests, &is_request)?;
        }
        while self.keeps_requests && requests.num_rows() > 0 {
            let count = self.rows_that_fit(Packed::of(&requests)?.key);
            let taken = requests.slice(0, count);
            for column in taken.columns() {
                self.pending_bytes += column.to_data().get_slice_memory_size()?;
            }
            self.pending.push(taken);
            self.pending_rows += count;
            requests = requests.slice(count, requests.num_rows() - count);
            if requests.num_rows() > 0 {
                self.end_file_of_requests()?;
            }
        }
        Ok(std::mem::take(&mut self.encoder.done))
    }

    /// The most that it holds until it has encoded the rows that it has.
    pub(super) fn memory(&self) -> usize {
        let of_totals = self.totals.capacity() * size_of::<TrueTotal>();
        self.pending_bytes
            + ENCODING_FACTOR * self.encoding_bytes.max(self.pending_bytes)
            + of_totals
    }

    /// Simultaneous requests come in any order, so a file takes all of them unless they are very many.
    fn rows_that_fit(&mut self, keys: &[u64]) -> usize {
        let room = ROWS_IN_A_FILE.saturating_sub(self.pending_rows).min(keys.len());
        self.last_key = keys[..room].last().copied().unwrap_or(self.last_key);
        let tied = keys[room..].partition_point(|key| *key == self.last_key);
        (room + tied).min(2 * ROWS_IN_A_FILE - self.pending_rows)
    }

    /// Each part of the scan sends its own total for a period, and those are joined here.
    fn note(&mut self, notice: Notice) {
        let Notice::Total(total) = notice else { return };
        match self
            .totals
            .last_mut()
            .filter(|last| last.first_ms / self.total_ms == total.first_ms / self.total_ms)
        {
            Some(last) => {
                last.last_ms = last.last_ms.max(total.last_ms);
                last.demand += total.demand;
            }
            None => self.totals.push(total),
        }
    }

    fn end_file_of_requests(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let part = Part::new(Kind::Requests, &self.server, self.request_files);
        let are_misses = self.are_misses;
        self.request_files += 1;
        self.encoding_bytes = std::mem::take(&mut self.pending_bytes);
        self.encoder.start(std::mem::take(&mut self.pending_rows), move || {
            file_of_requests(part, pending, are_misses)
        })
    }

    /// Gives its remaining files to `send`, a few at a time.
    pub(super) fn finish(
        mut self,
        state: &CacheState,
        mut send: impl FnMut(File) -> Result<()>,
    ) -> Result<()> {
        if self.pending_rows > 0 {
            self.end_file_of_requests()?;
        }
        for (number, totals) in (0..).zip(self.totals.chunks(ROWS_IN_A_FILE)) {
            send((
                Part::new(Kind::Totals, &self.server, number),
                totals::encode(totals).map_err(failure)?,
            ))?;
        }
        let mut objects = state.last_uses().peekable();
        for number in 0.. {
            let of_file = objects.by_ref().take(ROWS_IN_A_FILE).collect_vec();
            let is_last = objects.peek().is_none();
            let growths = is_last.then(|| state.growths.clone());
            let part = Part::new(Kind::LastUses, &self.server, number);
            self.encoder.start(of_file.len(), move || {
                Ok((part, last_uses::encode(&of_file, growths).map_err(failure)?))
            })?;
            self.encoder.done.drain(..).try_for_each(&mut send)?;
            if is_last {
                break;
            }
        }
        self.encoder.wait()?;
        self.encoder.done.into_iter().try_for_each(send)
    }
}

fn file_of_requests(part: Part, batches: Vec<RecordBatch>, are_misses: bool) -> Result<File> {
    let rows = concat_batches(&batches[0].schema(), &batches)?;
    drop(batches);
    let packed = Packed::of(&rows)?;
    let named = rows.schema_ref().fields().iter().zip(rows.columns());
    let details = named.filter_map(|(field, column)| {
        Some((field.name().strip_prefix(packed::DETAIL)?, column.clone()))
    });
    let request = |row| {
        let mut request = packed.request(row);
        // A miss stream shows a revalidation only by its bytes, and a later scan must not fill those in.
        request.is_revalidated |= are_misses && request.bytes == 0;
        request
    };
    let (content, last_order) =
        requests::encode(&part.class, request, &RecordBatch::try_from_iter(details)?)
            .map_err(failure)?;
    Ok((Part { last_order, ..part }, content))
}
