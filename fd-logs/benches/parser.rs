//! Bytes a second for each format, on one core, from unpacked bytes to columns.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use fd_logs::generate::Workload;
use fd_logs::{Column, Format, LogFile, LogSettings, Rows, Rules, ScanError, Scanner, Sink};
use fd_settings::Settings;

const LINES: u64 = 200_000;
const COLUMNS: [Column; 6] =
    [Column::Class, Column::Time, Column::Id, Column::Size, Column::Bytes, Column::Hit];

struct Discard;

impl Sink for Discard {
    fn take(&mut self, rows: Rows, _: &mut fd_logs::Tally) -> Result<fd_logs::Skips, ScanError> {
        std::hint::black_box(rows);
        Ok(None)
    }
}

fn parser(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("parser");
    let workload = Workload { requests: LINES, seed: 1, seconds: 3600, steady: true };
    for format in Format::ALL.iter().filter(|format| **format != Format::Parquet) {
        let mut log = Vec::new();
        format.write_header(&mut log).unwrap();
        for request in workload.generate() {
            format.write(&request, &mut log).unwrap();
        }
        let settings = LogSettings::from_pairs([("format", format.name())]).unwrap();
        let rules = Rules::new(&settings, 2_000_000_000_000, &|name| Err(name.into())).unwrap();
        let scan = || {
            let mut sink = Discard;
            let mut scanner = Scanner::new(&rules, &COLUMNS, 65_536, &mut sink);
            scanner
                .read(LogFile { path: "log", place: 0, has_grown: &|| false }, &mut &log[..])
                .unwrap();
            assert_eq!(scanner.finish().unwrap().lines.kept, LINES);
        };
        group.throughput(Throughput::Bytes(log.len() as u64)).sample_size(10);
        group.bench_function(format.to_string(), |bencher| bencher.iter(scan));
    }
}

criterion_group!(benches, parser);
criterion_main!(benches);
