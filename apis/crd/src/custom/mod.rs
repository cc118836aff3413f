//! The kinds that a definition defines.

mod columns;
mod rules;
mod scale;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use insula_apis::json::Json;
use insula_apis::kind::{Conduct, version_rank};
use insula_apis::schema::SchemaRef;
use insula_apis::{Cursor, FieldErrors, Kind};
use insula_cel::RuleSet;
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use self::columns::Table;
use self::rules::CustomRules;
use crate::keyword::{self, RULES};
use crate::tree::{Node, names, shape_of};

/// One `openAPIV3Schema`, compiled. Versions that have the same one share it.
struct Compiled {
    shape: SchemaRef,
    tree: Node,
    rules: Option<LazyRules>,
}

/// Compiled by the first write, so that a start, discovery and reads never wait for it.
type LazyRules = LazyLock<Option<RuleSet>, Box<dyn FnOnce() -> Option<RuleSet> + Send>>;

impl Compiled {
    fn new(schema: &Value) -> Self {
        let rules = keyword::uses(schema, RULES).then(|| {
            let schema = schema.clone();
            LazyRules::new(Box::new(move || RuleSet::load(&schema)))
        });
        Self { shape: shape_of(schema).into(), tree: Node::new(schema), rules }
    }
}

/// Every version of a kind, as conversion between them needs it.
struct Versions {
    schemas: foldhash::HashMap<SmolStr, Arc<Compiled>>,
    storage: Arc<Compiled>,
}

/// The kinds of a valid, defaulted `spec`: one for each of `spec.versions`, in that order.
///
/// Those with [`Kind::served`] unset are only a way to reach stored objects.
pub fn compile(spec: &Value) -> Result<Vec<Kind>, FieldErrors> {
    let mut errors = FieldErrors::default();
    let declared = Cursor::named("spec.versions", &spec["versions"]);
    let mut shared = std::collections::HashMap::new();
    let schemas: Vec<Arc<Compiled>> = (declared.items())
        .map(|version| {
            let schema = version.at("schema.openAPIV3Schema");
            let compile = || Arc::new(Compiled::new(schema.value));
            shared.entry(schema.value).or_insert_with(compile).clone()
        })
        .collect();
    let storage = declared.items().position(|version| version.field("storage").flag());
    if storage.is_none() {
        errors.required(declared, "must have a storage version");
    }
    let Some(storage) = storage.filter(|_| errors.is_empty()) else { return Err(errors) };

    let (declared, named) = (declared.value.items(), &spec["names"]);
    let api_version = |version: &Value| match spec["group"].text() {
        "" => version["name"].text().into(),
        group => format_smolstr!("{group}/{}", version["name"].text()),
    };
    let versions = Arc::new(Versions {
        schemas: declared.iter().map(api_version).zip(schemas.iter().cloned()).collect(),
        storage: schemas[storage].clone(),
    });
    let kind = named["kind"].text();
    let newest = (declared.iter())
        .filter(|version| version["served"].flag() && !version["deprecated"].flag())
        .max_by_key(|version| version_rank(version["name"].text()));
    let deprecation = |version: &Value| {
        let newer = newest
            .filter(|it| version_rank(it["name"].text()) > version_rank(version["name"].text()));
        let advice = newer.map(|newer| format!("; use {} {kind}", api_version(newer)));
        format!("{} {kind} is deprecated{}", api_version(version), advice.unwrap_or_default())
    };
    let kinds = declared.iter().zip(schemas).map(|(version, schema)| {
        let has_status = version.at("subresources.status").is_object();
        let scale = scale::paths(version.at("subresources.scale"));
        let (shape, stated) = (schema.shape.clone(), version["deprecationWarning"].as_str());
        let rules = CustomRules {
            schema,
            versions: versions.clone(),
            kind: kind.into(),
            has_status,
            scale: scale.clone(),
            table: Table::new(version["additionalPrinterColumns"].items()),
        };
        let base = Kind::new(&api_version(version), kind, named["plural"].text(), shape, rules);
        Kind {
            served: version["served"].flag(),
            list_name: named["listKind"].as_str().map_or(base.list_name.clone(), SmolStr::from),
            singular: named["singular"].as_str().map_or(base.singular.clone(), SmolStr::from),
            stored_api_version: api_version(&declared[storage]),
            short_names: names(&named["shortNames"]),
            categories: names(&named["categories"]),
            namespaced: spec["scope"] == "Namespaced",
            openapi: Some(version.at("schema.openAPIV3Schema").clone()),
            conduct: Conduct {
                custom: true,
                has_generation: true,
                requires_version: true,
                ..Conduct::default()
            },
            has_status,
            scale,
            selectable_fields: (version["selectableFields"].items().iter())
                .map(|field| field["jsonPath"].text().trim_start_matches('.').into())
                .collect(),
            deprecation: (version["deprecated"].flag())
                .then(|| stated.map_or_else(|| deprecation(version), String::from)),
            ..base
        }
    });
    Ok(kinds.collect())
}
