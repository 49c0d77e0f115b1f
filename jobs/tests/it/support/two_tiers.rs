//! Edges and one parent, served line by line. It shares no code with the product.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeFrom;

use itertools::Itertools;

use super::messy::{Line, SITES};

#[derive(Clone, Copy, Debug)]
pub struct Design {
    /// It is `lru` or `fifo`, in both tiers.
    pub policy: &'static str,
    pub obeys_ttls: bool,
    /// Each site has a cache of this size.
    pub edge_bytes: u64,
    pub parent_bytes: u64,
}

/// What came of a line that was a use of an object.
#[derive(Clone, Copy, Debug)]
pub struct Served {
    pub line: Line,
    pub is_origin_asked: bool,
    pub origin_bytes: u64,
}

/// The sums of some served lines.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub requests: u64,
    pub sent: u64,
    pub origin_requests: u64,
    pub origin_bytes: u64,
}

#[derive(Clone, Copy)]
struct Copy {
    turn: u64,
    size: u64,
    fetched_ms: u64,
}

#[derive(Default)]
struct Cache {
    /// The largest size that any request has given for each object.
    sizes: HashMap<u64, u64>,
    copies: HashMap<u64, Copy>,
    /// The objects that it holds, in the order in which they will leave.
    queue: BTreeMap<u64, u64>,
    turns: u64,
    used: u64,
}

impl Cache {
    /// Gives whether it was a hit, and what was fetched. `None` if the object's size is not known yet.
    fn serve(&mut self, design: &Design, capacity: u64, line: &Line) -> Option<(bool, u64)> {
        let size = line.size.max(self.sizes.get(&line.object).copied())?;
        self.sizes.insert(line.object, size);
        if capacity == 0 {
            return Some((false, line.sent));
        }
        if size > capacity {
            self.remove(line.object);
            return Some((false, size.max(line.sent)));
        }
        let growth = self.grow(line.object, size, capacity);
        let Some(copy) = self.copies.get_mut(&line.object) else {
            self.make_room(capacity - size);
            self.insert(line.object, size, line.time_ms);
            return Some((false, size.max(line.sent)));
        };
        let ttl = line.ttl_seconds.filter(|_| design.obeys_ttls);
        let is_fresh = ttl.is_none_or(|ttl| line.time_ms - copy.fetched_ms <= ttl * 1000);
        if !is_fresh {
            copy.fetched_ms = line.time_ms;
        }
        if design.policy == "lru" {
            let fetched_ms = copy.fetched_ms;
            self.remove(line.object);
            self.insert(line.object, size, fetched_ms);
        }
        Some((is_fresh, growth))
    }

    /// Gives what the origin sends when a cache below wants only `line.sent`, by which the object has grown there.
    fn top_up(&mut self, design: &Design, capacity: u64, line: &Line) -> u64 {
        let size = line.size.max(self.sizes.get(&line.object).copied()).unwrap();
        self.sizes.insert(line.object, size);
        if size > capacity {
            self.remove(line.object);
        }
        let growth = self.grow(line.object, size, capacity);
        let Some(copy) = self.copies.get(&line.object).copied() else { return line.sent };
        if design.policy == "lru" {
            self.remove(line.object);
            self.insert(line.object, size, copy.fetched_ms);
        }
        growth
    }

    /// An object grows where it is, which may push it out. This gives what its copy grew by.
    fn grow(&mut self, object: u64, size: u64, capacity: u64) -> u64 {
        let Some(copy) = self.copies.get_mut(&object) else { return 0 };
        let growth = size - copy.size;
        copy.size = size;
        self.used += growth;
        self.make_room(capacity);
        growth
    }

    fn insert(&mut self, object: u64, size: u64, fetched_ms: u64) {
        self.turns += 1;
        self.queue.insert(self.turns, object);
        self.copies.insert(object, Copy { turn: self.turns, size, fetched_ms });
        self.used += size;
    }

    fn remove(&mut self, object: u64) {
        if let Some(copy) = self.copies.remove(&object) {
            self.queue.remove(&copy.turn);
            self.used -= copy.size;
        }
    }

    fn make_room(&mut self, most_used: u64) {
        while self.used > most_used {
            self.remove(*self.queue.values().next().unwrap());
        }
    }
}

impl Design {
    pub fn serve(&self, lines: &[Line]) -> Vec<Served> {
        let mut edges = SITES.map(|_| Cache::default());
        let mut parent = Cache::default();
        let mut served = Vec::new();
        for line in lines {
            let edge = &mut edges[line.site];
            let Some((mut is_hit, mut fetched)) = edge.serve(self, self.edge_bytes, line) else {
                continue;
            };
            if self.parent_bytes > 0 && (!is_hit || fetched > 0) {
                let request = Line { size: Some(edge.sizes[&line.object]), sent: fetched, ..*line };
                if is_hit {
                    fetched = parent.top_up(self, self.parent_bytes, &request);
                } else {
                    (is_hit, fetched) = parent.serve(self, self.parent_bytes, &request).unwrap();
                }
            }
            served.push(Served { line: *line, is_origin_asked: !is_hit, origin_bytes: fetched });
        }
        served
    }
}

impl Sums {
    pub fn of<'a>(served: impl IntoIterator<Item = &'a Served>, seconds: RangeFrom<u64>) -> Self {
        let mut sums = Self::default();
        for one in served.into_iter().filter(|one| seconds.contains(&one.line.second())) {
            sums.requests += 1;
            sums.sent += one.line.sent;
            sums.origin_requests += u64::from(one.is_origin_asked);
            sums.origin_bytes += one.origin_bytes;
        }
        sums
    }

    /// The hit ratio, and the byte hit ratio.
    pub fn ratios(&self) -> [f64; 2] {
        let kept = |origin: u64, demand: u64| 1.0 - origin as f64 / demand as f64;
        [kept(self.origin_requests, self.requests), kept(self.origin_bytes, self.sent)]
    }
}

/// The origin's bits a second in each five minutes from this second on that have a line, the busiest first.
pub fn loads(served: &[Served], start: u64) -> Vec<f64> {
    let mut by_period: HashMap<u64, u64> = HashMap::new();
    for one in served.iter().filter(|one| one.line.second() >= start) {
        *by_period.entry(one.line.second() / 300).or_default() += one.origin_bytes;
    }
    by_period.into_values().sorted().rev().map(|bytes| bytes as f64 * 8.0 / 300.0).collect()
}
