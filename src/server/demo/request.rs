//! Telling a request for a file from one for a WebSocket.

use std::io::{self, Cursor};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tungstenite::handshake::server::Request;
use tungstenite::http::header;

/// Bytes, and headers. A browser sends every cookie that any port of this host has set.
const MAX_HEAD: usize = 16 << 10;
const MAX_HEADERS: usize = 64;

/// Each read parses the head anew, so one that trickles in must not get a read for every byte.
const MAX_READS: usize = 64;

/// Gives the request if it is for a file, and the connection as if nothing had been read from it. A head
/// that is malformed or too long is left to the WebSocket's greeting, as it is without the demo.
pub(in crate::server) async fn peek_request<S: AsyncRead + AsyncWrite + Send + Unpin>(
    mut socket: S,
) -> io::Result<(Option<Request>, impl AsyncRead + AsyncWrite + Send + Unpin)> {
    let (mut head, mut request) = (Vec::with_capacity(1024), None);
    for _ in 0..MAX_READS {
        let room = (MAX_HEAD - head.len()) as u64;
        if (&mut socket).take(room).read_buf(&mut head).await? == 0 {
            break;
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        match parsed.parse(&head) {
            Ok(httparse::Status::Partial) => continue,
            Ok(httparse::Status::Complete(_)) => request = for_file(&parsed),
            Err(_) => {}
        }
        break;
    }
    let (reader, writer) = tokio::io::split(socket);
    Ok((request, tokio::io::join(Cursor::new(head).chain(reader), writer)))
}

fn for_file(parsed: &httparse::Request) -> Option<Request> {
    let start = Request::builder().method(parsed.method?).uri(parsed.path?);
    let request = parsed.headers.iter().fold(start, |all, one| all.header(one.name, one.value));
    request.body(()).ok().filter(|it| !it.headers().contains_key(header::SEC_WEBSOCKET_KEY))
}
