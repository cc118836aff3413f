//! Reading a request's body.

use std::time::Duration;

use axum::body::HttpBody;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use insula_apis::codec::protobuf;
use insula_apis::{ApiError, Kind, Reason};
use tokio::time::timeout;

use crate::catalog::Catalog;
use crate::verbs::{Edit, Encoding, PatchType};

const MOST_BYTES: usize = 3 << 20;

/// How much memory a body can take, unless that is too little to account for.
pub fn room_needed(body: &axum::body::Body) -> Option<u32> {
    const SMALL: u64 = 16 << 10;
    let most = body.size_hint().upper().unwrap_or(u64::MAX).min(MOST_BYTES as u64);
    (most > SMALL && !body.is_end_stream()).then_some(most as u32)
}

pub async fn read(body: axum::body::Body, patience: Duration) -> Result<Bytes, ApiError> {
    let too_large = || {
        ApiError::new(
            Reason::RequestEntityTooLarge,
            format_args!("Request entity too large: limit is {MOST_BYTES}"),
        )
    };
    // Reading a body that is only somewhat too large lets its sender get as far as the reply.
    if body.size_hint().lower() > 4 * MOST_BYTES as u64 {
        return Err(too_large());
    }
    let too_slow = |_| {
        let message = format_args!("the request's body did not arrive within {patience:?}");
        ApiError::new(Reason::Timeout, message)
    };
    match timeout(patience, Limited::new(body, MOST_BYTES).collect()).await.map_err(too_slow)? {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => {
            Err(ApiError::bad_request(format_args!("cannot read the request's body: {error}")))
        }
    }
}

/// Finds the request's media type in a table. With `custom`, the table's last row does not apply.
fn look_up<T: Copy>(content_type: &str, table: &[(&str, T)], custom: bool) -> Result<T, ApiError> {
    let table = &table[..table.len() - usize::from(custom)];
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let found = table.iter().find(|(known, _)| known.eq_ignore_ascii_case(media_type));
    found.map(|(_, meaning)| *meaning).ok_or_else(|| {
        let accepted: Vec<_> = table.iter().map(|(known, _)| *known).collect();
        let message =
            "the body of the request was in an unknown format - accepted media types include";
        ApiError::new(
            Reason::UnsupportedMediaType,
            format_args!("{message}: {}", accepted.join(", ")),
        )
    })
}

pub fn encoding(content_type: Option<&str>, custom: bool) -> Result<Encoding, ApiError> {
    const ENCODINGS: [(&str, Encoding); 3] = [
        ("application/json", Encoding::Json),
        ("application/yaml", Encoding::Yaml),
        (protobuf::MEDIA_TYPE, Encoding::Protobuf),
    ];
    content_type
        .filter(|it| !it.is_empty())
        .map_or(Ok(Encoding::Json), |it| look_up(it, &ENCODINGS, custom))
}

pub fn patch_type(
    content_type: Option<&str>,
    kind: &Kind,
    force: bool,
) -> Result<(Edit, Encoding), ApiError> {
    let patches = [
        ("application/json-patch+json", (Edit::Patch(PatchType::Json), Encoding::Json)),
        ("application/merge-patch+json", (Edit::Patch(PatchType::Merge), Encoding::Json)),
        ("application/apply-patch+yaml", (Edit::Apply { force }, Encoding::Yaml)),
        (
            "application/strategic-merge-patch+json",
            (Edit::Patch(PatchType::Strategic), Encoding::Json),
        ),
    ];
    look_up(content_type.unwrap_or_default(), &patches, Catalog::patch_schema(kind).is_none())
}
