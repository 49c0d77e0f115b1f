//! The logs whose fields are known, where a vendor's meaning is not the usual one.

use fd_logs::Column;

use crate::support::{assert_fails, clean, column, scan};

/// One line for each of the JSON fragments, with `common` in all.
fn lines(common: &str, each: &[&str]) -> String {
    each.iter().map(|own| format!("{{{common},{own}}}\n")).collect()
}

const CLOUDFLARE: &str = r#""EdgeStartTimestamp":1709632800,"ClientRequestURI":"/a""#;

#[test]
fn one_tier_is_read_and_the_others_are_skipped_by_name() {
    let akamai = lines(
        r#""reqTimeSec":"1709632800","reqPath":"a""#,
        &[r#""bytes":1"#, r#""bytes":2,"isMidgress":"1""#],
    );
    let azure = r#"{"time":"2024-03-05T10:00:00.1234567Z","properties":{"requestUri":"/a","responseBytes":"N","isReceivedFromClient":B}}"#;
    let azure = [
        azure.replace('N', "1").replace(":B", ":true"),
        azure.replace('N', "2").replace(":B", ":false"),
    ]
    .join("\n");
    let worker = lines(
        CLOUDFLARE,
        &[
            r#""CacheResponseBytes":1,"ParentRayID":"00""#,
            r#""CacheResponseBytes":2,"WorkerSubrequest":true"#,
        ],
    );
    for (log, tier) in [(akamai, "shield"), (azure, "shield"), (worker, "subrequest")] {
        assert_eq!(column("--format jsonl", Column::Size, &log), ["1"]);
        assert_eq!(scan("--format jsonl", &log).unwrap().1.lines.skipped[tier], 1);
        assert_eq!(column(&format!("--format jsonl --tier {tier}"), Column::Size, &log), ["2"]);
    }
}

#[test]
fn cloudflare_counts_the_edges_bytes_only_where_the_cache_sent_none() {
    let log = lines(
        CLOUDFLARE,
        &[
            r#""CacheResponseBytes":9,"EdgeResponseBodyBytes":4"#,
            r#""CacheResponseBytes":0,"EdgeResponseBodyBytes":4"#,
        ],
    );
    assert_eq!(column("--format cloudflare", Column::Bytes, log), ["9", "4"]);
}

#[test]
fn google_leaves_out_what_is_false() {
    let request =
        |more| format!(r#""httpRequest":{{"requestUrl":"https://h/a","responseSize":"9"{more}}}"#);
    let each =
        [r#","cacheLookup":true,"cacheHit":true"#, r#","cacheLookup":true"#, ""].map(request);
    let log = lines(
        r#""timestamp":"2024-03-05T10:00:00Z","jsonPayload":{"cacheId":"AMS-1f"}"#,
        &each.each_ref().map(String::as_str),
    );
    assert_eq!(column("--format jsonl", Column::Hit, &log), ["true", "false"]);
    assert_eq!(column("--format jsonl", Column::Site, &log), ["AMS", "AMS"]);
}

#[test]
fn caddy_has_its_headers_in_arrays_and_other_messages_between() {
    let log = r#"{"ts":1709632800.5,"msg":"serving"}
        {"ts":1709632800.5,"request":{"host":"h","uri":"/a"},"size":4,"status":206,"resp_headers":{"Content-Range":["bytes 0-3/90"]}}"#;
    assert_eq!(clean("--format jsonl", log)[0].2, 90);
}

#[test]
fn a_w3c_file_may_quote_its_fields_and_change_them() {
    let log = "#Fields: date time cs(User-Agent) cs-uri sc-bytes\n2024-03-05 10:00:00 \"a b\" /a 7\n\
               #Fields: sc-bytes cs-uri-stem date time\n8 /a 2024-03-05 10:00:00\n";
    let requests = clean("--format w3c", log);
    assert_eq!((requests[0].2, requests[1].2, requests[0].1), (7, 8, requests[1].1));
    assert_fails("--format w3c", "#Fields: date time cs-uri-stem\n", "no size column");
}

#[test]
fn eight_digits_are_a_date_or_a_question() {
    let log = |name| format!("{name},id,size\n20240131,a,1\n");
    assert_eq!(clean("--format csv", log("date"))[0].0, 1_706_659_200_000);
    assert_fails("--format csv", log("time"), "--date-order ymd or --time-unit s");
    assert_eq!(clean("--format csv --date-order ymd", log("time"))[0].0, 1_706_659_200_000);
    assert_eq!(clean("--format csv --time-unit s", log("time"))[0].0, 20_240_131_000);
}

#[test]
fn a_vendors_log_with_no_path_is_refused() {
    let log = r#"{"EdgeStartTimestamp":1709632800,"ClientRequestHost":"h","CacheResponseBytes":9}"#;
    assert_fails("--format cloudflare", log, "no id or URL column");
}

#[test]
fn the_edges_verdict_is_found_in_a_list_or_beside_the_status() {
    let log = "time,id,size,status,cache\n1,a,1,200,\"MISS, HIT\"\n1,a,1,TCP_HIT/200,\n1,a,1,TCP_MISS/404,";
    assert_eq!(column("--format csv", Column::Hit, log), ["true", "true"]);
}
