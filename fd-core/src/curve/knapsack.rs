//! One choice from each group, at the least cost whose load is within a limit: a size for each cache
//! of a fleet, say. This is the multiple-choice knapsack problem.
//!
//! At some price for load, each group's own best choice just fits. That is optimal but for the load
//! that it leaves unused, and only choices that are nearly as good at that price can do better
//! (Pisinger, 1995). Those are combined by dynamic programming.

/// The partial solutions that are kept, times the number of groups. With more groups each matters less.
const WORK: usize = 20_000;
const MAX_PRICE: f64 = 1e200;
/// The search for the price ignores this many of a float's last bits, which make no difference.
const IGNORED_PRICE_BITS: u32 = 28;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice {
    pub(crate) cost: f64,
    pub(crate) load: f64,
}

/// The index of the choice in each group. `None` if the least loads are too much, or a group is empty.
pub(crate) fn cheapest(groups: &[Vec<Choice>], max_load: f64) -> Option<Vec<usize>> {
    let fronts: Vec<_> = groups.iter().map(|group| front(group)).collect();
    let best_at = |price: f64| -> Option<Vec<_>> {
        let best = |front: &Vec<(usize, Choice)>| {
            front.iter().copied().min_by(|a, b| a.1.priced(price).total_cmp(&b.1.priced(price)))
        };
        fronts.iter().map(best).collect()
    };
    let load_of =
        |choices: &[(usize, Choice)]| choices.iter().map(|(_, one)| one.load).sum::<f64>();
    let fits = |price: f64| best_at(price).is_some_and(|choices| load_of(&choices) <= max_load);
    if !fits(MAX_PRICE) {
        return None;
    }
    // Positive floats are ordered as their bits are.
    let mut too_low = 0;
    let mut enough = MAX_PRICE.to_bits();
    while enough - too_low > 1 << IGNORED_PRICE_BITS {
        let middle = too_low.midpoint(enough);
        if fits(f64::from_bits(middle)) {
            enough = middle;
        } else {
            too_low = middle;
        }
    }
    let price = f64::from_bits(enough);
    let base = best_at(price)?;
    let slack = max_load - load_of(&base);
    Some(improved(&fronts, &base, price, slack))
}

impl Choice {
    fn priced(self, price: f64) -> f64 {
        self.cost + price * self.load
    }
}

/// The choices that no other beats in both cost and load, each with its index.
fn front(group: &[Choice]) -> Vec<(usize, Choice)> {
    let mut choices: Vec<_> = group.iter().copied().enumerate().collect();
    keep_unbeaten(&mut choices, |(_, choice)| *choice);
    choices
}

fn keep_unbeaten<T>(items: &mut Vec<T>, choice: impl Fn(&T) -> Choice) {
    items.sort_by(|a, b| {
        let [a, b] = [choice(a), choice(b)];
        a.cost.total_cmp(&b.cost).then(a.load.total_cmp(&b.load))
    });
    items.dedup_by(|dearer, kept| choice(dearer).load >= choice(kept).load);
}

/// A solution, by how it differs from the base.
#[derive(Clone, Debug)]
struct Departure {
    more: Choice,
    /// Each is a group, and the index of its choice.
    changes: Vec<(usize, usize)>,
}

fn improved(
    fronts: &[Vec<(usize, Choice)>],
    base: &[(usize, Choice)],
    price: f64,
    slack: f64,
) -> Vec<usize> {
    let width = (WORK / fronts.len().max(1)).clamp(16, 1000);
    let mut best = Departure { more: Choice { cost: 0.0, load: 0.0 }, changes: Vec::new() };
    let mut departures = vec![best.clone()];
    for (group, (front, (base_index, from))) in fronts.iter().zip(base).enumerate() {
        // Further changes only add to what a departure loses at the price.
        let max_loss = best.more.cost + price * slack;
        let mut longer = Vec::new();
        for (index, choice) in front.iter().filter(|(index, _)| index != base_index) {
            for (earlier, departure) in departures.iter().enumerate() {
                let more = Choice {
                    cost: departure.more.cost + choice.cost - from.cost,
                    load: departure.more.load + choice.load - from.load,
                };
                if more.priced(price) >= max_loss {
                    break;
                }
                longer.push((more, earlier, *index));
            }
        }
        keep_unbeaten(&mut longer, |(more, ..)| *more);
        let extend = |(more, earlier, index): (Choice, usize, usize)| Departure {
            more,
            changes: [&departures[earlier].changes[..], &[(group, index)]].concat(),
        };
        let longer: Vec<_> = longer.into_iter().map(extend).collect();
        departures.extend(longer);
        keep_unbeaten(&mut departures, |departure| departure.more);
        if let Some(fitting) = departures.iter().find(|departure| departure.more.load <= slack)
            && fitting.more.cost < best.more.cost
        {
            best = fitting.clone();
        }
        departures.sort_by(|a, b| a.more.priced(price).total_cmp(&b.more.priced(price)));
        departures.truncate(width);
    }
    let mut indexes: Vec<_> = base.iter().map(|(index, _)| *index).collect();
    for (group, index) in best.changes {
        indexes[group] = index;
    }
    indexes
}

#[test]
fn it_finds_what_trying_every_combination_does() {
    use rand::{Rng, SeedableRng};

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..300 {
        let mut number = || f64::from(random.random_range(0..100));
        let mut group =
            || (0..5).map(|_| Choice { cost: number(), load: number() }).collect::<Vec<_>>();
        let groups = [group(), group(), group(), group()];
        let max_load = 2.0 * number();
        let cost_of = |indexes: Vec<usize>| {
            let chosen = || groups.iter().zip(&indexes).map(|(group, index)| group[*index]);
            let fits = chosen().map(|choice| choice.load).sum::<f64>() <= max_load;
            fits.then(|| chosen().map(|choice| choice.cost).sum::<f64>())
        };
        let all = (0..625).map(|number| [1, 5, 25, 125].map(|unit| number / unit % 5).to_vec());
        let least = all.filter_map(cost_of).reduce(f64::min);
        assert_eq!(cheapest(&groups, max_load).map(|indexes| cost_of(indexes).unwrap()), least);
    }
}
