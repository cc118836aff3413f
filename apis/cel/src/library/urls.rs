//! URLs.

use std::collections::BTreeMap;

use insula_apis::url::Url as Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::strings::gather;
use super::{Function, function};
use crate::collection::Entries;
use crate::cost::Cost;
use crate::meter::{Fault, Meter, VALUE_WORK, fail};
use crate::value::{Outcome, Val};

/// What has to be escaped in a path.
static RESERVED: AsciiSet = {
    let (mut set, mut allowed) = (NON_ALPHANUMERIC.remove(b'/'), b"-_.~$&+,:;=@".as_slice());
    while let [byte, rest @ ..] = allowed {
        (set, allowed) = (set.remove(*byte), rest);
    }
    set
};

/// A text that is known to be a URL.
#[derive(PartialEq)]
pub struct Url(String);

impl Url {
    fn new(text: &str) -> Result<Self, String> {
        check_request(text)?;
        let scheme = Parts::parse(text).map_err(|cause| format!("parse {text:?}: {cause}"))?.scheme;
        Ok(Self(scheme.to_ascii_lowercase() + &text[scheme.len()..]))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn parts(&self, meter: &mut Meter) -> Result<Parts<'_>, Fault> {
        meter.work(4 * self.len())?;
        Parts::parse(&self.0).map_err(Fault::new)
    }
}

pub fn check_request(text: &str) -> Result<(), String> {
    Parts::parse_request(text).map(drop).map_err(|cause| format!("parse {text:?}: {cause}"))
}

const PART: &str = "url.() string";

pub static FUNCTIONS: &[Function] = &[
    function("url", "(string) url", Cost::Rewrite, |args, _| match Url::new(args[0].text()?) {
        Ok(url) => Ok(Val::Url(url.into())),
        Err(cause) => fail(format_args!("URL parse error during conversion from string: {cause}")),
    }),
    function("isURL", "(string) bool", Cost::Unit, |args, meter| {
        meter.work(4 * args[0].byte_length())?;
        Ok(Parts::parse_request(args[0].text()?).is_ok().into())
    }),
    function("getScheme", PART, Cost::Unit, |args, meter| {
        Ok(Val::string(args[0].url()?.parts(meter)?.scheme))
    }),
    function("getHost", PART, Cost::Unit, |args, meter| host(&args[0], meter).map(Val::string)),
    function("getHostname", PART, Cost::Unit, |args, meter| {
        Ok(Val::string(split_port(&host(&args[0], meter)?).0))
    }),
    function("getPort", PART, Cost::Unit, |args, meter| {
        Ok(Val::string(split_port(&host(&args[0], meter)?).1))
    }),
    function("getEscapedPath", PART, Cost::Unit, |args, meter| {
        Ok(Val::string(escape_path(args[0].url()?.parts(meter)?.path)))
    }),
    function("getQuery", "url.() map(string, list(string))", Cost::Unit, query),
];

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn host(url: &Val, meter: &mut Meter) -> Result<String, Fault> {
    Ok(decode(url.url()?.parts(meter)?.host))
}

fn split_port(host: &str) -> (&str, &str) {
    let split =
        host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|it| it.is_ascii_digit()));
    let (name, port) = split.unwrap_or((host, ""));
    (name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name), port)
}

/// A path that is escaped well enough already stays as it was written.
fn escape_path(path: &str) -> String {
    if path.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&byte)) {
        return path.to_owned();
    }
    percent_encode(&percent_decode_str(path).collect::<Vec<_>>(), &RESERVED).to_string()
}

fn query<'a>(args: &[Val<'a>], meter: &mut Meter) -> Outcome<'a> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let is_sound = |pair: &&str| {
        !pair.is_empty() && !pair.contains(';') && pair.split('%').skip(1).all(is_escape)
    };
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for pair in args[0].url()?.parts(meter)?.query.split('&').filter(is_sound) {
        meter.work(4 * VALUE_WORK)?;
        let pair = pair.replace('+', " ");
        let (name, value) = pair.split_once('=').unwrap_or((&pair, ""));
        values.entry(decode(name)).or_default().push(decode(value));
    }
    let mut entries = Entries::default();
    for (name, values) in values {
        entries.insert(
            Val::string(name),
            gather(values.iter().map(String::as_str), meter)?,
            meter,
        )?;
    }
    Ok(entries.finish())
}
