//! Where a walk over JSON is, at no cost until something has to be reported.

use std::fmt;

/// Prints as `spec.containers[0].name`.
#[derive(Clone, Copy)]
pub(crate) enum Trail<'a> {
    Root,
    Key(&'a Trail<'a>, &'a str),
    Index(&'a Trail<'a>, usize),
}

impl fmt::Display for Trail<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Key(Self::Root, key) => f.write_str(key),
            Self::Key(parent, key) => write!(f, "{parent}.{key}"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// Distinct paths to report, bounded in number as upstream's are, and in size.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) paths: Vec<String>,
    attempts: usize,
    bytes: usize,
}

impl Findings {
    pub(crate) fn add(&mut self, trail: &Trail) {
        if self.attempts < 100 && self.bytes < 64 << 10 {
            let path = trail.to_string();
            self.attempts += 1;
            self.bytes += path.len();
            if !self.paths.contains(&path) {
                self.paths.push(path);
            }
        }
    }
}
