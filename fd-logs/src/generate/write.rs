//! Generated requests as each format would log them.

use std::io::{self, Write};

use chrono::DateTime;

use super::Generated;
use crate::Format;

const AGENT: &str = "Mozilla/5.0%20(X11;%20Linux%20x86_64)";

impl Format {
    /// What a file starts with.
    pub fn write_header(self, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Csv => writeln!(out, "time,id,size,bytes,map,cpcode,cache"),
            Self::Cloudfront => writeln!(
                out,
                "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem \
                 sc-status cs(User-Agent) cs-uri-query x-edge-result-type x-host-header sc-content-len \
                 sc-range-start sc-range-end"
            ),
            _ => Ok(()),
        }
    }

    pub fn write(self, request: &Generated, out: &mut dyn Write) -> io::Result<()> {
        let Generated { time_ms, class, id, size, bytes, cpcode, server, hit } = *request;
        let time = format_args!("{}.{:03}", time_ms / 1000, time_ms % 1000);
        let date = DateTime::from_timestamp_millis(time_ms.cast_signed()).unwrap_or_default();
        let status = if bytes < size { 206 } else { 200 };
        let site = 1 + server / 2;
        let host = format_args!("{class}.example.com");
        let path = format_args!("/{cpcode}/{id:016x}");
        let either = |if_hit, if_missed| if hit { if_hit } else { if_missed };
        match self {
            Self::Storelog => {
                let (serial, letter) = (1 + (id >> 20) % 4000, either("t", "o"));
                writeln!(
                    out,
                    "{class}:{serial}:{time}:{id:016X}:{size}:{bytes}:{cpcode}:{letter}:{cpcode}:f:{class}:{site}:{cpcode}:AMD"
                )
            }
            Self::Csv => writeln!(
                out,
                "{time},{id},{size},{bytes},{class},{cpcode},{}",
                either("hit", "miss")
            ),
            Self::Jsonl => writeln!(
                out,
                r#"{{"time":{time},"host":"{host}","url":"{path}","size":{size},"bytes":{bytes},"status":{status},"cache":"{}","agent":"{AGENT}"}}"#,
                either("HIT", "MISS")
            ),
            Self::Cloudfront => {
                let range = if bytes < size { format!("0\t{}", bytes - 1) } else { "-\t-".into() };
                writeln!(
                    out,
                    "{}\tSITE{site}\t{bytes}\t192.0.2.9\tGET\tcdn.example.net\t{path}\t{status}\t{AGENT}\t-\t{}\t{host}\t{bytes}\t{range}",
                    date.format("%Y-%m-%d\t%H:%M:%S"),
                    either("Hit", "Miss")
                )
            }
            Self::Datastream => writeln!(
                out,
                r#"{{"cp":"{cpcode}","reqTimeSec":"{time}","bytes":"{bytes}","statusCode":"{status}","reqHost":"{host}","reqMethod":"GET","reqPath":"{path}","UA":"{AGENT}","objSize":"{size}","cacheStatus":"{}","edgeIP":"192.0.2.{server}"}}"#,
                u8::from(hit)
            ),
            Self::Cloudflare => writeln!(
                out,
                r#"{{"CacheCacheStatus":"{}","CacheResponseBytes":{size},"ClientRequestHost":"{host}","ClientRequestMethod":"GET","ClientRequestURI":"{path}","ClientRequestUserAgent":"{AGENT}","EdgeColoCode":"SITE{site}","EdgeResponseBodyBytes":{bytes},"EdgeResponseStatus":{status},"EdgeStartTimestamp":{time_ms}000000}}"#,
                either("hit", "miss")
            ),
            Self::Combined => writeln!(
                out,
                r#"{host}:443 192.0.2.9 - - [{}] "GET {path} HTTP/1.1" {status} {bytes} "-" "{AGENT}""#,
                date.format("%d/%b/%Y:%H:%M:%S %z")
            ),
            Self::Squid => writeln!(
                out,
                "{time}     12 192.0.2.9 {}/{status} {bytes} GET http://{host}{path} - HIER_NONE/- application/octet-stream",
                either("TCP_HIT", "TCP_MISS")
            ),
            Self::OracleGeneral => {
                let (seconds, size) = ((time_ms / 1000) as u32, size as u32);
                out.write_all(
                    &[
                        &seconds.to_le_bytes()[..],
                        &id.to_le_bytes(),
                        &size.to_le_bytes(),
                        &[0xFF; 8],
                    ]
                    .concat(),
                )
            }
            Self::Parquet => Err(io::Error::other("Parquet is not written a request at a time")),
        }
    }
}
