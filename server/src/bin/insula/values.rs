//! Reads the values of flags. Each complaint shows a value that would do.

use std::net::SocketAddr;
use std::time::Duration;

use insula::SignedDuration;
use insula_apis::quantity::Quantity;

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse()
        .or(Err("expected IP:PORT, such as 127.0.0.1:6443, or 0.0.0.0:6443 for every interface"))
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() };
    parsed
        .and_then(|it| it.try_into().ok())
        .ok_or("expected a duration with a unit, such as 30s or 5m, or 0")
}

pub fn store_size(text: &str) -> Result<u64, &'static str> {
    let bytes = text.parse::<Quantity>().ok().and_then(|it| it.ceiling().try_into().ok());
    bytes
        .filter(|bytes| *bytes >= 256 << 10)
        .ok_or("expected at least 256Ki, such as 1048576 or 8Gi")
}
