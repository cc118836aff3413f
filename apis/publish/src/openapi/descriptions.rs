//! The descriptions of built-in types and their fields, which k8s-openapi carries.

use std::collections::HashMap;
use std::sync::LazyLock;

use insula_apis::json::Json;
use k8s_openapi::api::{
    admissionregistration, apps, authentication, authorization, autoscaling, batch, certificates,
    coordination, core, discovery, events, networking, node, policy, rbac, scheduling, storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use k8s_openapi::apimachinery::pkg::apis::meta;
use k8s_openapi::schemars::SchemaGenerator;
use serde_json::Value;

/// By type, then by field. A type's own description is under the empty name.
type Descriptions = HashMap<String, HashMap<String, Box<str>>>;

static DESCRIPTIONS: LazyLock<Descriptions> = LazyLock::new(collect);

/// The description of a type's field, or of the type itself if `field` is empty.
pub(super) fn of(name: &str, field: &str) -> Option<&'static str> {
    match DESCRIPTIONS.get(name) {
        Some(fields) => fields.get(field).map(|text| &**text),
        None if name.ends_with("List") => of_list(field),
        None => None,
    }
}

/// k8s-openapi has no type for each list, so lists borrow from another type with the same fields.
pub(super) fn of_list(field: &str) -> Option<&'static str> {
    match field {
        "" => Some("A list of objects of one kind."),
        "items" => Some("The objects in this list."),
        _ => of("io.k8s.apimachinery.pkg.apis.meta.v1.Status", field),
    }
}

/// The description of `apiVersion`, `kind` or `metadata`, which are alike in every kind.
pub(super) fn of_object(field: &str) -> Option<&'static str> {
    of("io.k8s.api.core.v1.Pod", field)
}

fn collect() -> Descriptions {
    let mut generator = SchemaGenerator::default();
    macro_rules! visit {
        ($($group:ident::$version:ident: $($kind:ident)*;)*) => {
            $($(generator.subschema_for::<$group::$version::$kind>();)*)*
        };
    }
    visit! {
        admissionregistration::v1: MutatingWebhookConfiguration ValidatingAdmissionPolicy
            ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration;
        apiextensions::v1: CustomResourceDefinition;
        apps::v1: ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet;
        authentication::v1: SelfSubjectReview TokenRequest TokenReview;
        authorization::v1: LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview
            SubjectAccessReview;
        autoscaling::v1: HorizontalPodAutoscaler Scale;
        autoscaling::v2: HorizontalPodAutoscaler;
        batch::v1: CronJob Job;
        certificates::v1: CertificateSigningRequest;
        coordination::v1: Lease;
        core::v1: Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node
            PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController
            ResourceQuota Secret Service ServiceAccount;
        discovery::v1: EndpointSlice;
        events::v1: Event;
        meta::v1: APIResourceList DeleteOptions Patch Status;
        networking::v1: IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR;
        node::v1: RuntimeClass;
        policy::v1: Eviction PodDisruptionBudget;
        rbac::v1: ClusterRole ClusterRoleBinding Role RoleBinding;
        scheduling::v1: PriorityClass;
        storage::v1: CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment;
    }
    k8s_openapi::k8s_if_ge_1_34! { visit! { storage::v1: VolumeAttributesClass; } }
    let definitions = generator.definitions().iter();
    definitions.map(|(name, schema)| (name.clone(), descriptions_in(schema))).collect()
}

fn descriptions_in(schema: &Value) -> HashMap<String, Box<str>> {
    (schema["properties"].entries().chain([("", schema)]))
        .filter_map(|(name, schema)| Some((name.into(), schema["description"].as_str()?.into())))
        .collect()
}
