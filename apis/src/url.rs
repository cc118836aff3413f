//! URLs, taken apart as leniently as Kubernetes does and never normalized.

/// The parts of a URL, still escaped. One that is absent is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Url<'a> {
    pub scheme: &'a str,
    pub user: Option<&'a str>,
    /// With its port.
    pub host: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub fragment: &'a str,
}

impl<'a> Url<'a> {
    /// Reads an absolute or relative URL.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        let url = Self::split(text, false)?;
        check_escapes(fragment)?;
        Ok(Self { fragment, ..url })
    }

    /// Reads what a request may name: an absolute URL or an absolute path, with no fragment.
    pub fn parse_request(text: &'a str) -> Result<Self, String> {
        match text {
            "" => Err("empty url".into()),
            "*" => Ok(Self { path: text, ..Self::default() }),
            _ => Self::split(text, true),
        }
    }

    fn split(text: &'a str, is_request: bool) -> Result<Self, String> {
        if text.bytes().any(|byte| byte.is_ascii_control()) {
            return Err("net/url: invalid control character in URL".into());
        }
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|first: char| first.is_ascii_alphabetic())
                && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = match text.split_once(':') {
            Some(("", _)) => return Err("missing protocol scheme".into()),
            Some((scheme, rest)) if is_scheme(scheme) => (scheme, rest),
            _ => ("", text),
        };
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self { scheme, path, query, ..Self::default() };
        if !path.starts_with('/') {
            if !scheme.is_empty() {
                return Ok(Self { path: "", ..url });
            } else if is_request {
                return Err("invalid URI for request".into());
            } else if path.split('/').next().is_some_and(|first| first.contains(':')) {
                return Err("first path segment in URL cannot contain colon".into());
            }
        }
        let has_authority = !scheme.is_empty() || !is_request && !path.starts_with("///");
        if let Some(rest) = path.strip_prefix("//").filter(|_| has_authority) {
            (url.host, url.path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            if let Some((user, host)) = url.host.rsplit_once('@') {
                (url.user, url.host) = (Some(user), host);
            }
            check_host(url.host)?;
            let user = url.user.unwrap_or_default();
            if !user.chars().all(|c| c.is_ascii_alphanumeric() || "-._:~!$&'()*+,;=%@".contains(c))
            {
                return Err("net/url: invalid userinfo".into());
            }
            check_escapes(user)?;
        }
        check_escapes(url.path).map(|()| url)
    }
}

fn check_host(host: &str) -> Result<(), String> {
    let port = match host.strip_prefix('[') {
        Some(rest) => {
            let (address, port) = rest.rsplit_once(']').ok_or("missing ']' in host")?;
            let unzoned = address.split_once("%25").map_or(address, |(unzoned, _)| unzoned);
            unzoned.parse::<std::net::Ipv6Addr>().map_err(|_| "invalid IP-literal")?;
            port
        }
        None if host.contains('[') => return Err("invalid IP-literal".into()),
        None => host.rfind(':').map_or("", |colon| &host[colon..]),
    };
    let digits = port.strip_prefix(':').filter(|digits| digits.bytes().all(|b| b.is_ascii_digit()));
    if !port.is_empty() && digits.is_none() {
        return Err(format!("invalid port {port:?} after host"));
    }
    if let Some(illegal) = host.matches([' ', '\\', '^', '`', '{', '|', '}', '#']).next() {
        return Err(format!("invalid character {illegal:?} in host name"));
    }
    // Only bytes beyond ASCII may be escaped, and the percent sign that starts an IPv6 zone.
    check_escapes_by(host, |digits| digits == "25" || digits >= "8")
}

fn check_escapes(text: &str) -> Result<(), String> {
    check_escapes_by(text, |_| true)
}

fn check_escapes_by(text: &str, allowed: impl Fn(&str) -> bool) -> Result<(), String> {
    for (at, _) in text.match_indices('%') {
        let digits = text.get(at + 1..at + 3);
        if !digits.is_some_and(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()) && allowed(hex)) {
            let escape: String = text[at..].chars().take(3).collect();
            return Err(format!("invalid URL escape {escape:?}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_comes_apart_unchanged() {
        let url = Url::parse("https://me@[::1]:443/a%20b?c=d#e").unwrap();
        let parts = [url.scheme, url.user.unwrap(), url.host, url.path, url.query, url.fragment];
        assert_eq!(parts, ["https", "me", "[::1]:443", "/a%20b", "c=d", "e"]);
        for bad in ["://a", "http://a b", "http://a:b", "/%zz", "1:a", "http://[::1"] {
            assert!(Url::parse(bad).is_err(), "{bad}");
        }
    }
}
