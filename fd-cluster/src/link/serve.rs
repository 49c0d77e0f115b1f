//! The answering side.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::{Listener, ListenerExt};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::security::{Link, TlsFiles};
use crate::wire::{self, Call, VERSION, VERSION_HEADER};

const MAX_MESSAGE_BYTES: usize = 1 << 30;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) enum Reply<C: Call> {
    Message(C::Reply, Vec<u8>),
    Stream(Body),
}

/// Each call runs to its end even if the caller hangs up, so none is left half done.
pub(crate) fn route<C, S, F>(server: &Arc<S>, answer: fn(Arc<S>, C, Bytes) -> F) -> Router
where
    C: Call,
    S: Send + Sync + 'static,
    F: Future<Output = Result<Reply<C>>> + Send + 'static,
{
    let server = server.clone();
    let handler = move |headers: HeaderMap, message: Bytes| async move {
        let theirs = headers
            .get(VERSION_HEADER)
            .and_then(|version| version.to_str().ok())
            .unwrap_or("unknown");
        if theirs != VERSION {
            let cause = format!(
                "it runs footprint {VERSION} and the caller runs {theirs}; all must run the same version"
            );
            return (StatusCode::CONFLICT, cause).into_response();
        }
        let answered = async {
            let (call, protobuf) = wire::decode(message)?;
            anyhow::Ok(match tokio::spawn(answer(server, call, protobuf)).await?? {
                Reply::Message(head, protobuf) => Body::from(wire::encode(&head, &protobuf)?),
                Reply::Stream(body) => body,
            })
        };
        answered.await.map_or_else(
            |error| (StatusCode::BAD_REQUEST, format!("{error:#}")).into_response(),
            Response::new,
        )
    };
    Router::new().route(C::PATH, post(handler)).layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
}

/// A port for work and data, and the next one for probes and metrics, which needs no certificate.
pub(crate) struct Listeners {
    work: TcpListener,
    probes: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listeners {
    pub(crate) async fn bind(link: &Link, host: &str, port: u16) -> Result<Self> {
        link.check(host)?;
        let tls =
            link.tls.as_ref().map(acceptor).transpose().context("the TLS files cannot be used")?;
        let bind = |port: u16| async move {
            TcpListener::bind((host, port))
                .await
                .with_context(|| format!("cannot listen on {host}:{port}"))
        };
        // The port after a free one may be taken, so a search for any pair gets several tries.
        let mut tries_left = if port == 0 { 20 } else { 0 };
        loop {
            let work = bind(port).await?;
            match bind(work.local_addr()?.port().saturating_add(1)).await {
                Err(_) if tries_left > 0 => tries_left -= 1,
                probes => return Ok(Self { work, probes: probes?, tls }),
            }
        }
    }

    pub(crate) fn address(&self) -> Result<SocketAddr> {
        Ok(self.work.local_addr()?)
    }

    pub(crate) async fn serve(self, work: Router, probes: Router) -> Result<()> {
        let work = async {
            match self.tls {
                Some(tls) => {
                    let listener = TlsListener { tcp: self.work, tls, handshakes: JoinSet::new() };
                    axum::serve(listener, work).await
                }
                None => {
                    axum::serve(self.work.tap_io(|stream| _ = stream.set_nodelay(true)), work).await
                }
            }
        };
        tokio::try_join!(work, axum::serve(self.probes, probes).into_future())?;
        Ok(())
    }
}

fn acceptor(files: &TlsFiles) -> Result<TlsAcceptor> {
    let mut authorities = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&files.authority) {
        authorities.add(certificate?)?;
    }
    let chain = CertificateDer::pem_slice_iter(&files.certificate).collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_slice(&files.key)
        .map_err(|_| anyhow::anyhow!("--tls-key has no PEM private key"))?;
    #[expect(
        deprecated,
        reason = "the S3 client uses this provider too, and a second would double the C to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(authorities.into(), provider.clone())
        .build()?;
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder.with_client_cert_verifier(clients).with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

/// Handshakes run side by side, so that a silent client holds nobody up.
struct TlsListener {
    tcp: TcpListener,
    tls: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, client) = Listener::accept(&mut self.tcp) => {
                    _ = stream.set_nodelay(true);
                    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.tls.accept(stream));
                    self.handshakes.spawn(async move {
                        let stream = handshake.await.ok()?;
                        if let Err(error) = &stream {
                            tracing::warn!(%client, %error, "refused a connection");
                        }
                        Some((stream.ok()?, client))
                    });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some(accepted)) = done {
                        return accepted;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
