//! Regular expressions as Kubernetes reads them, which is in Go's syntax.

mod syntax;

pub use regex::Regex;
use regex::RegexBuilder;

use self::syntax::{refusal, translate};

/// The most memory that one compiled pattern may take.
const MOST_BYTES: usize = 16 << 20;

/// Compiles a pattern that has been accepted before. Its groups do not capture.
pub fn compile(pattern: &str) -> Result<Regex, String> {
    let built = build(pattern, &translate(pattern)?.text, MOST_BYTES)?;
    built.ok_or_else(|| refusal("expression too large", pattern))
}

/// Compiles a pattern, unless `pay` refuses the cost of a step: about the bytes that it may take.
///
/// A compiled pattern does not tell its size, so it is tried within ever larger limits.
pub fn compile_paying<E>(
    pattern: &str,
    mut pay: impl FnMut(usize) -> Result<(), E>,
) -> Result<Result<Regex, String>, E> {
    let translation = match translate(pattern) {
        Ok(translation) => translation,
        Err(mistake) => return pay(128 * pattern.len()).map(|()| Err(mistake)),
    };
    for bytes in [16 << 10, 128 << 10, 1 << 20, MOST_BYTES] {
        pay(bytes + translation.cost)?;
        if let Some(outcome) = build(pattern, &translation.text, bytes).transpose() {
            return Ok(outcome);
        }
    }
    Ok(Err(refusal("expression too large", pattern)))
}

/// Gives none if it would take more than `bytes`.
fn build(pattern: &str, translated: &str, bytes: usize) -> Result<Option<Regex>, String> {
    match RegexBuilder::new(translated).size_limit(bytes).dfa_size_limit(256 << 10).build() {
        Ok(regex) => Ok(Some(regex)),
        Err(regex::Error::CompiledTooBig(_)) => Ok(None),
        Err(error) if error.to_string().contains("Unicode") => {
            Err(refusal("invalid character class range", pattern))
        }
        Err(_) => Err(refusal("expression nests too deeply", pattern)),
    }
}

/// The number of letters and classes in `source`, once counted repetitions are written out.
/// A match follows about this many states at once, at most.
pub fn states(source: &str) -> usize {
    let (mut group, mut last, mut outer, mut rest) = (0_usize, 0_usize, Vec::new(), source.chars());
    while let Some(letter) = rest.next() {
        last = match letter {
            '(' => {
                outer.push(std::mem::take(&mut group));
                0
            }
            ')' => std::mem::replace(&mut group, outer.pop().unwrap_or(0)),
            '{' => {
                let counts = rest.as_str().split(|it: char| !it.is_ascii_digit()).take(2);
                last.saturating_mul(counts.filter_map(|it| it.parse().ok()).max().unwrap_or(1))
            }
            '\\' => rest.next().map_or(0, |_| 1),
            '[' => rest.find(|letter| *letter == ']').map_or(0, |_| 1),
            _ => 1,
        };
        group = group.saturating_add(last);
    }
    outer.into_iter().fold(group, usize::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        for (pattern, matching, other) in [
            (r"^\d+$", "42", "٤٢"),
            (r"^[\w-.]+$", "a-b.c", "é"),
            (r"^\s$", "\t", "\x0b"),
            (r"^a{,2}{x}$", "a{,2}{x}", "aa"),
            (r"^[a&&b[]+$", "a&[", "c"),
            (r"^[]a]\<\/$", "]</", "b</"),
            (r"^\Qa.b\E+$", "a.bb", "axb"),
            (r"^(?i:a)(?P<n>b)\x41\101$", "AbAA", "ABAA"),
            (r"^[[:alpha:]\p{Greek}]\PL$", "λ1", "λλ"),
            (r"\bx", "éx", "ax"),
        ] {
            let regex = compile(pattern).unwrap();
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }

    #[test]
    fn what_go_refuses_is_refused_in_its_words() {
        for (pattern, problem) in [
            ("(a", "missing closing ): `(a`"),
            ("a[b", "missing closing ]: `[b`"),
            ("(?=a)", "invalid or unsupported Perl syntax: `(?=`"),
            ("a++", "invalid nested repetition operator: `++`"),
            ("*a", "missing argument to repetition operator: `*`"),
            ("(a{500}){3}", "invalid repeat count: `{3}`"),
            (r"(a)\1", r"invalid escape sequence: `\1`"),
            (r"\y", r"invalid escape sequence: `\y`"),
            ("[z-a]", "invalid character class range: `z-a`"),
        ] {
            assert_eq!(compile(pattern).unwrap_err(), format!("error parsing regexp: {problem}"));
        }
    }

    #[test]
    fn what_is_slow_to_read_is_paid_for_before_it_is_read() {
        let is_dear = |pattern: &str| compile_paying(pattern, Err).unwrap_err() > 1 << 20;
        for class in [r"[\x00-\x{10ffff}]", r"[a\D]", "[a[:^digit:]]", r"\p{Any}"] {
            assert!(!is_dear(class) && is_dear(&format!("(?i){class}")), "{class}");
        }
        assert!(is_dear(&r"\pL".repeat(100)) && is_dear(&".".repeat(10_000)));
        assert!(!is_dear(r"(?i)^[a-z0-9]\S[^/]+$"));
    }
}
