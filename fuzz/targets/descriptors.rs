//! A `stdtime` file, and all that the tools do with one.
#![no_main]

use fd_core::descriptor::concat::{Machines, concat};
use fd_core::descriptor::curve::Axis;
use fd_core::descriptor::mix::{Durations, Mix, Operation, Term};
use fd_core::curve::{Fleet, HitTarget, MissCurve};
use fd_core::traffic::Metric;
use fd_core::{Descriptor, GapRule};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(descriptor) = fd_core::text::decode(data).parse::<Descriptor>() else { return };
    assert_eq!(descriptor.to_string().parse().as_ref(), Ok(&descriptor));

    descriptor.curve(Axis::Mib, true).to_string();
    let curve = MissCurve::of_descriptor(&descriptor);
    let fleet = Fleet::of_one(&curve);
    fleet.at(fleet.ceiling().cache_bytes() / 2);
    fleet.reaching(HitTarget { metric: Metric::Bytes, ratio: 0.5 });
    _ = descriptor.clone().thinned("5".parse().unwrap(), GapRule::MoreThan);
    _ = descriptor.clone().scaled("10G".parse().unwrap());

    let mut mix = Mix::default();
    for operation in [Operation::Add, Operation::Add, Operation::Sub] {
        let term = Term { label: "a".into(), operation, descriptor: descriptor.clone() };
        mix.add(term, Durations::Equalize);
    }
    _ = mix.finish();
    let machines = Machines { largest_mib: None, copies: 2.try_into().unwrap() };
    _ = concat(&[descriptor.clone(), descriptor], machines);
});
