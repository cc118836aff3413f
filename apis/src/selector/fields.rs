use std::str::FromStr;

/// Terms such as `metadata.name=a,type!=Opaque`, all of which must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSelector(pub Vec<FieldTerm>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldTerm {
    pub field: String,
    pub equals: bool,
    pub value: String,
}

impl FieldTerm {
    pub fn matches(&self, actual: &str) -> bool {
        (actual == self.value) == self.equals
    }
}

impl FieldSelector {
    /// The one value that this selector allows for `field`, if it pins it.
    pub fn exact(&self, field: &str) -> Option<&str> {
        let term = self.0.iter().find(|term| term.equals && term.field == field)?;
        Some(&term.value)
    }
}

impl FromStr for FieldSelector {
    type Err = String;

    fn from_str(selector: &str) -> Result<Self, String> {
        let mut escaped = false;
        let at_comma = |letter| {
            let splits = letter == ',' && !escaped;
            escaped = letter == '\\' && !escaped;
            splits
        };
        let terms = selector.split(at_comma).filter(|term| !term.is_empty()).map(|term| {
            let (field, value) = term.split_once('=').ok_or_else(|| {
                format!("invalid selector: '{selector}'; can't understand '{term}'")
            })?;
            let (field, equals, value) = match field.strip_suffix('!') {
                Some(field) => (field, false, value),
                None => (field, true, value.strip_prefix('=').unwrap_or(value)),
            };
            Ok(FieldTerm { field: field.into(), equals, value: unescape(value)? })
        });
        let terms = terms.collect::<Result<Vec<_>, _>>();
        super::check_size(selector, terms.as_ref().map_or(0, Vec::len))?;
        terms.map(Self)
    }
}

fn unescape(value: &str) -> Result<String, String> {
    let mut letters = value.chars();
    let mut plain = String::with_capacity(value.len());
    while let Some(letter) = letters.next() {
        plain.push(match letter {
            '\\' => letters
                .next()
                .filter(|next| matches!(next, '\\' | ',' | '='))
                .ok_or_else(|| format!("invalid field selector: invalid escape in '{value}'"))?,
            '=' => return Err(format!("invalid field selector: unescaped '=' in '{value}'")),
            letter => letter,
        });
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_operators_and_escapes() {
        let selector: FieldSelector = r"a==x\,y,b!=,c=\\".parse().unwrap();
        let terms = selector.0.iter().map(|term| (&*term.field, term.equals, &*term.value));
        assert!(terms.eq([("a", true, "x,y"), ("b", false, ""), ("c", true, r"\")]));
        for bad in ["a", "a=b=c", r"a=\b"] {
            assert!(bad.parse::<FieldSelector>().is_err(), "{bad}");
        }
    }

    #[test]
    fn any_value_survives_escaping_and_any_text_is_read_or_refused() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let letters = std::iter::repeat_with(|| random.choice(['a', 'é', '\\', ',', '=', '!']));
            let value: String = letters.flatten().take(6).collect();
            if let Ok(FieldSelector(terms)) = value.parse() {
                assert!(terms.len() <= value.matches('=').count(), "{value}");
            }
            let escaped = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            let selector: FieldSelector = format!("a!={escaped},b={escaped}").parse().unwrap();
            assert_eq!((selector.exact("a"), selector.exact("b")), (None, Some(&*value)));
        }
    }
}
