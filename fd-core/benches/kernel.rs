//! Requests a second through one stack, as its objects outgrow each level of the processor's cache.

use std::num::NonZeroU64;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use fd_core::base::scramble;
use fd_core::replay::{Options, Replay};
use fd_core::trace::Request;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const REQUESTS: u64 = 4_000_000;

fn kernel(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Elements(REQUESTS)).sample_size(10);
    for objects in [1_000, 100_000, 4_000_000] {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let request = |place| {
            // Cubing makes a few objects popular and leaves a long tail.
            let rank = random.random::<f64>().powi(3) * f64::from(objects);
            let id = scramble(rank as u64);
            Request {
                time_ms: place * 20,
                id,
                size: 1 + (id >> 42) as i64,
                bytes: id >> 42,
                ..Request::default()
            }
        };
        let requests: Vec<_> = (0..REQUESTS).map(request).collect();
        let replay = |requests: &mut Vec<Request>| {
            let mut replay = Replay::new(&Options::default(), NonZeroU64::MIN);
            requests.chunks_mut(2048).try_for_each(|batch| replay.push(batch))?;
            replay.finish()
        };
        group.bench_function(format!("{objects} objects"), |bencher| {
            bencher.iter_batched_ref(|| requests.clone(), replay, BatchSize::PerIteration)
        });
    }
}

criterion_group!(benches, kernel);
criterion_main!(benches);
