//! Lets HTTP/1 clients leave `<`, `>` and `"` unescaped in a URL, as in `?labelSelector=size>4`.
//!
//! Upstream takes them and hyper does not, so they are escaped on the way in.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub struct Escaping<S> {
    stream: S,
    framing: Framing,
    /// What has been read and escaped, and not yet handed on.
    pending: Bytes,
}

/// Follows the requests on a connection just far enough to find each one's first line.
#[derive(Default)]
struct Framing {
    part: Part,
    /// The start of the current line.
    line: Vec<u8>,
    body_length: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    RequestLine,
    Headers,
    Body,
    /// After HTTP/2's preface or a chunked body, nothing more is changed.
    Unknown,
}

impl Framing {
    /// Enough for the headers that matter here.
    const LINE_BYTES: usize = 48;

    /// Passes over `bytes`, or else up to and including the first to escape, whose index it returns.
    fn advance(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() && self.part != Part::Unknown {
            let rest = &bytes[at..];
            if self.part == Part::Body {
                let passed = self.body_length.min(rest.len() as u64);
                (at, self.body_length) = (at + passed as usize, self.body_length - passed);
                if self.body_length == 0 {
                    self.part = Part::RequestLine;
                }
                continue;
            }
            let end = memchr::memchr(b'\n', rest);
            let text = &rest[..end.unwrap_or(rest.len())];
            let searched = if self.part == Part::RequestLine { text } else { &[] };
            let found = memchr::memchr3(b'<', b'>', b'"', searched);
            let room = Self::LINE_BYTES - self.line.len();
            self.line.extend_from_slice(&text[..found.unwrap_or(text.len()).min(room)]);
            if let Some(index) = found {
                return Some(at + index);
            }
            at += end? + 1;
            self.end_line();
        }
        None
    }

    fn end_line(&mut self) {
        let line = self.line.trim_ascii_end();
        let header = |name: &str| {
            let (start, value) = line.split_at_checked(name.len())?;
            start.eq_ignore_ascii_case(name.as_bytes()).then_some(value)
        };
        self.part = match self.part {
            Part::RequestLine if line.starts_with(b"PRI ") => Part::Unknown,
            Part::RequestLine => Part::Headers,
            _ if line.is_empty() => Part::Body,
            _ if header("transfer-encoding:").is_some() => Part::Unknown,
            _ => match header("content-length:").map(number) {
                Some(Some(length)) if self.line.len() < Self::LINE_BYTES => {
                    self.body_length = length;
                    Part::Headers
                }
                Some(_) => Part::Unknown,
                None => Part::Headers,
            },
        };
        self.line.clear();
    }

    /// `bytes` starts with one to escape, which has been passed over.
    fn escape(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        let mut escaped = Vec::new();
        while let Some((first, rest)) = bytes.split_first() {
            let (plain, later) = rest.split_at(self.advance(rest).unwrap_or(rest.len()));
            escaped.extend(format!("%{first:02X}").bytes().chain(plain.iter().copied()));
            bytes = later;
        }
        escaped
    }
}

fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

impl<S> Escaping<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, framing: Framing::default(), pending: Bytes::new() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Escaping<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.pending.is_empty() {
            let start = buffer.filled().len();
            ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
            let read = &buffer.filled()[start..];
            let Some(index) = self.framing.advance(read) else { return Poll::Ready(Ok(())) };
            self.pending = self.framing.escape(&read[index..]).into();
            buffer.set_filled(start + index);
        }
        let count = self.pending.len().min(buffer.remaining());
        buffer.put_slice(&self.pending[..count]);
        self.pending.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Escaping<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    /// Reads in pieces of every size, which must all give the same.
    fn escaped(sent: &str) -> String {
        let read_by = |size| {
            let (mut stream, mut all) = (Escaping::new(sent.as_bytes()), Vec::new());
            let (mut space, mut context) = (vec![0; size], Context::from_waker(Waker::noop()));
            loop {
                let mut piece = ReadBuf::new(&mut space);
                assert!(Pin::new(&mut stream).poll_read(&mut context, &mut piece).is_ready());
                match piece.filled() {
                    [] => return String::from_utf8(all).unwrap(),
                    piece => all.extend_from_slice(piece),
                }
            }
        };
        let whole = read_by(sent.len());
        assert!((1..sent.len()).all(|size| read_by(size) == whole));
        whole
    }

    #[test]
    fn only_request_lines_are_escaped() {
        let rest = " HTTP/1.1\r\nETag: \"x\"\r\nCONTENT-length: 13\r\n\r\n\r\n\r\nGET /<>\r\n";
        let sent = format!("POST /?a>1{rest}GET /?b<\"2 HTTP/1.1\r\n\r\nPUT /?>{rest}");
        let wanted = format!("POST /?a%3E1{rest}GET /?b%3C%222 HTTP/1.1\r\n\r\nPUT /?%3E{rest}");
        assert_eq!(escaped(&sent), wanted);
    }

    #[test]
    fn any_text_is_only_escaped_however_it_arrives() {
        let pieces =
            ["GET /", "<", "\"", "\r\n", "\n", "Content-Length:", "3", "99999999999999999999"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let sent: String = (0..12).filter_map(|_| random.choice(pieces)).collect();
            assert_eq!(escaped(&sent).replace("%3C", "<").replace("%22", "\""), sent);
        }
    }

    #[test]
    fn what_cannot_be_followed_is_left_alone() {
        let chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;a=\"b\"\r\n>\r\n";
        for sent in [chunked, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n<>\n\n<>"] {
            assert_eq!(escaped(sent), sent);
        }
        assert_eq!(escaped("PRI *<\n\n<"), "PRI *%3C\n\n<");
    }
}
