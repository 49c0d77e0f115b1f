//! This process's certificate and its authority. They are read for each new connection, so a
//! renewal needs no restart.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{CertificateError, ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// Each of these is in PEM.
pub(super) struct TlsFiles {
    pub(super) authority: PathBuf,
    pub(super) certificate: PathBuf,
    pub(super) key: PathBuf,
}

pub(super) struct Certificates {
    files: TlsFiles,
    last_good: Mutex<Arc<Tls>>,
}

/// Both sides of a connection, as one reading of the files sets them up.
pub(super) struct Tls {
    pub(super) acceptor: TlsAcceptor,
    pub(super) connector: TlsConnector,
    chain: Vec<CertificateDer<'static>>,
    verifier: Arc<dyn ClientCertVerifier>,
}

impl Certificates {
    pub(super) fn new(files: TlsFiles) -> Result<Self> {
        let tls = Tls::read(&files).context("the TLS files cannot be used")?;
        Ok(Self { files, last_good: Mutex::new(tls.into()) })
    }

    /// The files may be caught half renewed, with a key that is not the certificate's.
    pub(super) fn current(&self) -> Arc<Tls> {
        let mut last_good = self.last_good.lock().unwrap_or_else(PoisonError::into_inner);
        match Tls::read(&self.files) {
            Ok(tls) => *last_good = tls.into(),
            Err(error) => tracing::warn!(
                "keeping the earlier certificate, since the TLS files cannot be used: {error:#}"
            ),
        }
        last_good.clone()
    }
}

impl Tls {
    fn read(files: &TlsFiles) -> Result<Self> {
        let mut authorities = RootCertStore::empty();
        for certificate in read_certificates(&files.authority)? {
            authorities.add(certificate)?;
        }
        let authorities = Arc::new(authorities);
        let chain = read_certificates(&files.certificate)?;
        let key = PrivateKeyDer::from_pem_slice(&read(&files.key)?)
            .map_err(|_| anyhow!("--tls-key has no PEM private key"))?;
        #[expect(
            deprecated,
            reason = "the S3 client uses this provider too, and a second would double the C to build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier =
            WebPkiClientVerifier::builder_with_provider(authorities.clone(), provider.clone())
                .build()?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier.clone())
            .with_single_cert(chain.clone(), key.clone_key())?;
        server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(authorities)
            .with_client_auth_cert(chain.clone(), key)?;
        client.alpn_protocols = vec![b"h2".into()];
        Ok(Self {
            acceptor: Arc::new(server).into(),
            connector: Arc::new(client).into(),
            chain,
            verifier,
        })
    }

    pub(super) fn has_expired(&self) -> bool {
        let Some((own, intermediates)) = self.chain.split_first() else { return false };
        matches!(
            self.verifier.verify_client_cert(own, intermediates, UnixTime::now()),
            Err(rustls::Error::InvalidCertificate(
                CertificateError::Expired | CertificateError::ExpiredContext { .. }
            ))
        )
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).with_context(|| file.display().to_string())
}

fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(file)?).collect();
    let certificates = certificates.ok().filter(|certificates| !certificates.is_empty());
    certificates.with_context(|| format!("{} has no PEM certificate", file.display()))
}
