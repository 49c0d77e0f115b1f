//! The rules of counting: what each request adds to a descriptor.

use std::num::NonZeroU64;

use multiversion::multiversion;

use super::draws::Draws;
use super::gaps::{Gaps, Reuse};
use super::objects::{self, Objects, Tag};
use super::serials::Serials;
use super::stack::{Amount, Stack};
use super::{Options, Outcome, ReplayError, Request};
use crate::exact::{Exact, Histogram, Observed, Period, TRAFFIC_PERIOD_SECONDS};
use crate::{Descriptor, Factor, GapRule, Header, TooLarge};

/// Requests that room is made for at once.
const CHUNK: usize = 512;
const AHEAD: usize = 4;

#[derive(Debug)]
pub(super) struct Reducer {
    options: Options,
    objects: Objects,
    /// When each object was last fetched or revalidated. Empty without TTL.
    fetched_ms: Vec<u64>,
    stack: Stack,
    draws: Draws,
    /// Where counting begins, once the first request has set it.
    begin_ms: Option<u64>,
    last_ms: u64,
    /// No sum of bytes that is kept in 64 bits can be above this one, which is checked.
    bytes_bound: u128,
    header: Header,
    reuses: Vec<Reuse>,
    gaps: Gaps,
    by_bytes: Histogram,
    by_objects: Histogram,
    traffic: Vec<Period>,
    observed: Observed,
    serials: Serials,
}

impl Reducer {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            objects: Objects::default(),
            fetched_ms: Vec::new(),
            stack: Stack::default(),
            draws: Draws::new(),
            begin_ms: None,
            last_ms: 0,
            bytes_bound: 0,
            header: Header::default(),
            reuses: Vec::with_capacity(CHUNK),
            gaps: Gaps::default(),
            by_bytes: Histogram::default(),
            by_objects: Histogram::default(),
            traffic: Vec::new(),
            observed: Observed::default(),
            serials: Serials::default(),
        }
    }

    #[inline(always)]
    fn replay_inline(&mut self, requests: &[Request]) -> Result<(), ReplayError> {
        let (Some(first), Some(last)) = (requests.first(), requests.last()) else { return Ok(()) };
        let begin_ms = *self.begin_ms.get_or_insert_with(|| begin_ms(&self.options, first));
        self.last_ms = last.time_ms;
        for chunk in requests.chunks(CHUNK) {
            self.make_room(chunk.len())?;
            self.serve_all(chunk, begin_ms)?;
            self.gaps.add(&self.reuses);
            for Reuse { gap_ms, distance, bytes, growth, fresh } in self.reuses.drain(..) {
                self.by_bytes.add(distance.bytes, gap_ms, fresh, bytes - growth);
                self.by_objects.add(distance.objects, gap_ms, fresh, bytes - growth);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn make_room(&mut self, requests: usize) -> Result<(), ReplayError> {
        if self.objects.count() + requests > objects::MOST {
            return Err(ReplayError::TooManyObjects);
        }
        if !self.stack.has_room(requests) {
            let in_stack = self.objects.iter_mut().filter(|object| object.in_stack());
            self.stack.compact(in_stack.map(|object| &mut object.position));
        }
        self.objects.make_room(requests);
        if self.options.ttl {
            self.fetched_ms.resize(self.objects.count() + requests, 0);
        }
        Ok(())
    }

    /// A request passes four stages, `AHEAD` requests apart, so that the memory that each one needs
    /// arrives while earlier requests are being served.
    #[inline(always)]
    fn serve_all(&mut self, chunk: &[Request], begin_ms: u64) -> Result<(), TooLarge> {
        const RING: usize = 4 * AHEAD;
        let (mut tags, mut numbers) = ([Tag::default(); RING], [0; RING]);
        for step in 0..chunk.len() + 3 * AHEAD {
            let at_stage = |stage: usize| {
                let place = step.wrapping_sub(stage * AHEAD);
                chunk.get(place).map(|request| (place % RING, request))
            };
            if let Some((place, request)) = at_stage(0) {
                tags[place] = self.objects.prefetch_slot(request.id);
            }
            if let Some((place, _)) = at_stage(1) {
                self.objects.prefetch_object(tags[place]);
            }
            if let Some((place, request)) = at_stage(2) {
                numbers[place] = self.objects.find(request.id, tags[place]);
                self.stack.prefetch(self.objects.get(numbers[place]).position);
            }
            if let Some((place, request)) = at_stage(3).filter(|(_, request)| request.size > 0) {
                self.serve(request, numbers[place], request.time_ms >= begin_ms)?;
            }
        }
        Ok(())
    }

    /// Moves the object to the top of the stack, if it is there or may enter.
    #[inline(always)]
    fn serve(&mut self, request: &Request, number: u32, counted: bool) -> Result<(), TooLarge> {
        let object = self.objects.get(number);
        let logged_size = request.size.unsigned_abs();
        let before = object.in_stack().then(|| self.stack.remove(object.position));
        let old_size = before.map_or(0, |(size, _)| size);
        let size =
            if before.is_none() || request.may_grow { logged_size.max(old_size) } else { old_size };
        self.bytes_bound += u128::from(size.max(logged_size).max(request.bytes));
        if self.bytes_bound > u128::from(u64::MAX) {
            return Err(TooLarge);
        }
        let enters = before.is_some()
            || self.options.entry_percent.is_none_or(|percent| self.draws.take() % 100 < percent);
        if enters {
            object.position = self.stack.push(size);
            let gap_ms = request.time_ms - std::mem::replace(&mut object.last_ms, request.time_ms);
            let fresh = !self.options.ttl
                || revalidate(&mut self.fetched_ms[number as usize], request, before.is_none());
            if counted {
                object.count_request(self.draws.take());
                self.header.distinct_bytes += size - old_size;
                if let Some((_, above)) = before {
                    let distance = Amount { bytes: above.bytes + size, objects: above.objects + 1 };
                    let reuse = Reuse {
                        gap_ms,
                        distance,
                        bytes: size.max(request.bytes),
                        growth: size - old_size,
                        fresh,
                    };
                    object.gap_sum = object.gap_sum.saturating_add(reuse.gap());
                    self.reuses.push(reuse);
                }
            }
        }
        if counted {
            if self.options.serial_info {
                self.serials.add(request, object.credit());
            }
            self.count(request, size);
        }
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self, request: &Request, size: u64) {
        self.header.requests += 1;
        self.header.bytes += request.bytes;
        self.header.inflation += size.saturating_sub(request.bytes);
        if let Some(hit) = request.hit {
            self.observed.requests += 1;
            self.observed.hits += u64::from(hit);
            self.observed.bytes += request.bytes;
            self.observed.origin_bytes += u64::from(!hit) * size.max(request.bytes);
        }
        let start = request.time_ms / (TRAFFIC_PERIOD_SECONDS * 1000) * TRAFFIC_PERIOD_SECONDS;
        match self.traffic.last_mut() {
            Some(period) if period.start == start => {
                period.requests += 1;
                period.bytes += request.bytes;
            }
            _ => self.traffic.push(Period { start, requests: 1, bytes: request.bytes }),
        }
    }

    pub(super) fn finish(mut self, sample_scale: NonZeroU64) -> Result<Option<Outcome>, TooLarge> {
        let Some(begin_ms) = self.begin_ms.filter(|_| self.header.requests > 0) else {
            return Ok(None);
        };
        let mut used_since_begin = Amount::default();
        for object in self.objects.iter().filter(|object| object.in_stack()) {
            if let Some(gap) = object.transition_gap() {
                self.gaps.add_transition(gap, self.stack.size_at(object.position));
            }
            if self.options.prewarm_seconds > 0 && object.last_ms > begin_ms {
                used_since_begin.objects += 1;
                used_since_begin.bytes += self.stack.size_at(object.position);
            }
        }
        let mut header = self.header;
        header.duration = self.last_ms / 1000 - begin_ms / 1000;
        (header.distinct_objects, header.distinct_bytes) = match self.options.prewarm_seconds {
            0 => (self.objects.count() as u64, header.distinct_bytes),
            _ => (used_since_begin.objects, used_since_begin.bytes),
        };

        let scale = Factor::from(sample_scale);
        let exact = Exact {
            by_bytes: self.by_bytes.buckets()?,
            by_objects: self.by_objects.buckets()?,
            traffic: self.traffic,
            observed: self.observed,
            stack_bytes: self.stack.total().bytes,
        };
        let serial_info =
            self.options.serial_info.then(|| self.serials.text(header.duration, scale));
        Ok(Some(Outcome {
            descriptor: Descriptor { header, rows: self.gaps.rows()? }
                .thinned(self.options.thinning, GapRule::MoreThan)?
                .resized(scale)?,
            serial_info: serial_info.transpose()?,
            exact: exact.resized(scale)?,
        }))
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        let fetched = if self.options.ttl { self.fetched_ms.capacity().max(more) } else { 0 };
        self.objects.memory_with(more)
            + self.stack.memory_with(more)
            + fetched * size_of::<u64>()
            + self.gaps.memory()
            + self.serials.memory()
            + self.traffic.capacity() * size_of::<Period>()
    }
}

/// Compiled for each of these kinds of processor, and chosen at run time.
#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx2+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"
))]
pub(super) fn replay(reducer: &mut Reducer, requests: &[Request]) -> Result<(), ReplayError> {
    reducer.replay_inline(requests)
}

fn begin_ms(options: &Options, first: &Request) -> u64 {
    let first = first.time_ms / 1000;
    let begin = options.prewarm_from.unwrap_or(first).saturating_add(options.prewarm_seconds);
    begin.max(first).saturating_mul(1000)
}

/// Whether the cached copy is fresh. A new or stale one counts as fetched now.
fn revalidate(fetched_ms: &mut u64, request: &Request, is_new: bool) -> bool {
    let limit_ms = u64::try_from(request.max_age).map_or(u64::MAX, |age| age.saturating_mul(1000));
    let fresh = !is_new && request.time_ms - *fetched_ms <= limit_ms;
    if !fresh {
        *fetched_ms = request.time_ms;
    }
    fresh
}
