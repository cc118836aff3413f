//! Go's syntax, rewritten in that of the `regex` crate.
//!
//! The two are close, but the crate's `\d`, `\w`, `\s` and `\b` are Unicode, it gives meaning to
//! `[`, `&&` and `\<`, and it refuses a stray `{`. So a pattern is read here and written out again
//! with every literal escaped.

use std::fmt::Write;

/// The limit on a counted repetition, and on the product of nested ones.
const MOST_REPEATS: u32 = 1000;
const ALL_CHARACTERS: usize = char::MAX as usize;
/// What the ranges of a class such as `\pL` can take.
const UNICODE_CLASS_BYTES: usize = 16 << 10;

pub struct Translation {
    pub text: String,
    /// What the crate spends on reading it, before any limit on size applies. The unit is a byte
    /// allocated, or a character whose other cases are looked up.
    pub cost: usize,
}

pub fn translate(pattern: &str) -> Result<Translation, String> {
    let cost = 128 * pattern.len();
    Reader { pattern, rest: pattern, out: String::new(), cost, may_fold: false }.translate()
}

pub fn refusal(problem: &str, part: &str) -> String {
    format!("error parsing regexp: {problem}: `{part}`")
}

struct Reader<'a> {
    pattern: &'a str,
    rest: &'a str,
    out: String,
    cost: usize,
    /// Whether the flag `i` has been seen.
    may_fold: bool,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, most: usize, wanted: impl Fn(u8) -> bool) -> &'a str {
        let length = self.rest.bytes().take(most).take_while(|byte| wanted(*byte)).count();
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    /// Blames what has been read since `start`.
    fn refuse<T>(&self, problem: &str, start: &str) -> Result<T, String> {
        Err(refusal(problem, &start[..start.len() - self.rest.len()]))
    }

    fn literal(&mut self, literal: char) {
        match literal.is_ascii_alphanumeric() {
            true => self.out.push(literal),
            false => drop(write!(self.out, "\\x{{{:x}}}", u32::from(literal))),
        }
    }

    /// Ignoring case takes a look at each character of a class.
    fn count_folding(&mut self, characters: usize) {
        self.cost += if self.may_fold { characters } else { 0 };
    }

    fn translate(mut self) -> Result<Translation, String> {
        // How many times the last item repeats, and the most that any item of each open group does.
        let (mut last, mut most, mut outer) = (None::<u32>, 1, Vec::new());
        let mut last_repetition = None;
        loop {
            let start = self.rest;
            if let Some(count) = self.repetition() {
                if let Some(earlier) = last_repetition.replace(start) {
                    return self.refuse("invalid nested repetition operator", earlier);
                }
                let repeats = count.saturating_mul(last.unwrap_or(1));
                if repeats > MOST_REPEATS {
                    return self.refuse("invalid repeat count", start);
                } else if last.is_none() {
                    return self.refuse("missing argument to repetition operator", start);
                }
                self.out.push_str(&start[..start.len() - self.rest.len()]);
                most = most.max(repeats);
                continue;
            }
            (last, last_repetition) = (Some(1), None);
            match self.next() {
                None if outer.is_empty() => {
                    return Ok(Translation { text: self.out, cost: self.cost });
                }
                None => return Err(refusal("missing closing )", self.pattern)),
                Some('(') => {
                    last = None;
                    if self.open_group(start)? {
                        outer.push(std::mem::replace(&mut most, 1));
                    }
                }
                Some(')') => {
                    last = Some(most);
                    let enclosing = outer.pop();
                    most =
                        most.max(enclosing.ok_or_else(|| refusal("unexpected )", self.pattern))?);
                    self.out.push(')');
                }
                Some('|') => {
                    last = None;
                    self.out.push('|');
                }
                Some(special @ ('^' | '$' | '.')) => self.out.push(special),
                Some('[') => self.class(start)?,
                Some('\\') => self.escape(start)?,
                Some(literal) => self.literal(literal),
            }
        }
    }

    /// Reads a repetition operator, and gives its count: 1 if it has none, huge if it is backwards.
    fn repetition(&mut self) -> Option<u32> {
        let number = |digits: &str| {
            let plain = digits.bytes().all(|byte| byte.is_ascii_digit())
                && (digits == "0" || !digits.is_empty() && !digits.starts_with('0'));
            plain.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let count = if self.eat("*") || self.eat("+") || self.eat("?") {
            1
        } else {
            let inside = self.rest.strip_prefix('{')?;
            let (bounds, rest) =
                inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && c != ',')?);
            let (low, high) = match bounds.split_once(',') {
                None => (number(bounds)?, number(bounds)?),
                Some((low, "")) => (number(low)?, number(low)?),
                Some((low, high)) => (number(low)?, number(high)?),
            };
            self.rest = rest.strip_prefix('}')?;
            if low > high { u32::MAX } else { high.max(1) }
        };
        self.eat("?");
        Some(count)
    }

    /// Reads what follows a parenthesis. False if it only sets flags.
    fn open_group(&mut self, start: &str) -> Result<bool, String> {
        let named = self.eat("?P<") || self.eat("?<");
        if named {
            let name = self.take_while(usize::MAX, |b| b.is_ascii_alphanumeric() || b == b'_');
            if name.is_empty() || !self.eat(">") {
                self.rest = self.rest.split_once('>').map_or("", |(_, rest)| rest);
                return self.refuse("invalid named capture", start);
            }
        }
        if named || !self.eat("?") {
            self.out.push_str("(?:");
            return Ok(true);
        }
        let is_flag = |byte| b"imsU".contains(&byte);
        let on = self.take_while(usize::MAX, is_flag);
        self.may_fold |= on.contains('i');
        let off = self.eat("-").then(|| self.take_while(usize::MAX, is_flag));
        let end = self.next();
        if off == Some("") || !matches!(end, Some(':' | ')')) {
            return self.refuse("invalid or unsupported Perl syntax", start);
        }
        if end == Some(':') {
            self.out.push_str("(?:");
        }
        for flag in "imsU".chars() {
            if off.is_some_and(|off| off.contains(flag)) {
                self.out.extend(['(', '?', '-', flag, ')']);
            } else if on.contains(flag) {
                self.out.extend(['(', '?', flag, ')']);
            }
        }
        Ok(end == Some(':'))
    }

    /// Reads what follows a backslash outside a class.
    fn escape(&mut self, start: &'a str) -> Result<(), String> {
        let assertions = [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")];
        if let Some((_, assertion)) = assertions.iter().find(|(letter, _)| self.eat(letter)) {
            self.out.push_str(assertion);
        } else if self.eat("Q") {
            let quoted;
            (quoted, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            quoted.chars().for_each(|literal| self.literal(literal));
        } else {
            self.rest = start;
            if !self.named_class()? {
                let literal = self.character()?;
                self.literal(literal.unwrap_or_default());
            }
        }
        Ok(())
    }

    /// Reads `\d`, `\pL` or the like, if that comes next.
    fn named_class(&mut self) -> Result<bool, String> {
        const PERL: [(&str, &str); 6] = [
            (r"\d", "[0-9]"),
            (r"\D", "[^0-9]"),
            (r"\w", "[0-9A-Za-z_]"),
            (r"\W", "[^0-9A-Za-z_]"),
            (r"\s", r"[\t\n\f\r ]"),
            (r"\S", r"[^\t\n\f\r ]"),
        ];
        if let Some((_, class)) = PERL.iter().find(|(name, _)| self.eat(name)) {
            self.out.push_str(class);
            return Ok(true);
        }
        let start = self.rest;
        let mut negated = self.eat(r"\P");
        if !negated && !self.eat(r"\p") {
            return Ok(false);
        }
        let braced = self.eat("{");
        negated ^= braced && self.eat("^");
        let most = if braced { usize::MAX } else { 1 };
        let name = self.take_while(most, |byte| byte.is_ascii_alphabetic() || byte == b'_');
        if braced && !self.eat("}") || name.is_empty() {
            return self.refuse("invalid character class range", start);
        }
        self.cost += UNICODE_CLASS_BYTES;
        self.count_folding(ALL_CHARACTERS);
        self.out.extend([if negated { r"\P{" } else { r"\p{" }, name, "}"]);
        Ok(true)
    }

    /// Reads one character, plain or escaped.
    fn character(&mut self) -> Result<Option<char>, String> {
        let start = self.rest;
        if !self.eat("\\") {
            return Ok(self.next());
        }
        let code = |digits, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        let octal = self.take_while(3, |byte| matches!(byte, b'0'..=b'7'));
        let escaped = if !octal.is_empty() {
            // A single digit would be a backreference.
            code(octal, 8).filter(|_| octal.len() > 1 || octal == "0")
        } else if self.eat("x{") {
            let digits = self.take_while(usize::MAX, |byte| byte.is_ascii_hexdigit());
            code(digits, 16).filter(|_| self.eat("}"))
        } else {
            match self.next() {
                None => return Err(refusal("trailing backslash at end of expression", "")),
                Some('x') => {
                    let digits = self.take_while(2, |byte| byte.is_ascii_hexdigit());
                    code(digits, 16).filter(|_| digits.len() == 2)
                }
                Some(other) if other.is_ascii() && !other.is_ascii_alphanumeric() => Some(other),
                Some(letter) => "atnvfr".find(letter).map(|at| b"\x07\t\n\x0b\x0c\r"[at].into()),
            }
        };
        escaped.map_or_else(|| self.refuse("invalid escape sequence", start), |c| Ok(Some(c)))
    }

    fn class(&mut self, start: &str) -> Result<(), String> {
        const POSIX: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let unclosed = || refusal("missing closing ]", start);
        loop {
            let item = self.rest;
            if [r"\D", r"\S", r"\W", "[:^"].iter().any(|negated| item.starts_with(negated)) {
                self.count_folding(ALL_CHARACTERS);
            }
            let posix = item.strip_prefix("[:").and_then(|rest| {
                // The search is kept short, since it starts anew at every `[:`.
                let end = rest.as_bytes().windows(2).take(64).position(|pair| pair == b":]")?;
                Some((&rest[..end], &rest[end + 2..]))
            });
            if let Some((name, rest)) = posix {
                self.rest = rest;
                if !POSIX.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                    return self.refuse("invalid character class range", item);
                }
                self.out.extend(["[:", name, ":]"]);
            } else if !self.named_class()? {
                let low = self.character()?.ok_or_else(unclosed)?;
                self.literal(low);
                if !self.rest.starts_with("-]") && self.eat("-") {
                    let high = self.character()?.ok_or_else(unclosed)?;
                    if high < low {
                        return self.refuse("invalid character class range", item);
                    }
                    self.count_folding(high as usize - low as usize);
                    self.out.push('-');
                    self.literal(high);
                }
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }
}
