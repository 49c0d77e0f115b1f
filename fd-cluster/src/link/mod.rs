//! Connections between processes: loopback, or mutual TLS, or plain only when told so.

mod dial;
mod serve;

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use clap::Args;
use fd_udfs::WrongCall;

pub(crate) use dial::{CallError, Peer, SILENCE};
pub(crate) use serve::{Listeners, Reply, route};

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Cluster links")]
pub struct LinkSettings {
    /// The authority, as PEM, that signs the certificate of every member and submitter
    #[arg(long, env = "FD_TLS_CA", value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
    /// This process's certificate, as PEM
    #[arg(long, env = "FD_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, env = "FD_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// The name that servers' certificates must have [default: the host that is dialled]
    #[arg(long, env = "FD_TLS_SERVER_NAME", value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// Allow addresses other than loopback without TLS: whoever reaches a port can then read the logs
    #[arg(long, env = "FD_INSECURE")]
    pub insecure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, port) = text
            .rsplit_once(':')
            .filter(|(host, _)| !host.is_empty() && !host.contains(['/', '@']))
            .ok_or("expected HOST:PORT")?;
        Ok(Self {
            host: host.trim_matches(['[', ']']).into(),
            port: port.parse().map_err(|_| "expected HOST:PORT")?,
        })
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

#[derive(Clone)]
pub(crate) struct Link {
    tls: Option<Pems>,
    server_name: Option<String>,
    insecure: bool,
}

#[derive(Clone)]
struct Pems {
    authority: Vec<u8>,
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Link {
    pub(crate) fn new(settings: &LinkSettings) -> Result<Self> {
        let read = |file: &Path| std::fs::read(file).with_context(|| file.display().to_string());
        let tls = match (&settings.tls_ca, &settings.tls_cert, &settings.tls_key) {
            (Some(authority), Some(certificate), Some(key)) => Some(Pems {
                authority: read(authority)?,
                certificate: read(certificate)?,
                key: read(key)?,
            }),
            (None, None, None) => None,
            _ => {
                return Err(
                    WrongCall("--tls-ca, --tls-cert and --tls-key go together".into()).into()
                );
            }
        };
        Ok(Self { tls, server_name: settings.tls_server_name.clone(), insecure: settings.insecure })
    }

    fn check(&self, host: &str) -> Result<(), WrongCall> {
        let is_loopback = host == "localhost"
            || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        match is_loopback || self.tls.is_some() || self.insecure {
            true => Ok(()),
            false => Err(WrongCall(format!(
                "{host} is not loopback, so it needs --tls-ca, --tls-cert and --tls-key, or else --insecure"
            ))),
        }
    }
}
