//! Compressed logs.

use std::io::Write;

use fd_logs::{Format, unpack};

use crate::support::{generated, scan, scan_all};

fn gzip_in_many_members(log: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    for part in log.chunks(1000) {
        let mut member = flate2::write::GzEncoder::new(&mut packed, flate2::Compression::fast());
        member.write_all(part).unwrap();
    }
    packed
}

#[test]
fn every_member_of_a_gzip_file_is_read() {
    let log = generated(Format::Storelog);
    let packed = gzip_in_many_members(&log);
    let mut reader = unpack(&packed[..]).unwrap();
    assert_eq!(scan_all("", &mut [&mut reader]), scan("", &log));
}

#[test]
fn a_cut_off_gzip_file_is_an_error() {
    let packed = gzip_in_many_members(&generated(Format::Storelog));
    let mut reader = unpack(&packed[..packed.len() - 4]).unwrap();
    assert!(scan_all("", &mut [&mut reader]).is_err());
}

#[test]
fn a_zstd_file_may_have_the_largest_window() {
    let log = generated(Format::Storelog);
    // This is a frame of RFC 8878 with a 2 GiB window, no stated size and one raw block.
    let frame_header = [0x28, 0xB5, 0x2F, 0xFD, 0, (31 - 10) << 3];
    let last_block_header = (log.len() << 3 | 1).to_le_bytes();
    let packed = [&frame_header[..], &last_block_header[..3], &log].concat();
    let mut reader = unpack(&packed[..]).unwrap();
    assert_eq!(scan_all("", &mut [&mut reader]), scan("", &log));
}
