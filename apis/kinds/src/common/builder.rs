//! A terse way to describe a built-in kind.

use insula_apis::kind::{Conduct, Subresource};
use insula_apis::{Kind, Rules, schema};

/// A namespaced kind with no subresources; change the rest through [`Build`].
pub fn builtin(api_version: &str, name: &str, plural: &str, rules: impl Rules + 'static) -> Kind {
    let schema = schema::builtin(api_version, name).expect("every built-in kind has a schema");
    Kind::new(api_version, name, plural, schema, rules)
}

pub trait Build {
    fn short(self, names: &[&'static str]) -> Self;
    /// Lists the kind under `kubectl get all`.
    fn in_all(self) -> Self;
    fn cluster_scoped(self) -> Self;
    fn with_status(self) -> Self;
    fn with_generation(self) -> Self;
    fn selectable(self, fields: &[&'static str]) -> Self;
    /// Adds a subresource whose body is the object itself.
    fn subresource(self, name: &'static str, verbs: &'static [&'static str]) -> Self;
    fn conduct(self, edit: impl FnOnce(&mut Conduct)) -> Self;
}

impl Build for Kind {
    fn short(self, names: &[&'static str]) -> Self {
        Self { short_names: names.iter().map(|name| (*name).into()).collect(), ..self }
    }

    fn in_all(self) -> Self {
        Self { categories: vec!["all".into()], ..self }
    }

    fn cluster_scoped(self) -> Self {
        Self { namespaced: false, ..self }
    }

    fn with_status(self) -> Self {
        Self { has_status: true, ..self }
    }

    fn with_generation(self) -> Self {
        self.conduct(|conduct| conduct.has_generation = true)
    }

    fn selectable(self, fields: &[&'static str]) -> Self {
        Self { selectable_fields: fields.iter().map(|field| (*field).into()).collect(), ..self }
    }

    fn subresource(mut self, name: &'static str, verbs: &'static [&'static str]) -> Self {
        self.subresources.push(Subresource { name, verbs, body: None });
        self
    }

    fn conduct(mut self, edit: impl FnOnce(&mut Conduct)) -> Self {
        edit(&mut self.conduct);
        self
    }
}
