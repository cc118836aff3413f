//! What a provider asks to reach in its consumers, beyond its own kinds.

use insula_apis::Resource;
use insula_apis::json::Json;
use insula_apis::selector::LabelSelector;
use serde_json::Value;
use smol_str::SmolStr;

/// A permission claim, as an export makes it or as a binding accepts it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// As it is stored: with the claim's `identityHash`, if it has one.
    pub resource: Resource,
    pub verbs: Box<[SmolStr]>,
    /// `None` selects nothing.
    labels: Option<LabelSelector>,
    /// The namespaces and names of a `resourceSelector`, where an empty one stands for any.
    places: Box<[(SmolStr, SmolStr)]>,
}

/// What tells the claims of one list apart.
pub(crate) fn claimed_by(claim: &Value) -> Resource {
    let plain = Resource::new(claim["group"].text(), claim["resource"].text());
    match claim["identityHash"].text() {
        "" => plain,
        identity => plain.with_identity(identity),
    }
}

impl Claim {
    /// Takes an entry in its stored form, and in that of `v1alpha1`.
    pub(crate) fn read(claim: &Value, older: &Value) -> Self {
        let place = |it: &Value| (it["namespace"].text().into(), it["name"].text().into());
        Self {
            resource: claimed_by(claim),
            verbs: claim["verbs"].texts().map(SmolStr::from).collect(),
            labels: match &claim["selector"] {
                Value::Null => Some(LabelSelector::default()),
                selector => LabelSelector::from_object(selector).ok(),
            },
            places: older["resourceSelector"].items().iter().map(place).collect(),
        }
    }

    pub fn allows(&self, verb: &str) -> bool {
        self.verbs.iter().any(|it| it == verb || it == "*")
    }

    /// Whether it takes in the object with this place and these labels.
    pub fn covers<'a>(
        &self,
        namespace: &str,
        name: &str,
        label: impl Fn(&str) -> Option<&'a str>,
    ) -> bool {
        let fits = |wanted: &SmolStr, actual: &str| wanted.is_empty() || wanted == actual;
        let is_here = |place: &(_, _)| fits(&place.0, namespace) && fits(&place.1, name);
        (self.places.is_empty() || self.places.iter().any(is_here))
            && self.labels.as_ref().is_some_and(|selector| selector.matches(label))
    }
}
