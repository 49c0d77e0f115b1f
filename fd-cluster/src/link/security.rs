//! Who may be talked to, and with which certificates.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use fd_settings::settings;
use fd_udfs::UsageError;

use super::certificates::{Certificates, TlsFiles};

settings! {
    #[heading = "Cluster links"]
    pub struct LinkSettings {
        /// The authority, as PEM, that signs the certificate of every member and submitter
        #[setting(variable = "FD_TLS_CA")]
        tls_ca: Option<PathBuf>,
        /// This process's certificate, as PEM
        #[setting(variable = "FD_TLS_CERT")]
        tls_cert: Option<PathBuf>,
        /// Its private key, as PEM
        #[setting(variable = "FD_TLS_KEY")]
        tls_key: Option<PathBuf>,
        /// The name that servers' certificates must have [default: the host that is dialled]
        #[setting(variable = "FD_TLS_SERVER_NAME", placeholder = "NAME")]
        tls_server_name: Option<String>,
        /// Allow addresses other than loopback without TLS: whoever reaches a port can then read the logs
        #[setting(variable = "FD_INSECURE")]
        insecure: bool,
    }
}

/// How this process connects to the others, and lets them connect.
#[derive(Clone)]
pub(crate) struct Link {
    pub(super) tls: Option<Arc<Certificates>>,
    pub(super) server_name: Option<String>,
    insecure: bool,
}

impl Link {
    pub(crate) fn new(settings: &LinkSettings) -> Result<Self> {
        let tls = match (&settings.tls_ca, &settings.tls_cert, &settings.tls_key) {
            (Some(authority), Some(certificate), Some(key)) => {
                let files = TlsFiles {
                    authority: authority.clone(),
                    certificate: certificate.clone(),
                    key: key.clone(),
                };
                Some(Arc::new(Certificates::new(files)?))
            }
            (None, None, None) => None,
            _ => bail!(UsageError("--tls-ca, --tls-cert and --tls-key go together".into())),
        };
        Ok(Self { tls, server_name: settings.tls_server_name.clone(), insecure: settings.insecure })
    }

    /// With one that has, no new connection can be made.
    pub(crate) fn has_expired_certificate(&self) -> bool {
        self.tls.as_ref().is_some_and(|certificates| certificates.current().has_expired())
    }

    /// Refuses a host that would be reached in the clear without the user's consent.
    pub(super) fn check(&self, host: &str) -> Result<(), UsageError> {
        let is_loopback = host == "localhost"
            || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        if is_loopback || self.tls.is_some() || self.insecure {
            return Ok(());
        }
        Err(UsageError(format!(
            "{host} is not loopback, so it needs --tls-ca, --tls-cert and --tls-key, or else --insecure"
        )))
    }
}

#[test]
fn only_loopback_needs_neither_tls_nor_consent() {
    let allows = |insecure, host| {
        let link = Link::new(&LinkSettings { insecure, ..LinkSettings::default() }).unwrap();
        link.check(host).is_ok()
    };
    assert!(allows(false, "127.0.0.2") && allows(false, "::1") && allows(false, "localhost"));
    assert!(!allows(false, "0.0.0.0") && !allows(false, "localhost.example.com"));
    assert!(allows(true, "0.0.0.0"));
}
