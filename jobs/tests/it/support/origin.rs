//! A web server on loopback, for caches to fetch from. `/SIZE` has that many bytes.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

/// Returns its port.
pub fn start() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || serve(&client).is_ok());
        }
    });
    port
}

fn serve(mut client: &TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut lines = BufReader::new(client).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        lines.find(String::is_empty);
        let target = request.split(' ').nth(1).unwrap_or("/");
        let size: usize =
            target[1..].split('?').next().and_then(|size| size.parse().ok()).unwrap_or(0);
        let date = chrono::Utc::now().format("%a, %d %b %Y %H:%M:%S GMT");
        let head = format!(
            "HTTP/1.1 200 OK\r\nDate: {date}\r\nCache-Control: max-age=3600\r\nETag: \"1\"\r\n\
             Accept-Ranges: bytes\r\nContent-Length: {size}\r\n\r\n"
        );
        client.write_all((head + &"x".repeat(size)).as_bytes())?;
    }
    Ok(())
}
