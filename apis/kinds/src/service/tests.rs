use std::collections::HashSet;

use insula_apis::ApiError;

use super::{allocate, claims};
use crate::common::prelude::*;
use crate::tests::{Cluster, edited, kind_of, sample};

fn allocated(mut service: Value, taken: impl Fn(&str) -> bool) -> Result<Value, ApiError> {
    kind_of(&service).rules.default(&mut service);
    allocate(&mut service, None, taken).map(|()| service)
}

#[test]
fn services_fill_the_port_range_without_sharing_and_are_then_refused() {
    let (service, mut held) = (edited(&sample("svc"), r#"/spec/type="NodePort""#), HashSet::new());
    for _ in 30_000..=32_767 {
        let claimed = claims(&allocated(service.clone(), |claim| held.contains(claim)).unwrap());
        // The sample's two ports differ only in protocol, so they share a node port.
        assert_eq!(claimed.len(), 2);
        assert!(claimed.into_iter().all(|claim| held.insert(claim)));
    }
    let refusal = allocated(service, |claim| held.contains(claim)).unwrap_err();
    assert!(refusal.message.ends_with("failed to allocate a nodePort: range is full"));
}

#[test]
fn the_last_free_address_is_found() {
    for last in ["ip/10.0.0.1", "ip/10.0.255.254"] {
        assert_eq!(claims(&allocated(sample("svc"), |claim| claim != last).unwrap()), [last]);
    }
    assert_eq!(allocated(sample("svc"), |_| true).unwrap_err().code(), 500);
}

#[test]
fn what_another_service_holds_cannot_be_asked_for() {
    for (held, field) in
        [("ip/10.0.0.9", "spec.clusterIPs"), ("port/30009", "spec.ports[0].nodePort")]
    {
        let status = allocated(sample("svc-fixed"), |claim| claim == held).unwrap_err().to_status();
        let cause = &status["details"]["causes"][0];
        assert_eq!(cause["field"], field);
        assert!(cause["message"].text().ends_with("is already allocated"));
    }
}

#[test]
fn an_update_keeps_claims_until_the_type_no_longer_needs_them() {
    let cluster = Cluster::default();
    let old = cluster.create(sample("svc-lb"));
    let held = claims(&old);
    let after = |service| claims(&cluster.write(service, Some(&old), "").unwrap().0);
    let retyped = |to| edited(&old, &format!("/spec/loadBalancerSourceRanges & /spec/type={to:?}"));
    assert_eq!(held.len(), 3);
    assert_eq!(after(sample("svc-lb")), held);
    assert_eq!(after(retyped("NodePort")).len(), 2);
    assert_eq!(after(retyped("ClusterIP")), held[..1]);
    assert!(after(edited(&retyped("ExternalName"), r#"/spec/externalName="a""#)).is_empty());
}
