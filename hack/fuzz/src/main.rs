//! One libFuzzer program for all targets. `FUZZ_TARGET` names the one to run.

#![no_main]
#![allow(dead_code, reason = "only parts of the borrowed modules are used")]

mod documents;
mod patches;
mod rules;
mod text;
mod urls;

// Private modules, which need nothing from the rest of their crates but `views` below.
#[path = "../../../server/src/http/escape.rs"]
mod escape;
#[path = "../../../apis/merge/src/fixtures.rs"]
mod fixtures;
#[path = "../../../apis/crd/src/jsonpath/mod.rs"]
mod jsonpath;
#[path = "../../../server/src/http/path.rs"]
mod path;

/// In place of the server's table, so that the input chooses how many segments name a view.
mod views {
    pub fn arity(service: &str) -> Option<usize> {
        service.parse::<u8>().ok().map(usize::from)
    }
}

use std::sync::LazyLock;

use insula_merge::Manager;

static TARGET: LazyLock<fn(&[u8]) -> Option<()>> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "urls" => urls::run,
        "selectors" => text::selectors,
        "quantities" => text::quantities,
        "jsonpath" => text::jsonpath,
        "patterns" => text::patterns,
        "protobuf" => documents::protobuf,
        "yaml" => documents::yaml,
        "patches" => patches::run,
        "cel" => rules::run,
        other => panic!("no target is named {other:?}"),
    });

// A target gives `None` as soon as its input is refused.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    TARGET(input);
});
