//! `HOST:PORT`.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

fd_settings::value_as_text!("HOST:PORT": Address);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "expected HOST:PORT";
        let (host, port) = text.rsplit_once(':').ok_or(FORM)?;
        if host.is_empty() || host.contains(['/', '@']) {
            return Err(FORM);
        }
        let port = port.parse().map_err(|_| FORM)?;
        Ok(Self { host: host.trim_matches(['[', ']']).into(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back() {
        for text in ["scheduler:50050", "127.0.0.1:1", "[::1]:50050"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_url_is_not_an_address() {
        for text in ["host", ":80", "host:port", "http://host:80", "user@host:80"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
