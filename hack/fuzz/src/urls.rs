//! A URL's path, and the follower of HTTP/1 request lines.

use std::pin::Pin;
use std::task::{Context, Waker};

use tokio::io::{AsyncRead, ReadBuf};

use crate::escape::Escaping;
use crate::path::Target;

pub fn run(input: &[u8]) -> Option<()> {
    let whole = escaped(input, input.len() + 1);
    assert_eq!(escaped(input, 1 + input.len() % 7), whole);
    assert!((input.len()..=3 * input.len()).contains(&whole.len()));

    let path = str::from_utf8(input).ok()?;
    let Target { service, cluster, local, route } = Target::parse(path);
    assert!(!cluster?.contains('/') && local.starts_with('/'));
    let view = service.map(|service| format!("/services/{service}")).unwrap_or_default();
    assert_eq!(Target::parse(&format!("{view}/clusters/other{local}")).route, route);
    Some(())
}

fn escaped(sent: &[u8], piece_size: usize) -> Vec<u8> {
    let (mut stream, mut space, mut all) = (Escaping::new(sent), vec![0; piece_size], Vec::new());
    loop {
        let (mut piece, context) =
            (ReadBuf::new(&mut space), &mut Context::from_waker(Waker::noop()));
        assert!(Pin::new(&mut stream).poll_read(context, &mut piece).is_ready());
        if piece.filled().is_empty() {
            return all;
        }
        all.extend_from_slice(piece.filled());
    }
}
