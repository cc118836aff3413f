//! The outline of PEM data. What the blocks hold is not parsed.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// The label of each block in a field of bytes, such as `CERTIFICATE`.
pub fn labels(base64: &str) -> Vec<String> {
    let bytes = BASE64_STANDARD.decode(base64).unwrap_or_default();
    let (mut found, mut open) = (Vec::new(), None);
    let text = String::from_utf8_lossy(&bytes);
    for line in text.lines() {
        let marker = |start| line.trim_end().strip_prefix(start)?.strip_suffix("-----");
        if let Some(label) = marker("-----BEGIN ") {
            open = Some(label);
        } else if let Some(label) = marker("-----END ") {
            found.extend(open.take().filter(|open| *open == label).map(String::from));
        }
    }
    found
}
