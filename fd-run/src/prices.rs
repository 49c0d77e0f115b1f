//! A file of prices.

use fd_core::plan::{PriceList, Prices};
use fd_core::text::{LineError, decode, quoted};
use fd_settings::nearest;
use fd_store::{Storage, StoreError, StoredFile};

use crate::fault::RunFault;
use crate::toml_text::{TomlText, label, plain_number};

const NAMES: [&str; 7] = [
    "edge_storage",
    "parent_storage",
    "parent_transfer",
    "parent_requests",
    "origin_transfer",
    "origin_requests",
    "origin_p95",
];
const CURRENCY: &str = "currency";

pub fn read_prices(storage: &Storage, file: &StoredFile) -> Result<PriceList, StoreError> {
    parse(&decode(&storage.read(file)?)).map_err(|error| RunFault::Line(error).at(&file.location))
}

fn parse(text: &str) -> Result<PriceList, LineError> {
    let text = TomlText::new(text);
    let mut given = [None; NAMES.len()];
    let mut currency = None;
    for (name, value) in &text.parse("a line is like `edge_storage = 0.5`, with no currency")? {
        let refuse = |cause: String| text.error_at(name.span().start, cause);
        let name = name.get_ref();
        if name == CURRENCY {
            currency = Some(label(name, value.get_ref(), "EUR").map_err(refuse)?);
            continue;
        }
        let Some(place) = NAMES.iter().position(|known| known == name) else {
            let nearest = nearest(name, NAMES.into_iter().chain([CURRENCY]));
            return Err(refuse(format!("{} is no price; did you mean {nearest}?", quoted(name))));
        };
        given[place] = Some(plain_number(name, value.get_ref()).map_err(refuse)?);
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
        return Err(text.error_at(0, format!("it has no prices; they are {}", NAMES.join(", "))));
    }
    let prices = Prices {
        edge_storage: edge_storage.unwrap_or(0.0),
        parent_storage,
        parent_transfer: parent_transfer.unwrap_or(0.0),
        parent_requests: parent_requests.unwrap_or(0.0),
        origin_transfer: origin_transfer.unwrap_or(0.0),
        origin_requests: origin_requests.unwrap_or(0.0),
        origin_p95: origin_p95.unwrap_or(0.0),
    };
    Ok(PriceList { prices, currency })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_that_is_left_out_is_0_but_that_of_a_parent_is_none() {
        let PriceList { prices, currency } =
            parse("edge_storage = 1_000 # a TiB\r\norigin_p95 = 0.5\ncurrency = '€'").unwrap();
        assert_eq!(currency.as_deref(), Some("€"));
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
            ("currency = 978", "in quotes"),
            ("edge_storage = 2", "duplicate"),
        ] {
            let error = parse(&format!("edge_storage = 1\n{line}")).unwrap_err();
            assert!(error.line == 2 && error.cause.contains(cause), "{line}: {error}");
        }
    }
}
