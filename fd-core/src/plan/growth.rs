//! How much more there is to be than the logs have.

use fd_settings::{Period, Value};

use crate::traffic::DAY_SECONDS;

const YEAR_SECONDS: f64 = 365.25 * DAY_SECONDS as f64;
const MAX_FACTOR: f64 = 1e6;
const YEARLY: [&str; 3] = ["/year", "/yr", "/y"];

/// Growth in traffic, written `50%` or `1.5x` for half as much again. With `/year` after it, it is
/// a rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    factor: f64,
    pub(super) is_yearly: bool,
}

impl Growth {
    /// The factor by the end of the horizon, which only a yearly rate needs. `None` if it is too far from 1.
    pub(super) fn factor(self, horizon: Option<Period>) -> Option<f64> {
        let seconds = horizon.filter(|_| self.is_yearly).map(Period::seconds);
        let years = seconds.map_or(1.0, |seconds| seconds as f64 / YEAR_SECONDS);
        Some(self.factor.powf(years))
            .filter(|factor| (1.0 / MAX_FACTOR..=MAX_FACTOR).contains(factor))
    }
}

impl Default for Growth {
    fn default() -> Self {
        Self { factor: 1.0, is_yearly: false }
    }
}

impl Value for Growth {
    const PLACEHOLDER: &str = "GROWTH";

    fn parse(text: &str) -> Result<Self, String> {
        let rate = YEARLY.iter().find_map(|ending| text.strip_suffix(ending));
        let number = |unit: char| rate.unwrap_or(text).strip_suffix(unit)?.parse::<f64>().ok();
        let factor = number('x').or(number('%').map(|percent| 1.0 + percent / 100.0));
        let factor = factor.filter(|factor| *factor > 0.0 && *factor <= MAX_FACTOR);
        factor.map(|factor| Self { factor, is_yearly: rate.is_some() }).ok_or_else(|| {
            "expected a rise such as 50%, a factor above 0 such as 1.5x, or a rate such as 30%/year".into()
        })
    }

    fn text(&self) -> String {
        format!("{}x{}", self.factor, if self.is_yearly { YEARLY[0] } else { "" })
    }
}

#[test]
fn a_yearly_rate_compounds_and_a_plain_one_ignores_the_horizon() {
    let factor = |text| Growth::parse(text).unwrap().factor(Period::parse("2y").ok());
    assert_eq!(["50%/year", "50%", "9999x/y"].map(factor), [Some(2.25), Some(1.5), None]);
}
