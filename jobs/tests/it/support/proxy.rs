//! A proxy on loopback whose connections go wrong, each in its turn.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::store::setting;

#[derive(Clone, Copy)]
pub enum Fault {
    /// After this many bytes from the store.
    Cut(u64),
    Stall(u64),
    Answer(&'static str),
}

pub struct Proxy {
    pub address: SocketAddr,
    /// How often each fault has struck.
    pub struck: Arc<Vec<AtomicUsize>>,
}

impl Proxy {
    pub fn start(faults: &'static [Fault]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            struck: Arc::new(faults.iter().map(|_| 0.into()).collect()),
        };
        let struck = proxy.struck.clone();
        thread::spawn(move || {
            for (client, turn) in listener.incoming().flatten().zip((0..faults.len()).cycle()) {
                let struck = struck.clone();
                thread::spawn(move || {
                    serve(client, faults[turn], || _ = struck[turn].fetch_add(1, Relaxed)).is_ok()
                });
            }
        });
        proxy
    }
}

fn serve(mut client: TcpStream, fault: Fault, strike: impl Fn()) -> io::Result<()> {
    let budget = match fault {
        Fault::Answer(status) => return answer(client, status).map(|()| strike()),
        Fault::Cut(budget) | Fault::Stall(budget) => budget,
    };
    let store = TcpStream::connect(setting("ADDRESS"))?;
    client.set_nodelay(true).and(store.set_nodelay(true))?;
    let (mut from, mut to) = (client.try_clone()?, store.try_clone()?);
    let requests =
        thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
    if io::copy(&mut store.take(budget), &mut client)? == budget {
        strike();
    }
    if matches!(fault, Fault::Stall(_)) {
        _ = requests.join();
    }
    client.shutdown(Shutdown::Both)
}

fn answer(client: TcpStream, status: &str) -> io::Result<()> {
    let chain = vec![CertificateDer::from_pem_file(setting("CERTS") + "/public.crt").unwrap()];
    let key = PrivateKeyDer::from_pem_file(setting("CERTS") + "/private.key").unwrap();
    #[expect(deprecated, reason = "only one provider is built in")]
    let config =
        ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let mut stream = StreamOwned::new(ServerConnection::new(config.into()).unwrap(), client);
    BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")?;
    stream.flush()
}
