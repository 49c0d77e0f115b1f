//! The words that a reader may not know. Each is explained in the first section that has it.

use itertools::Itertools;

use super::section::Section;

/// Each is a word in lower case, and its note.
const TERMS: [(&str, &str); 11] = [
    ("origin", "Origin: the servers that have all the content. They get whatever the caches miss."),
    ("warm", "Warm: after the first part of the logs has filled the cache, as a running cache is."),
    ("edge", "Edge: a cache that clients ask. Parent: one that the edges ask before the origin."),
    ("lru", "LRU: a cache that makes room by dropping whatever has gone unused for longest."),
    (
        "hit ratio",
        "Hit ratio: the share of requests that the caches answer. Byte hit ratio: the share of bytes that the origin is spared.",
    ),
    ("ttl", "TTL: how long a cache may serve its copy before it must ask the origin again."),
    ("a shield", "Shield: one more cache, which all sites ask before the origin."),
    ("cache age", "Cache age: how long an object stays if nobody asks for it again."),
    (
        "basis",
        "Basis: what a figure rests on. Exact means that such a cache, given these requests, has that ratio.",
    ),
    (
        "fifo",
        "FIFO drops what came in first. SIEVE and S3-FIFO are variants that keep what has been asked for again.",
    ),
    ("baseline", "Points: a change from 60% to 62% is 2 points."),
];

pub(super) fn explain(sections: &mut [Section]) {
    let mut unexplained = TERMS.to_vec();
    for section in sections {
        let headings = section.table.iter().flat_map(|table| &table.headings).map(String::as_str);
        let facts = section.facts.iter().flat_map(|fact| [fact.name, &fact.value, &fact.about]);
        let prose = section.paragraphs.iter().chain([&section.title]).map(String::as_str);
        let charts = section.charts.iter().map(|chart| chart.title);
        let words = headings.chain(facts).chain(prose).chain(charts).join(" ").to_lowercase();
        let used = unexplained.extract_if(.., |(word, _)| words.contains(*word));
        section.notes.extend(used.map(|(_, note)| note.into()));
    }
}
