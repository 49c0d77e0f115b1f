//! A web server on loopback, for caches to fetch from.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

pub struct Response {
    pub size: usize,
    pub cache_control: String,
}

/// `/SIZE` has that many bytes, and is fresh for an hour. It returns its port.
pub fn start() -> u16 {
    start_with(|target| {
        let size = target[1..].split('?').next().and_then(|size| size.parse().ok()).unwrap_or(0);
        Response { size, cache_control: "max-age=3600".into() }
    })
}

pub fn start_with(respond: impl Fn(&str) -> Response + Send + Sync + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let respond = Arc::new(respond);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let respond = Arc::clone(&respond);
            thread::spawn(move || serve(&client, &*respond).is_ok());
        }
    });
    port
}

fn serve(mut client: &TcpStream, respond: &impl Fn(&str) -> Response) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut lines = BufReader::new(client).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        lines.find(String::is_empty);
        let Response { size, cache_control } = respond(request.split(' ').nth(1).unwrap_or("/"));
        let date = chrono::Utc::now().format("%a, %d %b %Y %H:%M:%S GMT");
        let head = format!(
            "HTTP/1.1 200 OK\r\nDate: {date}\r\nCache-Control: {cache_control}\r\nETag: \"1\"\r\n\
             Accept-Ranges: bytes\r\nContent-Length: {size}\r\n\r\n"
        );
        client.write_all((head + &"x".repeat(size)).as_bytes())?;
    }
    Ok(())
}
