//! The calling side.

use std::io;
use std::time::Duration;

use anyhow::Result;
use axum::body::{Body, to_bytes};
use bytes::Bytes;
use http::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use itertools::Itertools;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tonic::transport::{Channel, Endpoint};
use tower::{ServiceExt, service_fn};

use super::address::Address;
use super::security::Link;
use crate::wire::{self, Call, VERSION, VERSION_HEADER};

/// A peer that is silent for this long is taken for lost.
pub(crate) const MAX_SILENCE: Duration = Duration::from_secs(15);
/// A large message gets more time, as if it were sent at this speed.
const MIN_BYTES_PER_SECOND: usize = 1 << 20;
const STREAM_WINDOW: u32 = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    /// Worth trying again.
    #[error("cannot reach {0}")]
    Unreachable(String),
    /// The peer answered, and would answer the same again.
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) address: Address,
    channel: Channel,
}

impl Link {
    /// Connects at the first call, and again after any failure.
    pub(crate) fn peer(&self, address: &Address) -> Result<Peer> {
        self.check(&address.host)?;
        // Tonic's own TLS would keep one certificate for good, so it is told of none.
        let endpoint = Endpoint::from_shared(format!("http://{address}"))?
            .connect_timeout(MAX_SILENCE / 3)
            .http2_keep_alive_interval(MAX_SILENCE / 3)
            .keep_alive_timeout(MAX_SILENCE)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(16 * STREAM_WINDOW);
        let Some(certificates) = self.tls.clone() else {
            return Ok(Peer { address: address.clone(), channel: endpoint.connect_lazy() });
        };
        let name =
            ServerName::try_from(self.server_name.as_ref().unwrap_or(&address.host).clone())?;
        let socket = (address.host.clone(), address.port);
        let connect = move |_| {
            let (tls, socket, name) = (certificates.current(), socket.clone(), name.clone());
            async move {
                let stream = TcpStream::connect(socket).await?;
                stream.set_nodelay(true)?;
                io::Result::Ok(TokioIo::new(tls.connector.connect(name, stream).await?))
            }
        };
        let channel = endpoint.connect_with_connector_lazy(service_fn(connect));
        Ok(Peer { address: address.clone(), channel })
    }
}

impl Peer {
    pub(crate) async fn call<C: Call>(
        &self,
        call: &C,
        protobuf: &[u8],
    ) -> Result<(C::Reply, Bytes), CallError> {
        let body = to_bytes(self.stream(call, protobuf).await?, usize::MAX)
            .await
            .map_err(|error| self.unreachable(&error))?;
        wire::decode(body).map_err(|_| {
            CallError::Refused(format!("{} is not a footprint scheduler", self.address))
        })
    }

    pub(crate) async fn stream<C: Call>(
        &self,
        call: &C,
        protobuf: &[u8],
    ) -> Result<Body, CallError> {
        let refused = |cause: &dyn std::fmt::Display| {
            CallError::Refused(format!("{}: {cause}", self.address))
        };
        let message = Body::from(wire::encode(call, protobuf).map_err(|error| refused(&error))?);
        let request = Request::post(C::PATH)
            .header(VERSION_HEADER, VERSION)
            .body(tonic::body::Body::new(message));
        let sent = self.channel.clone().oneshot(request.map_err(|error| refused(&error))?);
        let timeout =
            MAX_SILENCE + Duration::from_secs((protobuf.len() / MIN_BYTES_PER_SECOND) as u64);
        let answer =
            tokio::time::timeout(timeout, sent).await.map_err(|error| self.unreachable(&error))?;
        let (head, body) = answer.map_err(|error| self.unreachable(&error))?.into_parts();
        match head.status {
            StatusCode::OK => Ok(Body::new(body)),
            StatusCode::NOT_FOUND => {
                Err(refused(&"it does not take this call; is it the scheduler's port?"))
            }
            _ => {
                let cause = to_bytes(Body::new(body), 1 << 16).await.unwrap_or_default();
                Err(refused(&String::from_utf8_lossy(&cause)))
            }
        }
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> CallError {
        let causes = std::iter::successors(Some(error), |error| error.source())
            .map(ToString::to_string)
            .collect_vec();
        // The TLS library ends one of its messages with a link to its manual.
        let innermost = causes.last().and_then(|cause| cause.split(": https://").next());
        let cause = format!("{}: {}", self.address, innermost.unwrap_or_default());
        // The TLS library's errors arrive only as text.
        let is_about_tls =
            |cause: &String| cause.contains("certificate") || cause.contains("fatal alert");
        if causes.iter().any(is_about_tls) {
            let advice = "both sides need current certificates from the same --tls-ca";
            return CallError::Refused(format!("{cause}; {advice}"));
        }
        CallError::Unreachable(cause)
    }
}
