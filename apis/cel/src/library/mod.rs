//! Every operator and function: its signatures, its cost and its code.
//!
//! These are the libraries that Kubernetes 1.34 lets a new expression use.

pub mod authorizer;
mod conversions;
mod formats;
mod lists;
mod network;
mod operators;
mod optionals;
mod patterns;
pub mod printf;
mod quantities;
mod signature;
mod strings;
mod time;
mod time_text;
mod urls;
mod versions;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use conversions::{from_formatted, plain_text};
pub use formats::NamedFormat;
pub use network::Cidr;
pub use operators::no_such_key;
pub use patterns::{Pattern, PatternStore};
pub use quantities::Amount;
pub use signature::Overload;
pub use time::Instant;
pub use urls::Url;

use crate::cost::Cost;
use crate::meter::Meter;
use crate::value::{Outcome, Val};

/// Gets as many arguments as one of its signatures has, but they may be of any type.
type Run = for<'a> fn(&[Val<'a>], &mut Meter) -> Outcome<'a>;

pub struct Function {
    pub name: &'static str,
    /// In the notation of [`signature`].
    signatures: &'static str,
    pub cost: Cost,
    pub run: Run,
}

const fn function(name: &'static str, signatures: &'static str, cost: Cost, run: Run) -> Function {
    Function { name, signatures, cost, run }
}

pub struct Declaration {
    pub function: &'static Function,
    pub overloads: Vec<Overload>,
}

pub static DECLARATIONS: LazyLock<BTreeMap<&str, Declaration>> = LazyLock::new(|| {
    let libraries = [
        operators::FUNCTIONS,
        conversions::FUNCTIONS,
        strings::FUNCTIONS,
        patterns::FUNCTIONS,
        lists::FUNCTIONS,
        optionals::FUNCTIONS,
        time::FUNCTIONS,
        urls::FUNCTIONS,
        network::FUNCTIONS,
        quantities::FUNCTIONS,
        versions::FUNCTIONS,
        formats::FUNCTIONS,
        authorizer::FUNCTIONS,
    ];
    let declare = |function: &'static Function| {
        (function.name, Declaration { function, overloads: signature::parse(function.signatures) })
    };
    libraries.into_iter().flatten().map(declare).collect()
});

pub fn find(name: &str) -> Option<&'static Declaration> {
    DECLARATIONS.get(name)
}
