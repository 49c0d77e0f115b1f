//! Two slow, plain models that share no code with the kernel: an LRU list, and an LRU cache of one
//! size.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use fd_core::descriptor::RowTraffic;
use fd_core::replay::Options;
use fd_core::trace::Request;
use fd_core::{Descriptor, Header, Row};

/// glibc's `random()`, straight from its definition.
fn draws() -> impl FnMut() -> u32 {
    let mut r = vec![123_456_789_u32];
    move || {
        loop {
            let i = r.len();
            r.push(match i {
                ..=30 => (16_807 * u64::from(r[i - 1]) % 2_147_483_647) as u32,
                31..=33 => r[i - 31],
                _ => r[i - 31].wrapping_add(r[i - 3]),
            });
            if i >= 344 {
                return r[i] >> 1;
            }
        }
    }
}

#[derive(Default)]
struct ModelObject {
    id: u64,
    size: u64,
    last_ms: u64,
    fetched_ms: u64,
    gaps: u64,
    requests: u64,
    replicas: HashSet<u32>,
}

impl ModelObject {
    fn fetched_by(request: &Request) -> Self {
        Self { id: request.id, fetched_ms: request.time_ms, ..Self::default() }
    }

    /// Returns whether it was fresh.
    fn revalidate(&mut self, options: &Options, request: &Request) -> bool {
        let is_stale = options.ttl
            && request.max_age >= 0
            && request.time_ms - self.fetched_ms > request.max_age as u64 * 1000;
        if is_stale {
            self.fetched_ms = request.time_ms;
        }
        !is_stale
    }
}

struct ModelReuse {
    distance_bytes: u64,
    distance_objects: u64,
    is_fresh: bool,
    bytes: u64,
}

/// Finds each distance by walking a list of all objects, in order of last use.
pub fn by_lru_list(options: &Options, requests: &[Request]) -> Descriptor {
    let begin = requests[0].time_ms / 1000 + options.prewarm_seconds;
    let mut draw = draws();
    let mut header = Header::default();
    let mut list: Vec<ModelObject> = Vec::new();
    let mut reuses: BTreeMap<u64, Vec<ModelReuse>> = BTreeMap::new();
    for request in requests.iter().filter(|request| request.size > 0) {
        let is_counted = request.time_ms >= begin * 1000;
        let mut size = request.size as u64;
        let place = list.iter().rposition(|object| object.id == request.id);
        if place.is_some() || options.entry_percent.is_none_or(|percent| draw() % 100 < percent) {
            let mut object = match place {
                Some(place) => list.remove(place),
                None => ModelObject::fetched_by(request),
            };
            let takes_logged_size = place.is_none() || request.may_grow;
            size = if takes_logged_size { size.max(object.size) } else { object.size };
            let is_fresh = object.revalidate(options, request);
            if is_counted {
                header.distinct_bytes += size - object.size;
                object.requests += 1;
                object.replicas.insert(draw() & 1);
            }
            if is_counted && let Some(place) = place {
                let since = &list[place..];
                let bytes_since: u64 = since.iter().map(|other| other.size).sum();
                let gap = (request.time_ms - object.last_ms) / 1000;
                object.gaps += gap;
                reuses.entry(gap).or_default().push(ModelReuse {
                    distance_bytes: if since.is_empty() { 0 } else { bytes_since + size },
                    distance_objects: if since.is_empty() { 0 } else { since.len() as u64 + 1 },
                    is_fresh,
                    bytes: size.max(request.bytes),
                });
            }
            list.push(ModelObject { size, last_ms: request.time_ms, ..object });
        }
        if is_counted {
            header.requests += 1;
            header.bytes += request.bytes;
            header.inflation += size.saturating_sub(request.bytes);
        }
    }

    header.duration = requests.last().unwrap().time_ms / 1000 - begin;
    let ids: HashSet<_> = requests.iter().map(|request| request.id).collect();
    header.distinct_objects = ids.len() as u64;
    if options.prewarm_seconds > 0 {
        let used = list.iter().filter(|object| object.last_ms > begin * 1000);
        header.distinct_objects = used.clone().count() as u64;
        header.distinct_bytes = used.map(|object| object.size).sum();
    }
    let rows = reuses.iter().map(|(&gap, reuses)| row(gap, reuses, &list)).collect();
    Descriptor { header, rows }
}

fn row(gap: u64, reuses: &[ModelReuse], objects: &[ModelObject]) -> Row {
    let sum = |field: fn(&ModelReuse) -> u64| reuses.iter().map(field).sum::<u64>();
    let count = reuses.len() as u64;
    let at_both_replicas = objects
        .iter()
        .filter(|object| object.replicas.len() == 2 && object.gaps / object.requests == gap);
    Row {
        gap,
        distance_mib: (sum(|reuse| reuse.distance_bytes) / count) >> 20,
        distance_objects: sum(|reuse| reuse.distance_objects) / count,
        traffic: RowTraffic {
            requests: sum(|reuse| reuse.is_fresh.into()),
            bytes: sum(|reuse| reuse.bytes),
            transition_bytes: at_both_replicas.clone().map(|object| object.size).sum(),
            transition_requests: at_both_replicas.count() as u64,
        },
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Served {
    pub hits: u64,
    pub origin_bytes: u64,
}

struct Resident {
    id: u64,
    room: u64,
}

/// Runs a cache that evicts, and knows nothing of distances. `room_for` gives what an object of
/// some size takes of the capacity.
pub fn by_lru_cache(
    prewarm_seconds: u64,
    requests: &[Request],
    capacity: u64,
    room_for: fn(u64) -> u64,
) -> Served {
    let begin_ms = (requests[0].time_ms / 1000 + prewarm_seconds) * 1000;
    let mut served = Served::default();
    let mut objects: HashMap<u64, ModelObject> = HashMap::new();
    let mut cache: VecDeque<Resident> = VecDeque::new();
    let mut used = 0;
    for request in requests.iter().filter(|request| request.size > 0) {
        let is_counted = request.time_ms >= begin_ms;
        let logged_size = request.size as u64;
        let new = ModelObject { size: logged_size, ..ModelObject::fetched_by(request) };
        let object = objects.entry(request.id).or_insert(new);
        let old_size = object.size;
        let mut place = cache.iter().rposition(|resident| resident.id == request.id);
        if request.may_grow && logged_size > object.size {
            object.size = logged_size;
            // It grows where it is, which may push it out, with all that is older.
            if let Some(at) = place {
                let newer: u64 = cache.range(at + 1..).map(|resident| resident.room).sum();
                if newer + room_for(object.size) > capacity {
                    used -= cache.drain(..=at).map(|resident| resident.room).sum::<u64>();
                    place = None;
                }
            }
        }
        if is_counted {
            served.hits += u64::from(place.is_some());
            served.origin_bytes += match place {
                Some(_) => object.size - old_size,
                None => request.bytes.max(object.size),
            };
        }
        if let Some(at) = place {
            used -= cache.remove(at).unwrap().room;
        }
        cache.push_back(Resident { id: request.id, room: room_for(object.size) });
        used += room_for(object.size);
        while used > capacity {
            used -= cache.pop_front().unwrap().room;
        }
    }
    served
}
