//! The servers of one site in a design, each with its own rules and its own cache.

use std::num::NonZeroU8;

use super::design::{Design, Site};
use super::fetched::WarmPart;
use super::machine::{ADMIT, Order};
use super::spec::PlanSpec;
use super::store::{Placement, Store};
use crate::cache::{Access, AdmissionFilter, Model, RunRules, Served, Unlimited};
use crate::replay::Options;
use crate::trace::{ObjectNumber, ReplayError, Shards, Use};
use crate::traffic::DeviceUse;

/// How a site is built.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// The model of one server. `cache_bytes` is one server's too.
    pub(super) model: Model,
    pub(super) cache_bytes: u64,
    pub(super) servers: Shards,
}

impl Layout {
    /// With no machines, a site's servers are the job's shards. `None` if the site has no storage.
    pub(super) fn of(design: &Design, site: Site, spec: &PlanSpec, shards: Shards) -> Option<Self> {
        let model = if site == Site::Parent { spec.parent.as_ref()? } else { &spec.edge };
        if let Some(order) = design.order_of(site) {
            return Some(Self::of_order(order, model, spec));
        }
        let size = design.size_of(site);
        (size > 0).then(|| Self {
            model: model.clone(),
            cache_bytes: shards.each(size),
            servers: shards,
        })
    }

    pub(super) fn of_order(order: Order, model: &Model, spec: &PlanSpec) -> Self {
        let machine = &spec.machines[order.machine];
        let mut model = model.clone();
        model.ram = machine.ram_bytes.unwrap_or(model.ram);
        if let Some(admit) = NonZeroU8::new(ADMIT).filter(|_| order.adds_admission) {
            model.admit = admit.max(model.admit);
        }
        Self { model, cache_bytes: machine.disk_bytes, servers: Shards::about(order.count) }
    }

    /// One cache that stands for all the servers, since a sample has too few objects to divide. It takes
    /// only the objects that one of those alone could.
    pub(super) fn pooled(&self) -> Self {
        let mut model = self.model.of_servers(self.servers.count() as f64);
        model.max_object = model.max_object.min(model.largest_room(self.cache_bytes));
        Self { model, cache_bytes: self.servers.all(self.cache_bytes), servers: Shards::ONE }
    }
}

/// Which of the log's objects a replay has.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReplayScope {
    pub(super) shard: u64,
    pub(super) shards: Shards,
    pub(super) rules: RunRules,
    pub(super) warm: WarmPart,
}

impl ReplayScope {
    pub(super) fn of(shard: u64, options: &Options, warm: WarmPart) -> Self {
        Self { shard, shards: options.shards, rules: options.run_rules(), warm }
    }
}

/// The id of each object by its number, which says what machine has it. It is kept only in a plan of machines.
pub(super) struct Ids(Option<Vec<u64>>);

impl Ids {
    pub(super) fn new(spec: &PlanSpec) -> Self {
        Self((!spec.machines.is_empty()).then(Vec::new))
    }

    #[inline]
    pub(super) fn note(&mut self, object: ObjectNumber, id: u64) {
        if let Some(ids) = &mut self.0 {
            ids.resize(ids.len().max(object.index() + 1), 0);
            ids[object.index()] = id;
        }
    }

    pub(super) fn by_object(&self) -> &[u64] {
        self.0.as_deref().unwrap_or_default()
    }

    /// A vector that grows may double.
    pub(super) fn memory_with(&self, more: usize) -> usize {
        self.0.as_ref().map_or(0, |ids| 2 * (ids.len() + more) * size_of::<u64>())
    }
}

/// The servers of a site that hold any objects of the replay's scope. A server that also holds
/// other objects is replayed with a matching share of its storage, and the result is then an
/// estimate.
#[derive(Clone, Debug)]
pub(super) struct Servers {
    servers: Vec<OneServer>,
    /// The number that the first of those has in the site.
    first: usize,
    placement: Placement,
    warm: WarmPart,
    /// What the servers asked of their devices during the warm part.
    pub(super) device_use: DeviceUse,
}

#[derive(Clone, Debug)]
struct OneServer {
    filter: AdmissionFilter,
    store: Store,
    first_ms: Option<u64>,
    /// The latest uses that go to this server, each as its index and its object's number on this
    /// server.
    waiting: Vec<(u32, u32)>,
}

/// What came of some uses: an access and a verdict for each.
#[derive(Debug, Default)]
pub(super) struct Outcomes {
    pub(super) accesses: Vec<Access>,
    pub(super) served: Vec<Served>,
}

impl Servers {
    pub(super) fn new(layout: &Layout, scope: ReplayScope) -> Self {
        Self::with_stores(layout, scope, Store::one)
    }

    /// Servers that never evict, which are far cheaper to replay.
    pub(super) fn unlimited(layout: &Layout, scope: ReplayScope) -> Self {
        Self::with_stores(layout, scope, |model, _| Store::Unlimited(Unlimited::new(model)))
    }

    fn with_stores(layout: &Layout, scope: ReplayScope, store: fn(&Model, u64) -> Store) -> Self {
        let share_of = |server: u64| layout.servers.overlap(server, scope.shards, scope.shard);
        let numbers: Vec<_> =
            (0..layout.servers.count()).filter(|server| share_of(*server) > 0.0).collect();
        let server = |number: &u64| {
            let share = share_of(*number);
            let model = layout.model.of_servers(share);
            let cache_bytes = if share == 1.0 {
                layout.cache_bytes
            } else {
                (layout.cache_bytes as f64 * share) as u64
            };
            let filter = AdmissionFilter::new(&model, scope.rules);
            OneServer {
                filter,
                store: store(&model, cache_bytes),
                first_ms: None,
                waiting: Vec::new(),
            }
        };
        Self {
            servers: numbers.iter().map(server).collect(),
            first: numbers[0] as usize,
            placement: Placement::new(layout.servers, false),
            warm: scope.warm,
            device_use: DeviceUse::default(),
        }
    }

    /// How many uses to serve at once, so that each server gets enough and all stay near the processor.
    pub(super) fn uses_at_once(&self) -> usize {
        (512 * self.servers.len()).min(8192)
    }

    /// Replaces `outcomes` with those of these uses, all of which count. The numbers of their objects are
    /// below `objects`. `ids` has the id of each object, and may be empty unless the site has machines.
    pub(super) fn serve(
        &mut self,
        uses: &[Use],
        objects: usize,
        ids: &[u64],
        outcomes: &mut Outcomes,
    ) -> Result<(), ReplayError> {
        if let [only] = &mut self.servers[..] {
            self.device_use += only.serve(uses, objects, self.warm, outcomes)?;
            return Ok(());
        }
        self.servers.iter_mut().for_each(|server| server.waiting.clear());
        for (index, one) in uses.iter().enumerate() {
            let (server, object) =
                self.placement.place(one.object.index(), ids[one.object.index()]);
            self.servers[usize::from(server) - self.first].waiting.push((index as u32, object));
        }
        outcomes.accesses.resize(uses.len(), Access::default());
        outcomes.served.resize(uses.len(), Served::Miss);
        let mut own_uses = Vec::new();
        let mut own = Outcomes::default();
        let servers = (self.first..).zip(&mut self.servers);
        for (number, server) in servers.filter(|(_, server)| !server.waiting.is_empty()) {
            let renumbered = |(index, object): &(u32, u32)| Use {
                object: ObjectNumber(*object),
                ..uses[*index as usize]
            };
            own_uses.clear();
            own_uses.extend(server.waiting.iter().map(renumbered));
            self.device_use +=
                server.serve(&own_uses, self.placement.count(number), self.warm, &mut own)?;
            for (((index, _), access), served) in
                server.waiting.iter().zip(&own.accesses).zip(&own.served)
            {
                outcomes.accesses[*index as usize] = *access;
                outcomes.served[*index as usize] = *served;
            }
        }
        Ok(())
    }

    /// Whether at least half of them had lost nothing when the warm part began.
    pub(super) fn were_filling(&self) -> bool {
        let is_filling = |server: &&OneServer| {
            self.warm.finds_filling(server.store.evictions(), &server.filter.model, server.first_ms)
        };
        2 * self.servers.iter().filter(is_filling).count() >= self.servers.len()
    }

    /// The most that it holds once there are so many objects, and it has served `more` uses.
    pub(super) fn memory_with(&self, objects: usize, more: usize) -> usize {
        if let [only] = &self.servers[..] {
            return only.filter.memory_with(more) + only.store.memory_with(objects, more);
        }
        let more = more.div_ceil(self.servers.len());
        let of_server = |(number, server): (usize, &OneServer)| {
            let objects = self.placement.count(number) + more;
            server.filter.memory_with(more) + server.store.memory_with(objects, more)
        };
        (self.first..).zip(&self.servers).map(of_server).sum::<usize>()
            + Placement::memory_with(objects)
    }
}

impl OneServer {
    /// Gives what its hardware did in the warm part.
    fn serve(
        &mut self,
        uses: &[Use],
        objects: usize,
        warm: WarmPart,
        Outcomes { accesses, served }: &mut Outcomes,
    ) -> Result<DeviceUse, ReplayError> {
        self.first_ms = self.first_ms.or(uses.first().map(|one| one.time_ms));
        accesses.clear();
        self.filter.pass(uses, objects, accesses)?;
        let (before, within) =
            accesses.split_at(accesses.partition_point(|access| !warm.holds(access.time_ms)));
        self.store.serve(before, objects, served);
        self.store.take_device_use();
        if before.is_empty() {
            self.store.serve(within, objects, served);
        } else if !within.is_empty() {
            let mut of_rest = Vec::new();
            self.store.serve(within, objects, &mut of_rest);
            served.extend(of_rest);
        }
        if accesses.len() > uses.len() {
            let mut are_requests = accesses.iter().map(Access::is_request);
            served.retain(|_| are_requests.next() == Some(true));
            accesses.retain(Access::is_request);
        }
        Ok(self.store.take_device_use())
    }
}
