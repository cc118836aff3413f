use serde::{Deserialize, Serialize};

/// Something that reports in `status.conditions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Conditions {
    /// Where it reports.
    pub status: ConditionStatus,
}

/// The `status` of [`Conditions`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConditionStatus {
    /// The generation that the conditions are about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// At most one of each type.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// One aspect of an object's state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// Which aspect, such as `Ready`.
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Why, in one word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When `status` last changed, as RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<String>,
}

impl Condition {
    /// One that is `True` or `False`, with nothing else to say.
    pub fn new(r#type: &str, holds: bool) -> Self {
        let status = if holds { "True" } else { "False" };
        Self { r#type: r#type.into(), status: status.into(), ..Self::default() }
    }
}

impl Conditions {
    /// The condition of this type.
    pub fn get(&self, r#type: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    /// Whether `Ready` is `True`.
    pub fn is_ready(&self) -> bool {
        self.get("Ready").is_some_and(|ready| ready.status == "True")
    }

    /// Adds or replaces a condition. Its time changes only with its status.
    pub fn set(&mut self, mut new: Condition) {
        let conditions = &mut self.status.conditions;
        let Some(old) = conditions.iter_mut().find(|old| old.r#type == new.r#type) else {
            return conditions.push(new);
        };
        if old.status == new.status {
            new.last_transition_time = old.last_transition_time.take();
        }
        *old = new;
    }
}
