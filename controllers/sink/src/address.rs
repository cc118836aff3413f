//! From a binding to the URL that its subjects get.

use insula_apis::Resource;
use insula_apis::url::Url;
use insula_controllers::Served;
use insula_duck::shapes::Addressable;
use insula_native::NotReady;
use insula_storage::{Cluster, Object};

use crate::{Binding, Reference};

pub const LONGEST_URL: usize = 2048;

/// Finds where a kind is stored, by `apiVersion` and name.
pub type Kinds<'a> = &'a dyn Fn(&str, &str) -> Option<Served>;

pub fn check_url(text: &str, is_relative: bool) -> Result<(), String> {
    let url = Url::parse(text)?;
    match (url.scheme.is_empty(), url.host.is_empty()) {
        _ if text.len() > LONGEST_URL => Err(format!("may have at most {LONGEST_URL} bytes")),
        (true, true) if is_relative => Ok(()),
        _ if is_relative => Err("must be relative, such as /events, when there is a ref".into()),
        (false, false) => Ok(()),
        _ => Err("must be an absolute URL, such as http://example.com/events".into()),
    }
}

/// Resolves a reference that has neither scheme nor host, as RFC 3986 does.
fn join(base: &str, relative: &str) -> String {
    let up_to = |text: &str, marks: &[char]| text.find(marks).unwrap_or(text.len());
    let (path, rest) = relative.split_at(up_to(relative, &['?', '#']));
    if path.is_empty() {
        let replaced: &[char] = if rest.starts_with('?') { &['?', '#'] } else { &['#'] };
        return format!(
            "{}{rest}",
            if rest.is_empty() { base } else { &base[..up_to(base, replaced)] }
        );
    }
    let base = &base[..up_to(base, &['?', '#'])];
    let own = Url::parse(base).unwrap_or_default().path;
    let folder = own.rsplit_once('/').map_or("", |(folder, _)| folder);
    let whole = if path.starts_with('/') { path.into() } else { format!("{folder}/{path}") };
    let mut kept = Vec::new();
    for segment in whole.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => kept.truncate(kept.len().saturating_sub(1)),
            other => kept.push(other),
        }
    }
    if whole.ends_with("/.") || whole.ends_with("/..") {
        kept.push("");
    }
    format!("{}/{}{rest}", &base[..base.len() - own.len()], kept.join("/"))
}

/// A sink's address, or what is wrong with it.
struct Published(Result<String, String>);

impl Published {
    fn by(sink: &Object) -> Self {
        let key = sink.key();
        if key.resource == Resource::SERVICES {
            return Self(Ok(format!("http://{}.{}.svc.cluster.local", key.name, key.namespace)));
        }
        let shape = insula_duck::read::<Addressable>(&sink.value()).unwrap_or_default();
        Self(match shape.url().map(|url| (url, check_url(url, false))) {
            None => Err("has no status.address.url".into()),
            Some((url, Ok(()))) => Ok(url.into()),
            Some(_) => Err(format!(
                "has a status.address.url that is not an absolute URL of at most {LONGEST_URL} bytes"
            )),
        })
    }
}

fn unserved(reason: &'static str, Reference { api_version, kind, .. }: &Reference) -> NotReady {
    NotReady { reason, message: format!("this workspace serves no {kind} in {api_version}") }
}

impl Binding {
    /// What its subjects should get, or why it has nothing to give.
    pub(crate) fn address(&self, view: &Cluster, kinds: Kinds) -> Result<String, NotReady> {
        let subject = &self.subject;
        let place = subject.key(kinds).ok_or_else(|| unserved("SubjectNotFound", subject))?;
        if place.namespace.is_empty() {
            let message = format!("the kind {} is not namespaced", subject.kind);
            return Err(NotReady { reason: "NotNamespaced", message });
        }
        let Some(sink) = &self.sink else { return Ok(self.uri.clone()) };
        let key = sink.key(kinds).ok_or_else(|| unserved("SinkNotFound", sink))?;
        let because = |reason, why: &str| NotReady { reason, message: format!("{sink} {why}") };
        let object = view.get(&key).ok_or_else(|| because("SinkNotFound", "does not exist"))?;
        match &object.memo(Published::by).0 {
            Ok(base) => Ok(join(base, &self.uri)),
            Err(why) => Err(because("SinkNotAddressable", why)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn relative_references_resolve_as_the_standard_says() {
        let cases = [
            ("", "http://a/b/c/d?q"),
            ("g", "http://a/b/c/g"),
            ("./g/", "http://a/b/c/g/"),
            ("/g", "http://a/g"),
            ("?y", "http://a/b/c/d?y"),
            ("#s", "http://a/b/c/d?q#s"),
            ("g?y/../x#s", "http://a/b/c/g?y/../x#s"),
            ("..", "http://a/b/"),
            ("../../../g", "http://a/g"),
        ];
        for (relative, wanted) in cases {
            assert_eq!(join("http://a/b/c/d?q", relative), wanted, "{relative}");
        }
        assert_eq!(join("http://a:80", "g"), "http://a:80/g");
    }
}
