//! The answering side.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::{Listener, ListenerExt};
use bytes::Bytes;
use http::header::ORIGIN;
use http::{HeaderMap, StatusCode};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::server::TlsStream;

use super::certificates::Certificates;
use super::security::Link;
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
    tls: Option<Arc<Certificates>>,
}

impl Listeners {
    pub(crate) async fn bind(link: &Link, host: &str, port: u16) -> Result<Self> {
        link.check(host)?;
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
                probes => return Ok(Self { work, probes: probes?, tls: link.tls.clone() }),
            }
        }
    }

    pub(crate) fn address(&self) -> Result<SocketAddr> {
        Ok(self.work.local_addr()?)
    }

    pub(crate) async fn serve(self, work: Router, probes: Router) -> Result<()> {
        let work = work.layer(from_fn(refuse_web_pages));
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

/// A browser names the page that sends a request. Ballista's routes would let some pages in, and
/// those could then cancel jobs through any browser that reaches the port.
async fn refuse_web_pages(request: Request, next: Next) -> Response {
    if request.headers().contains_key(ORIGIN) {
        return (StatusCode::FORBIDDEN, "a web page may not call this port\n").into_response();
    }
    next.run(request).await
}

/// Handshakes run side by side, so that a silent client holds nobody up.
struct TlsListener {
    tcp: TcpListener,
    tls: Arc<Certificates>,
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
                    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.tls.current().acceptor.accept(stream));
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
