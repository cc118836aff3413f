//! Which objects a list or a watch selects.

use std::sync::Arc;

use insula_apis::selector::{FieldSelector, FieldTerm, LabelSelector};
use insula_apis::{ApiError, ClusterId, Resource};
use insula_storage::{Cluster, Object, Scope};
use smol_str::SmolStr;

use crate::catalog::Endpoint;
use crate::views::Window;

const NAME: &str = "metadata.name";
const NAMESPACE: &str = "metadata.namespace";

#[derive(Clone)]
pub struct Filter {
    pub endpoint: Endpoint,
    /// Empty for all.
    pub namespace: SmolStr,
    /// The one name that can match, if there is one.
    pub name: Option<SmolStr>,
    /// Of a view. [`Filter::matches`] leaves it out: what it shows depends on the revision.
    pub window: Option<Arc<dyn Window>>,
    /// Whether it takes in the resource under every export's identity, and under none.
    pub spans_identities: bool,
    labels: LabelSelector,
    on_key: Vec<FieldTerm>,
    /// With the index of the field among the kind's selectable ones.
    on_content: Vec<(usize, FieldTerm)>,
}

impl Filter {
    /// `name` and the selectors may be empty.
    pub fn new(
        endpoint: Endpoint,
        namespace: &str,
        name: &str,
        labels: &str,
        fields: &str,
    ) -> Result<Self, ApiError> {
        let mut fields: FieldSelector = fields.parse().map_err(ApiError::bad_request)?;
        if !name.is_empty() {
            fields.0.push(FieldTerm { field: NAME.into(), equals: true, value: name.into() });
        }
        let name = fields.exact(NAME).map(SmolStr::from);
        // Other built-in cluster-scoped kinds take the field, and have it empty.
        let takes_namespace = match endpoint.definition {
            Some(_) => endpoint.kind.namespaced,
            None => !matches!(endpoint.kind.resource.as_str(), "nodes" | "namespaces"),
        };
        let is_on_key =
            |it: &FieldTerm| it.field == NAME || (it.field == NAMESPACE && takes_namespace);
        let (on_key, others): (Vec<_>, Vec<_>) = fields.0.into_iter().partition(is_on_key);
        let locate = |term: FieldTerm| match endpoint
            .kind
            .selectable_fields
            .iter()
            .position(|it| *it == term.field)
        {
            Some(index) => Ok((index, term)),
            None => Err(ApiError::bad_request(format_args!(
                "field label not supported: {}",
                term.field
            ))),
        };
        let on_content = others.into_iter().map(locate).collect::<Result<_, _>>()?;
        let labels = labels.parse().map_err(ApiError::bad_request)?;
        let (namespace, window, spans_identities) = (namespace.into(), None, false);
        Ok(Self { endpoint, namespace, name, window, spans_identities, labels, on_key, on_content })
    }

    /// Where the changes are that it may select.
    pub fn scope(&self, cluster: Option<ClusterId>) -> Scope {
        let resource = (!self.spans_identities).then(|| self.endpoint.kind.stored_as.clone());
        Scope { cluster, resource }
    }

    /// The resource that it reads in a cluster, where a name has only one holder.
    pub fn resource_in(&self, view: &Cluster) -> Resource {
        let stored = self.spans_identities.then(|| view.resources("")).into_iter().flatten();
        let found = stored.map(|(resource, _)| resource).find(|it| self.spans(it));
        found.unwrap_or_else(|| self.endpoint.kind.stored_as.clone())
    }

    fn spans(&self, resource: &Resource) -> bool {
        resource.qualified() == self.endpoint.kind.resource.as_str()
    }

    pub fn has_selectors(&self) -> bool {
        !(self.labels.is_empty() && self.on_key.is_empty() && self.on_content.is_empty())
    }

    pub fn reads_content(&self) -> bool {
        !self.on_content.is_empty()
    }

    /// What is left of this filter before objects are converted.
    pub fn without_content(&self) -> Self {
        Self { on_content: Vec::new(), ..self.clone() }
    }

    /// The part of [`Filter::matches`] that parses nothing.
    pub fn may_match(&self, object: &Object) -> bool {
        let key = object.key();
        let of_key = |term: &FieldTerm| if term.field == NAME { &key.name } else { &key.namespace };
        (!self.spans_identities || self.spans(&key.resource))
            && (self.namespace.is_empty() || self.namespace == key.namespace)
            && self.on_key.iter().all(|term| term.matches(of_key(term)))
            && self.labels.matches(|label| object.meta().label(label))
    }

    pub fn matches(&self, object: &Object) -> bool {
        let holds = |(index, term): &(usize, FieldTerm)| {
            self.endpoint.field_matches(object, *index, |it| term.matches(it))
        };
        self.may_match(object) && self.on_content.iter().all(holds)
    }
}
