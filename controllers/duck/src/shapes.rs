//! Shapes that many kinds share. Every field is optional, so an object fails to fit only if one has
//! another type.

mod addressable;
mod conditions;
mod pod_template;

pub use addressable::{Address, AddressStatus, Addressable};
pub use conditions::{Condition, ConditionStatus, Conditions};
pub use pod_template::{
    Container, EnvVar, PodMetadata, PodSpec, PodTemplate, TemplateSpec, WithPodTemplate,
};
