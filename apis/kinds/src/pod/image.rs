//! Container image references, as far as the default pull policy needs them.

/// `Always` for a well-formed reference to the `latest` tag, stated or implied.
pub fn default_pull_policy(image: &str) -> &'static str {
    let (named, digest) = image.split_once('@').map_or((image, None), |(a, b)| (a, Some(b)));
    let (name, tag) = match named.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (named, None),
    };
    let latest = tag.map_or(digest.is_none(), |tag| tag == "latest");
    let is_image_id = is_hex(image, 64);
    if latest && !is_image_id && is_name(name) && digest.is_none_or(is_digest) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_digest(digest: &str) -> bool {
    let algorithms = [("sha256:", 64), ("sha384:", 96), ("sha512:", 128)];
    algorithms
        .iter()
        .any(|(name, size)| digest.strip_prefix(name).is_some_and(|h| is_hex(h, *size)))
}

fn is_name(name: &str) -> bool {
    let path = name.split_once('/').filter(|(first, _)| is_registry(first)).map_or(name, |it| it.1);
    path.len() <= 255 && path.split('/').all(is_path_component)
}

fn is_registry(text: &str) -> bool {
    let is_port = |port: &str| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    let host = text.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(text, |it| it.0);
    if let Some(address) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        return !address.is_empty() && address.bytes().all(|b| b.is_ascii_hexdigit() || b == b':');
    }
    host.split('.').all(super::validation::is_host_label)
}

fn is_path_component(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator =
        |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|b| b == b'-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_latest_is_always_pulled() {
        let digest = format!("@sha256:{}", "a".repeat(64));
        for image in ["nginx", "a/b:latest", "Host:5000/a__b", &format!("a:latest{digest}")] {
            assert_eq!(default_pull_policy(image), "Always", "{image}");
        }
        for image in ["", "nginx:1", "Nginx", "a b", "a..b", &format!("a{digest}"), &digest[8..]] {
            assert_eq!(default_pull_policy(image), "IfNotPresent", "{image}");
        }
    }
}
