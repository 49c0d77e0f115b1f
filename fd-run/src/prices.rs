//! A file of prices.

use fd_core::plan::Prices;
use fd_core::text::{LineError, decode, quoted};
use fd_settings::nearest;
use fd_store::{Storage, StoreError, StoredFile};
use toml::de::{DeTable, DeValue};

use crate::fault::RunFault;

const NAMES: [&str; 7] = [
    "edge_storage",
    "parent_storage",
    "parent_transfer",
    "parent_requests",
    "origin_transfer",
    "origin_requests",
    "origin_p95",
];
/// Far above any real price, and low enough that no cost overflows.
const MAX_PRICE: f64 = 1e15;

pub fn read_prices(storage: &Storage, file: &StoredFile) -> Result<Prices, StoreError> {
    parse(&decode(&storage.read(file)?)).map_err(|error| RunFault::Prices(error).at(&file.location))
}

fn parse(text: &str) -> Result<Prices, LineError> {
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let at = |offset: usize, cause: String| LineError {
        line: 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count(),
        cause,
    };
    let table = DeTable::parse(text).map_err(|error| {
        let cause =
            format!("{}; a line is like `edge_storage = 0.5`, with no currency", error.message());
        at(error.span().map_or(0, |span| span.start), cause)
    })?;
    let mut given = [None; NAMES.len()];
    for (name, value) in table.get_ref() {
        let refuse = |cause: String| at(name.span().start, cause);
        let name = name.get_ref();
        let Some(place) = NAMES.iter().position(|known| known == name) else {
            return Err(refuse(format!(
                "{} is no price; did you mean {}?",
                quoted(name),
                nearest(name, NAMES)
            )));
        };
        let price = match value.get_ref() {
            DeValue::Integer(number) if number.radix() == 10 => number.as_str().parse::<f64>().ok(),
            DeValue::Float(number) => number.as_str().parse().ok(),
            _ => None,
        };
        given[place] = Some(match price {
            Some(price @ 0.0..=MAX_PRICE) => price.abs(),
            Some(..0.0) => return Err(refuse(format!("{name} is negative"))),
            Some(_) | None => {
                return Err(refuse(format!("{name} must be a plain number, such as 0.5")));
            }
        });
    }
    let [
        edge_storage,
        parent_storage,
        parent_transfer,
        parent_requests,
        origin_transfer,
        origin_requests,
        origin_p95,
    ] = given;
    if given.iter().all(Option::is_none) {
        return Err(at(0, format!("it has no prices; they are {}", NAMES.join(", "))));
    }
    Ok(Prices {
        edge_storage: edge_storage.unwrap_or(0.0),
        parent_storage,
        parent_transfer: parent_transfer.unwrap_or(0.0),
        parent_requests: parent_requests.unwrap_or(0.0),
        origin_transfer: origin_transfer.unwrap_or(0.0),
        origin_requests: origin_requests.unwrap_or(0.0),
        origin_p95: origin_p95.unwrap_or(0.0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_that_is_left_out_is_0_but_that_of_a_parent_is_none() {
        let prices = parse("edge_storage = 1_000 # a TiB\r\norigin_p95 = 0.5").unwrap();
        assert_eq!(prices, Prices { edge_storage: 1000.0, origin_p95: 0.5, ..Prices::default() });
    }

    #[test]
    fn a_bad_price_is_refused_with_its_line() {
        for (line, cause) in [
            ("origin_transfer = -0.1", "origin_transfer is negative"),
            ("origin_transfr = 1", "did you mean origin_transfer?"),
            ("origin_transfer = nan", "plain number"),
            ("origin_transfer = \"0.08\"", "plain number"),
            ("origin_transfer = $0.08", "no currency"),
            ("origin_transfer = 0,08", "a line is like"),
            ("edge_storage = 2", "duplicate"),
        ] {
            let error = parse(&format!("edge_storage = 1\n{line}")).unwrap_err();
            assert!(error.line == 2 && error.cause.contains(cause), "{line}: {error}");
        }
    }
}
