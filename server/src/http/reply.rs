//! Turning finished JSON into responses.

use std::convert::Infallible;
use std::io::Write;

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::StreamExt;
use insula_apis::ApiError;
use insula_apis::codec::{protobuf, yaml};
use serde_json::Value;

use super::accept::Syntax;

pub const JSON: &str = "application/json";

pub fn respond(code: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = code;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn json(code: StatusCode, json: Bytes, syntax: Syntax) -> Response {
    let parsed = || serde_json::from_slice::<Value>(&json).expect("we wrote it");
    match syntax {
        Syntax::Json => respond(code, JSON, json),
        Syntax::IndentedJson => respond(code, JSON, format!("{:#}\n", parsed())),
        Syntax::Yaml => respond(code, syntax.media_type(), yaml::print(&parsed())),
        Syntax::Protobuf => match protobuf::print(&parsed()) {
            Some(message) => respond(code, protobuf::MEDIA_TYPE, message),
            None => respond(code, JSON, json),
        },
    }
}

pub fn value(code: StatusCode, value: &Value, syntax: Syntax) -> Response {
    json(code, value.to_string().into(), syntax)
}

pub fn failure(error: &ApiError) -> Response {
    failure_in(Syntax::Json, error)
}

pub fn failure_in(syntax: Syntax, error: &ApiError) -> Response {
    let code = StatusCode::from_u16(error.code()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = value(code, &error.to_status(), syntax);
    if let Some(seconds) = error.details.as_ref().and_then(|details| details.retry_after_seconds) {
        response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    }
    response
}

/// Sends what is made a piece at a time, as the client takes it.
pub fn pieces(
    pieces: impl Iterator<Item = Vec<u8>> + Send + 'static,
    syntax: Syntax,
    gzip: bool,
) -> Response {
    let pieces: Box<dyn Iterator<Item = Vec<u8>> + Send> =
        if gzip { Box::new(compress(pieces)) } else { Box::new(pieces) };
    let stream = futures_util::stream::iter(pieces).then(|piece| async {
        // A client that keeps up would otherwise have a worker to itself until the end.
        tokio::task::yield_now().await;
        Ok::<_, Infallible>(piece)
    });
    let mut response = respond(StatusCode::OK, syntax.media_type(), Body::from_stream(stream));
    if gzip {
        response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        response.headers_mut().insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
    }
    response
}

fn compress(mut pieces: impl Iterator<Item = Vec<u8>>) -> impl Iterator<Item = Vec<u8>> {
    let mut encoder = Some(GzEncoder::new(Vec::new(), Compression::fast()));
    std::iter::from_fn(move || match pieces.next() {
        Some(piece) => {
            let encoder = encoder.as_mut()?;
            encoder.write_all(&piece).expect("a Vec takes any write");
            Some(std::mem::take(encoder.get_mut()))
        }
        None => encoder.take()?.finish().ok(),
    })
}

/// Warnings quote users' text, so they are escaped and bounded.
pub fn add_warnings(response: &mut Response, warnings: &[String]) {
    const MOST_BYTES: usize = 4096;
    const LONGEST: usize = 1024;
    let mut room = MOST_BYTES;
    for (index, warning) in warnings.iter().enumerate() {
        if warnings[..index].contains(warning) {
            continue;
        }
        let text = &warning[..warning.floor_char_boundary(LONGEST)];
        let Some(left) = room.checked_sub(text.len()) else { return };
        room = left;
        let text = text.replace('\\', r"\\").replace('"', "\\\"").replace(char::is_control, " ");
        if let Ok(value) = HeaderValue::from_bytes(format!("299 - \"{text}\"").as_bytes()) {
            response.headers_mut().append(header::WARNING, value);
        }
    }
}
