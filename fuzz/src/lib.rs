//! What the targets share. Each must end in a result or an error, for any bytes.

use fd_logs::{Column, LogFile, LogSettings, Rows, Rules, ScanError, Scanner, Sink, Skips, Tally};
use fd_settings::Settings;

const NOW_MS: u64 = 1_800_000_000_000;

struct Columns;

impl Sink for Columns {
    fn take(&mut self, rows: Rows, _: &mut Tally) -> Result<Skips, ScanError> {
        rows.into_columns();
        Ok(None)
    }
}

/// The first line as text, and the bytes after it.
pub fn first_line(data: &[u8]) -> Option<(&str, &[u8])> {
    let end = data.iter().position(|byte| *byte == b'\n')?;
    Some((str::from_utf8(&data[..end]).ok()?, &data[end + 1..]))
}

/// Reads a log with every column, and checks that each line is accounted for.
pub fn scan(settings: &[(&str, &str)], side_file: &[u8], mut log: &[u8]) -> Option<()> {
    let settings = LogSettings::from_pairs(settings.iter().copied()).ok()?;
    let rules = Rules::new(&settings, NOW_MS, &|_| Ok(side_file.to_vec())).ok()?;
    let mut sink = Columns;
    let mut scanner = Scanner::new(&rules, Column::ALL, 7, &mut sink);
    scanner.read(LogFile { path: "log", place: 0, has_grown: &|| false }, &mut log).ok()?;
    let lines = scanner.finish().ok()?.lines;
    assert_eq!(lines.read, lines.kept + lines.malformed + lines.skipped.values().sum::<u64>());
    Some(())
}
