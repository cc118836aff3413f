use std::fmt;

use serde_json::Value;

use crate::json::Json;

/// A value together with the path that led to it, for validation.
///
/// It prints as a Kubernetes field path (`spec.ports[0].name`), and allocates nothing until then.
/// Absent fields read as Go's zero values.
#[derive(Clone, Copy)]
pub struct Cursor<'v, 'p> {
    pub value: &'v Value,
    parent: Option<&'p Cursor<'v, 'p>>,
    step: Step<'p>,
}

#[derive(Clone, Copy)]
enum Step<'p> {
    Field(&'p str),
    Index(usize),
    Key(&'p str),
}

impl<'v, 'p> Cursor<'v, 'p> {
    pub fn root(value: &'v Value) -> Self {
        Self::named("", value)
    }

    /// A cursor that prints as `path`, wherever `value` came from.
    pub fn named(path: &'p str, value: &'v Value) -> Self {
        Self { value, parent: None, step: Step::Field(path) }
    }

    fn child<'c>(&'c self, step: Step<'c>, value: &'v Value) -> Cursor<'v, 'c> {
        Cursor { value, parent: Some(self), step }
    }

    /// Follows a dotted path of field names.
    pub fn at<'c>(&'c self, path: &'c str) -> Cursor<'v, 'c> {
        self.child(Step::Field(path), self.value.at(path))
    }

    /// Follows one field name, which may itself contain dots.
    pub fn field<'c>(&'c self, name: &'c str) -> Cursor<'v, 'c> {
        self.child(Step::Field(name), &self.value[name])
    }

    /// Follows a map key, printed in brackets.
    pub fn key<'c>(&'c self, key: &'c str) -> Cursor<'v, 'c> {
        self.child(Step::Key(key), &self.value[key])
    }

    pub fn index(&self, index: usize) -> Cursor<'v, '_> {
        self.child(Step::Index(index), &self.value[index])
    }

    pub fn items(&self) -> impl Iterator<Item = Cursor<'v, '_>> {
        (0..self.value.items().len()).map(|index| self.index(index))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'v str, Cursor<'v, '_>)> {
        self.value.entries().map(|(key, value)| (key, self.child(Step::Key(key), value)))
    }

    /// Like [`Cursor::entries`], printed with dots.
    pub fn fields(&self) -> impl Iterator<Item = (&'v str, Cursor<'v, '_>)> {
        self.value.entries().map(|(name, value)| (name, self.child(Step::Field(name), value)))
    }

    /// Another value at this cursor's path, for where upstream blames a path that is not its own.
    pub fn holding<'w>(self, value: &'w Value) -> Cursor<'w, 'p>
    where
        'v: 'w,
    {
        Cursor { value, parent: self.parent, step: self.step }
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// This cursor, unless its field is absent or null.
    pub fn set(self) -> Option<Self> {
        self.is_set().then_some(self)
    }

    pub fn text(&self) -> &'v str {
        self.value.text()
    }

    pub fn int(&self) -> i64 {
        self.value.int()
    }

    pub fn flag(&self) -> bool {
        self.value.flag()
    }

    /// The number of items or entries.
    pub fn count(&self) -> usize {
        self.value.count()
    }

    fn prints_nothing(&self) -> bool {
        self.parent.is_none() && matches!(self.step, Step::Field(""))
    }
}

impl fmt::Display for Cursor<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parent = self.parent.filter(|parent| !parent.prints_nothing());
        match (parent, self.step) {
            (Some(parent), Step::Field(name)) => write!(f, "{parent}.{name}"),
            (Some(parent), Step::Index(index)) => write!(f, "{parent}[{index}]"),
            (Some(parent), Step::Key(key)) => write!(f, "{parent}[{key}]"),
            (None, Step::Field(name)) => f.write_str(name),
            (None, Step::Index(index)) => write!(f, "[{index}]"),
            (None, Step::Key(key)) => write!(f, "[{key}]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn prints_the_path_it_followed() {
        let object = json!({"spec": {"ports": [{"labels": {"a.b": "x"}}]}});
        let root = Cursor::root(&object);
        let ports = root.at("spec.ports");
        let port = ports.index(0);
        let labels = port.at("labels");
        assert_eq!(labels.key("a.b").to_string(), "spec.ports[0].labels[a.b]");
        assert_eq!(labels.key("a.b").text(), "x");
        assert!(!root.at("status.phase").is_set());
    }
}
