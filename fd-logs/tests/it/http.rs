//! The access logs of web servers and CDNs.

use crate::support::{Request, T, clean, scan, scan_all};

#[test]
fn web_server_logs_have_their_usual_oddities() {
    let lines: [&[u8]; 7] = [
        b"192.0.2.1 - - [05/Mar/2024:11:00:09 +0100] \"GET /caf\xE9 HTTP/1.1\" 200 70 \"-\" \"cut off",
        b"192.0.2.1 - - [05/Mar/2024:05:00:00 -0500] \"GET /caf\xE8 HTTP/1.1\" 200 50",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"GET /a HTTP/1.1\" 200 -",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"GET /a HTTP/1.1\" 304 0",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"GET /a HTTP/1.1\" 404 9",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"POST /a HTTP/1.1\" 200 9",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"\\x16\\x03\" 400 9",
    ];
    let (requests, tally) = scan("--format combined", lines.join(&b'\n')).unwrap();
    assert_eq!(
        requests.iter().map(|request| (request.0, request.2)).collect::<Vec<_>>(),
        [(T + 9000, 70), (T, 50), (T, 0)]
    );
    assert_ne!(requests[0].1, requests[1].1);
    assert_eq!(
        tally.lines.to_string(),
        "7 read, 3 kept, 0 malformed, 4 skipped (method: 2, no size: 1, status: 1)"
    );
}

#[test]
fn an_id_is_the_md5_of_the_url() {
    let log = "1709632800.250    5 192.0.2.1 TCP_MISS/200 90 GET http://Example.com/a?b - HIER_NONE/- text/html\n\
               1709632800.250    5 192.0.2.1 TCP_TUNNEL/200 90 CONNECT example.com:443 - HIER_NONE/- -\n";
    // From `md5sum`.
    assert_eq!(clean("--format squid", log), [(T + 250, 0x9C8B_4991_CD58_8B42, 90, 90)]);
    assert_eq!(clean("--format squid --ignore-query", log)[0].1, 0x074D_4098_C140_5162);
}

#[test]
fn each_cloudfront_file_has_its_own_fields() {
    let one = "#Fields: date time cs-uri-stem sc-status sc-bytes\n2024-03-05\t10:00:00\t/a\t200\t50\n2024-03-05\t10:00:00\t/a\t000\t0\n";
    let other = "#Fields: sc-bytes sc-content-len cs-uri-stem time date\n70\t50\t/a\t10:00:01\t2024-03-05\n";
    let (requests, _) =
        scan_all("--format cloudfront", &mut [&mut one.as_bytes(), &mut other.as_bytes()]).unwrap();
    assert_eq!(requests, [(T, requests[0].1, 50, 50), (T + 1000, requests[0].1, 50, 70)]);
}

/// The request that each JSON log below holds: 4 bytes of the 9 at `h/a`.
fn json_request() -> Request {
    let id = fd_logs::formats::id_of_text(b"h/a");
    (T, id, 9, 4)
}

#[test]
fn datastream_numbers_may_be_quoted_or_not() {
    let log = r#"{"reqTimeSec":"1709632800","reqHost":"h","reqPath":"a","objSize":"9","bytes":"4","statusCode":"206"}
        {"reqTimeSec":1709632800.0,"reqHost":"h","reqPath":"\/a","queryStr":"-","objSize":9,"bytes":4,"statusCode":206}"#;
    assert_eq!(clean("--format datastream", log), [json_request(); 2]);
}

fn cloudflare_line(time: &str, cache: &str) -> String {
    format!(
        r#"{{"EdgeStartTimestamp":{time},"ClientRequestHost":"h","ClientRequestURI":"/a","CacheResponseBytes":9,"EdgeResponseBodyBytes":4,"CacheCacheStatus":"{cache}"}}"#
    )
}

#[test]
fn cloudflare_has_three_forms_of_time() {
    let times = ["1709632800", "1709632800000000000", "\"2024-03-05T10:00:00Z\""];
    let log = times.map(|time| cloudflare_line(time, "hit")).join("\n");
    assert_eq!(clean("--format cloudflare", log), [(T, json_request().1, 9, 9); 3]);
}

#[test]
fn what_cloudflare_does_not_cache_is_skipped() {
    let log = ["dynamic", "unknown"].map(|cache| cloudflare_line("1709632800", cache)).join("\n");
    assert_eq!(clean("--format cloudflare", log), []);
}

#[test]
fn a_syslog_prefix_may_come_before_json() {
    let fastly = r#"<134>2024-03-05T10:00:00Z cache-1 logs[7]: {"timestamp":1709632800,"host":"h","url":"/a","size":9,"bytes":4}"#;
    assert_eq!(clean("--format jsonl", fastly), [json_request()]);
}
