//! A cache of any model and one size, as plain lists that are searched from end to end. It shares no
//! code with the simulator, and takes its options as numbers, not as a spec.

use std::collections::{HashMap, HashSet};

use fd_core::base::scramble;
use fd_core::trace::Request;

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub policy: &'static str,
    pub admit: u64,
    pub min_uses: u64,
    pub chance_percent: Option<u64>,
    pub max_object: Option<u64>,
    pub overhead: u64,
    pub block: Option<u64>,
    pub idle_seconds: Option<u64>,
    pub usable_percent: Option<u64>,
    /// Whether the lines' own TTLs count.
    pub ttl: bool,
    pub ttl_seconds: Option<u64>,
    pub counts_whole_seconds: bool,
    pub refetches: bool,
    pub passes_ranges: bool,
    pub max_objects: Option<u64>,
    pub age_header: Option<bool>,
    pub ram: Option<u64>,
}

impl Rules {
    pub fn spec(&self) -> String {
        let above = |number: u64, default: u64| (number > default).then_some(number);
        let options = [
            ("admit", above(self.admit, 1), ""),
            ("min-uses", above(self.min_uses, 1), ""),
            ("chance", self.chance_percent, "%"),
            ("max-object", self.max_object, ""),
            ("overhead", above(self.overhead, 0), ""),
            ("block", self.block, ""),
            ("idle", self.idle_seconds, "s"),
            ("usable", self.usable_percent, "%"),
            ("ttl", self.ttl_seconds, "s"),
            ("max-objects", self.max_objects, ""),
            ("ram", self.ram, ""),
        ];
        let switches = [
            (",ttl-clock=seconds", self.counts_whole_seconds),
            (",stale=refetch", self.refetches),
            (",ranges=pass", self.passes_ranges),
            (",age-header=on", self.age_header == Some(true)),
            (",age-header=off", self.age_header == Some(false)),
        ];
        let switches: String =
            switches.into_iter().filter_map(|(word, is_on)| is_on.then_some(word)).collect();
        let words = options
            .iter()
            .filter_map(|(name, value, unit)| Some(format!(",{name}={}{unit}", (*value)?)));
        format!("{}{}{switches}", self.policy, words.collect::<String>())
    }
}

/// What came of one request that uses an object.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Verdict {
    pub time_ms: u64,
    pub is_hit: bool,
    pub origin_bytes: u64,
    /// When what the client got came from the origin.
    pub fetched_ms: u64,
    pub objects_held: usize,
    pub written_bytes: u64,
    pub is_ram_hit: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Held {
    id: u64,
    /// 0 while nginx only counts its uses.
    room: u64,
    uses: u64,
    hits: u64,
    fetched_ms: u64,
}

#[derive(Default)]
struct Known {
    size: u64,
    uses: u64,
    last_ms: u64,
}

/// Each list has its oldest first. Only S3-FIFO uses `small` and `ghosts`.
#[derive(Default)]
struct Lists {
    capacity: u64,
    main: Vec<Held>,
    small: Vec<Held>,
    ghosts: Vec<Held>,
    /// The object that SIEVE looks at next, if not the oldest.
    hand: Option<u64>,
    has_evicted: bool,
}

fn bytes(list: &[Held]) -> u64 {
    list.iter().map(|held| held.room).sum()
}

/// The requests that use an object: those with a size, and a 304 once its object's size is known.
pub fn uses(requests: &[Request]) -> impl Iterator<Item = &Request> {
    let mut known = HashSet::new();
    requests.iter().filter(move |request| {
        if request.size > 0 {
            known.insert(request.id);
        }
        request.size > 0 || (request.may_grow && known.contains(&request.id))
    })
}

pub fn serve(rules: &Rules, requests: &[Request], cache_bytes: u64) -> Vec<Verdict> {
    let mut cache = Cache::new(rules, cache_bytes);
    uses(requests).map(|request| cache.serve(request)).collect()
}

pub struct Cache<'a> {
    rules: &'a Rules,
    lists: Lists,
    ram: Lists,
    objects: HashMap<u64, Known>,
    requests: u64,
}

impl<'a> Cache<'a> {
    pub fn new(rules: &'a Rules, cache_bytes: u64) -> Self {
        let capacity = cache_bytes * rules.usable_percent.unwrap_or(100) / 100;
        Self {
            rules,
            lists: Lists { capacity, ..Lists::default() },
            ram: Lists { capacity: rules.ram.unwrap_or(0), ..Lists::default() },
            objects: HashMap::new(),
            requests: 0,
        }
    }

    /// What the last request for this object fetched came with an `Age` header.
    pub fn backdate(&mut self, request: &Request, fetched_ms: u64) {
        let brought_no_copy = self.rules.passes_ranges && request.is_range && self.rules.refetches;
        let copies = [self.lists.find(request.id), self.ram.find(request.id)];
        for held in copies.into_iter().flatten().filter(|_| !brought_no_copy) {
            held.fetched_ms = fetched_ms;
        }
    }

    pub fn serve(&mut self, request: &Request) -> Verdict {
        let Self { rules, lists, ram, objects, requests } = self;
        let capacity = lists.capacity;
        let now = request.time_ms;
        let is_idle =
            |last_ms: u64| rules.idle_seconds.is_some_and(|idle| now - last_ms >= idle * 1000);
        let all = lists.main.iter().chain(&lists.small).chain(&lists.ghosts);
        for id in all
            .take_while(|_| rules.idle_seconds.is_some())
            .filter(|held| is_idle(objects[&held.id].last_ms))
            .map(|held| held.id)
            .collect::<Vec<_>>()
        {
            lists.remove(id);
        }

        let known = objects.entry(request.id).or_default();
        let old_size = known.size;
        if old_size == 0 || request.may_grow {
            known.size = old_size.max(request.size as u64);
        }
        if known.size > ram.capacity {
            ram.remove(request.id);
        } else if let Some(held) = ram.find(request.id) {
            held.room = known.size;
            ram.make_room("lru", 0, u64::MAX);
        }
        let in_ram = ram.remove(request.id);
        if in_ram.is_none() {
            *requests += 1;
            known.uses = if is_idle(known.last_ms) { 1 } else { known.uses + 1 };
            known.last_ms = now;
        }
        let room = (known.size + rules.overhead).next_multiple_of(rules.block.unwrap_or(1));
        let fits = if rules.policy == "s3fifo" { room < capacity / 10 } else { room <= capacity };
        let draw = (scramble(*requests) >> 32) as f64 / 2_f64.powi(32);
        let is_lucky = rules.chance_percent.is_none_or(|percent| draw * 100.0 < percent as f64);
        let is_passed = rules.passes_ranges && request.is_range;

        let mut verdict = Verdict {
            time_ms: now,
            is_hit: false,
            origin_bytes: if is_passed { request.bytes } else { known.size.max(request.bytes) },
            fetched_ms: now,
            ..Verdict::default()
        };
        let mut copy_ms = now;
        let is_too_large = !fits || rules.max_object.is_some_and(|most| known.size > most);
        if let Some(held) = lists.find(request.id).filter(|held| held.room > 0 && !is_too_large) {
            // It grows where it is, which may push it out.
            let growth = room - std::mem::replace(&mut held.room, room);
            lists.make_room(rules.policy, 0, u64::MAX);
            verdict.written_bytes = lists.find(request.id).map_or(0, |_| growth);
        }
        if is_too_large {
            lists.remove(request.id);
        }
        let on_disk = lists.find(request.id).filter(|held| held.room > 0);
        if let Some(fetched_ms) = in_ram.or(on_disk.as_deref().copied()).map(|held| held.fetched_ms)
        {
            let logged = u64::try_from(request.max_age).ok().filter(|_| rules.ttl);
            let is_stale =
                logged.or(rules.ttl_seconds).is_some_and(|ttl| match rules.counts_whole_seconds {
                    true => now / 1000 - fetched_ms / 1000 > ttl,
                    false => now - fetched_ms > ttl * 1000,
                });
            let is_renewed = is_stale && !(is_passed && rules.refetches);
            verdict.is_hit = !is_stale;
            verdict.is_ram_hit = !is_stale && in_ram.is_some();
            if !is_stale {
                verdict.fetched_ms = fetched_ms;
            }
            if !(is_stale && rules.refetches) {
                verdict.origin_bytes = known.size - old_size;
            }
            if let Some(held) = on_disk {
                held.hits += u64::from(in_ram.is_none());
                if is_renewed {
                    held.fetched_ms = now;
                    verdict.written_bytes += if rules.refetches { room } else { 0 };
                }
            }
            if rules.policy == "lru" && in_ram.is_none() {
                let held = lists.remove(request.id);
                lists.main.extend(held);
            }
            copy_ms = if is_renewed { now } else { fetched_ms };
        } else if known.uses >= rules.admit && is_lucky && !is_passed && !is_too_large {
            lists.insert(rules, Held { id: request.id, room, fetched_ms: now, ..Held::default() });
            verdict.written_bytes = lists.find(request.id).map_or(0, |held| held.room);
        }
        if in_ram.is_some() || (known.size <= ram.capacity && !is_passed) {
            ram.make_room("lru", known.size, u64::MAX);
            ram.main.push(Held {
                id: request.id,
                room: known.size,
                fetched_ms: copy_ms,
                ..Held::default()
            });
        }
        Verdict { objects_held: lists.main.len() + lists.small.len(), ..verdict }
    }
}

impl Lists {
    fn find(&mut self, id: u64) -> Option<&mut Held> {
        self.main.iter_mut().chain(&mut self.small).find(|held| held.id == id)
    }

    fn remove(&mut self, id: u64) -> Option<Held> {
        if self.hand == Some(id) {
            self.hand =
                self.main.iter().skip_while(|held| held.id != id).nth(1).map(|next| next.id);
        }
        [&mut self.main, &mut self.small, &mut self.ghosts].into_iter().find_map(|list| {
            list.iter().position(|held| held.id == id).map(|place| list.remove(place))
        })
    }

    fn insert(&mut self, rules: &Rules, mut new: Held) {
        let was_ghost = self.ghosts.iter().any(|ghost| ghost.id == new.id);
        new.uses = 1 + self.remove(new.id).map_or(0, |held| held.uses);
        if new.uses < rules.min_uses {
            new.room = 0;
        }
        self.make_room(rules.policy, new.room, rules.max_objects.unwrap_or(u64::MAX) - 1);
        let is_small_full = !self.has_evicted && bytes(&self.small) >= self.capacity / 10;
        if rules.policy == "s3fifo" && !was_ghost && !is_small_full {
            self.small.push(new);
        } else {
            self.main.push(new);
        }
    }

    fn make_room(&mut self, policy: &str, room: u64, most_left: u64) {
        while bytes(&self.main) + bytes(&self.small) + room > self.capacity
            || (self.main.len() + self.small.len()) as u64 > most_left
        {
            self.has_evicted = true;
            match policy {
                "sieve" => self.evict_by_hand(),
                "s3fifo"
                    if bytes(&self.main) > self.capacity - self.capacity / 10
                        || self.small.is_empty() =>
                {
                    self.evict_from_main();
                }
                "s3fifo" => self.evict_from_small(),
                _ => _ = self.main.remove(0),
            }
        }
    }

    fn evict_by_hand(&mut self) {
        let mut place = self.main.iter().position(|held| Some(held.id) == self.hand).unwrap_or(0);
        while self.main[place].hits > 0 {
            self.main[place].hits = 0;
            place = (place + 1) % self.main.len();
        }
        self.main.remove(place);
        self.hand = self.main.get(place).map(|next| next.id);
    }

    fn evict_from_main(&mut self) {
        loop {
            let oldest = self.main.remove(0);
            if oldest.hits == 0 {
                return;
            }
            self.main.push(Held { hits: oldest.hits.min(3) - 1, ..oldest });
        }
    }

    fn evict_from_small(&mut self) {
        while !self.small.is_empty() {
            let oldest = self.small.remove(0);
            if oldest.hits >= 2 {
                self.main.push(Held { hits: 0, ..oldest });
                continue;
            }
            self.ghosts.push(oldest);
            while bytes(&self.ghosts) > self.capacity * 9 / 10 {
                self.ghosts.remove(0);
            }
            return;
        }
    }
}
