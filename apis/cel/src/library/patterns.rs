//! Regular expressions, with bounds on the memory they take and the time they run.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use insula_apis::pattern::{self, Regex};

use super::strings::{PIECES, gather, limit};
use super::{Function, function};
use crate::cost::Cost;
use crate::meter::{Fault, Meter};
use crate::value::{Outcome, Val};

pub struct Pattern {
    source: Box<str>,
    regex: Regex,
    pub characters: usize,
    /// About how many states a match may have to follow at once.
    states: usize,
}

impl Pattern {
    /// Tells `spend` of the bytes that each step may take, before it takes them.
    fn compile(source: &str, spend: impl FnMut(usize) -> Result<(), Fault>) -> Result<Self, Fault> {
        let regex = pattern::compile_paying(source, spend)?.map_err(Fault::new)?;
        let (characters, states) = (source.chars().count(), pattern::states(source));
        Ok(Self { source: source.into(), regex, characters, states })
    }
}
/// The literal patterns of programs that are kept together. Each is compiled once.
pub struct PatternStore {
    known: BTreeMap<Box<str>, Arc<Pattern>>,
    bytes: usize,
    most_bytes: usize,
}

impl PatternStore {
    pub fn within(most_bytes: usize) -> Self {
        Self { known: BTreeMap::new(), bytes: 0, most_bytes }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&mut self, source: &str) -> Result<Arc<Pattern>, Fault> {
        if let Some(known) = self.known.get(source) {
            return Ok(known.clone());
        }
        let pattern = Arc::new(Pattern::compile(source, |bytes| {
            self.bytes += bytes;
            if self.bytes > self.most_bytes { Err(Fault::TooCostly) } else { Ok(()) }
        })?);
        self.known.insert(source.into(), pattern.clone());
        Ok(pattern)
    }
}

pub static FUNCTIONS: &[Function] = &[
    function(
        "matches",
        "string.(string) bool; (string, string) bool",
        Cost::Match,
        |args, meter| search(args, "", meter, |regex, text, _| Ok(regex.is_match(text).into())),
    ),
    function("find", "string.(string) string", Cost::Find, |args, meter| {
        search(args, "Illegal regex: ", meter, |regex, text, _| {
            Ok(Val::string(regex.find(text).map_or("", |found| found.as_str())))
        })
    }),
    function("findAll", PIECES, Cost::Find, |args, meter| {
        search(args, "Illegal regex: ", meter, |regex, text, meter| {
            let mut matches = Vec::new();
            for found in regex.find_iter(text).take(limit(args.get(2))?) {
                // Finding one match can mean reading all of the rest.
                meter.work(16 + (text.len() - found.start()) / 16)?;
                matches.push(found.as_str());
            }
            gather(matches.into_iter(), meter)
        })
    }),
];

/// Calls `run` with the pattern and the text in `args`. `blame` introduces a fault in the pattern.
fn search<'a>(
    args: &[Val],
    blame: &str,
    meter: &mut Meter,
    run: impl FnOnce(&Regex, &str, &mut Meter) -> Outcome<'a>,
) -> Outcome<'a> {
    let (text, computed) = (args[0].text()?, &mut None);
    let pattern: &Pattern = match &args[1] {
        Val::Pattern(pattern) => pattern,
        source => computed.insert(compile_computed(source.text()?, blame, meter)?),
    };
    meter.work(text.len().saturating_mul(pattern.states) / 2)?;
    run(&pattern.regex, text, meter)
}

fn compile_computed(source: &str, blame: &str, meter: &mut Meter) -> Result<Rc<Pattern>, Fault> {
    let pattern = match meter.pattern.take().filter(|last| *last.source == *source) {
        Some(last) => last,
        None => match Pattern::compile(source, |bytes| meter.work(2 * bytes)) {
            Err(Fault::Failed(cause)) => return Err(Fault::new(format_args!("{blame}{cause}"))),
            compiled => Rc::new(compiled?),
        },
    };
    Ok(meter.pattern.insert(pattern).clone())
}
