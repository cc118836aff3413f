//! Main, init and ephemeral containers.

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem, name};
use serde_json::Value;

use super::{environment, forbid, present, probes, require, requirements, security};
use crate::common::{Checks, names};
use crate::pod::{is_sidecar, name_of};

const PROBES_AND_HOOKS: [&str; 4] =
    ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"];

/// What containers can refer to.
pub struct Scope<'v> {
    pub spec: &'v Value,
    /// The valid volumes, by name.
    pub volumes: HashMap<&'v str, &'v Value>,
    pub claims: requirements::Claims<'v>,
}

pub fn validate(spec: Cursor, scope: &Scope, errors: &mut FieldErrors) {
    let grace = spec.at("terminationGracePeriodSeconds").int();
    let (main, init) = (spec.at("containers"), spec.at("initContainers"));
    require(spec, &["containers"], errors);
    let (mut names, mut taken) = (HashSet::default(), HashSet::default());
    for container in main.items() {
        any_container(container, scope, errors);
        if !names.insert(name_of(container.value)) {
            errors.duplicate(container.at("name"));
        }
        probes::validate(container, grace, errors);
        host_ports(container, &mut taken, errors);
    }
    for container in init.items() {
        any_container(container, scope, errors);
        let name = container.at("name");
        if names.contains(name.text()) {
            errors.duplicate(name);
        } else if !name.text().is_empty() {
            names.insert(name.text());
        }
        // Init containers run one at a time, so each is judged as a list of one.
        host_ports(init.index(0).holding(container.value), &mut HashSet::default(), errors);
        if is_sidecar(container.value) {
            probes::validate(container, grace, errors);
        } else {
            let detail = "may not be set for init containers without restartPolicy=Always";
            forbid(container, &PROBES_AND_HOOKS, detail, errors);
        }
    }
    let mut ephemeral_names = HashSet::default();
    for container in spec.at("ephemeralContainers").items() {
        any_container(container, scope, errors);
        let (name, target) = (container.at("name"), container.at("targetContainerName"));
        if names.contains(name.text()) || !ephemeral_names.insert(name.text()) {
            errors.duplicate(name);
        }
        if target.is_set() && !names.contains(target.text()) {
            errors.not_found(target);
        }
        ephemeral(container, errors);
    }
}

fn ephemeral(container: Cursor, errors: &mut FieldErrors) {
    let detail = "cannot be set for an Ephemeral Container";
    trimmed_image(container, errors);
    forbid(container, &PROBES_AND_HOOKS, detail, errors);
    let lists = present(&container, &["ports", "resources", "resizePolicy"]);
    lists.filter(|list| list.count() > 0).for_each(|list| errors.forbidden(list, detail));
    for mount in container.at("volumeMounts").items() {
        forbid(mount, &["subPath", "subPathExpr"], detail, errors);
    }
}

pub fn trimmed_image(container: Cursor, errors: &mut FieldErrors) {
    let image = container.at("image");
    if image.text().trim() != image.text() {
        errors.invalid(image, "must not have leading or trailing whitespace");
    }
}

fn any_container(container: Cursor, scope: &Scope, errors: &mut FieldErrors) {
    errors.required_name(container.at("name"), name::label);
    errors.has_text(container.at("image"));
    errors.one_of(container.at("terminationMessagePolicy"), &["File", "FallbackToLogsOnError"]);
    ports(container.at("ports"), errors);
    environment::validate(container, errors);
    mounts(container, scope, errors);
    devices(container, scope, errors);
    errors.one_of(container.at("imagePullPolicy"), &["Always", "IfNotPresent", "Never"]);
    requirements::of_container(container.at("resources"), &scope.claims, errors);
    resize_policies(container.at("resizePolicy"), scope, errors);
    if let Some(context) = container.at("securityContext").set() {
        security::of_container(context, scope.spec, errors);
    }
}

fn ports(ports: Cursor, errors: &mut FieldErrors) {
    let mut seen = HashSet::default();
    for port in ports.items() {
        if let Some(name) = port.at("name").set() {
            let complaints = names::port_name(name.text());
            if complaints.is_empty() && !seen.insert(name.text()) {
                errors.duplicate(name);
            }
            errors.invalid_each(name, complaints);
        }
        match port.at("containerPort") {
            number if number.int() == 0 => errors.required(number, ""),
            number => errors.port(number),
        }
        present(&port, &["hostPort"]).for_each(|number| errors.port(number));
        errors.protocol(port.at("protocol"));
    }
}

fn host_ports<'v>(
    container: Cursor<'v, '_>,
    taken: &mut HashSet<(&'v str, &'v str, i64)>,
    errors: &mut FieldErrors,
) {
    for port in container.at("ports").items() {
        let Some(number) = port.at("hostPort").set() else { continue };
        let (protocol, address) = (port.at("protocol").text(), port.at("hostIP").text());
        if !taken.insert((protocol, address, number.int())) {
            let shown = format!("{protocol}/{address}/{}", number.int());
            errors.add_with(Problem::Duplicate, number, shown, "");
        }
    }
}

/// The names of a container's mounts or devices, and their paths.
fn attached<'v>(list: &'v Value, path: &str) -> (HashMap<&'v str, &'v str>, HashSet<&'v str>) {
    let by_name: HashMap<_, _> =
        list.items().iter().map(|it| (name_of(it), it[path].text())).collect();
    let paths = by_name.values().copied().collect();
    (by_name, paths)
}

/// What mounts and devices have in common: a volume, and a path that the other list leaves free.
fn attachments(
    container: Cursor,
    [(list, path_field), (other, other_path_field)]: [(&str, &str); 2],
    scope: &Scope,
    errors: &mut FieldErrors,
) {
    let Some(list) = container.at(list).set() else { return };
    let (other_names, other_paths) = attached(&container.value[other], other_path_field);
    let mut paths = HashSet::default();
    for item in list.items() {
        let (name, path) = (item.at("name"), item.at(path_field));
        errors.has_text(name);
        if !scope.volumes.contains_key(name.text()) {
            errors.not_found(name);
        }
        errors.has_text(path);
        if !paths.insert(path.text()) {
            errors.invalid(path, "must be unique");
        }
        if other_names.contains_key(name.text()) {
            errors.invalid(name, format_args!("must not already exist in {other}"));
        }
        if other_paths.contains(path.text()) {
            errors.invalid(path, format_args!("must not already exist as a path in {other}"));
        }
    }
}

const MOUNTS: (&str, &str) = ("volumeMounts", "mountPath");
const DEVICES: (&str, &str) = ("volumeDevices", "devicePath");

fn mounts(container: Cursor, scope: &Scope, errors: &mut FieldErrors) {
    attachments(container, [MOUNTS, DEVICES], scope, errors);
    let mounts = container.at("volumeMounts");
    for mount in mounts.items() {
        let blamed = |field| mounts.at(field).holding(&mount.value[field]);
        errors.descending_path(blamed("subPath"));
        errors.descending_path(blamed("subPathExpr"));
        if mount.at("subPath").is_set() && mount.at("subPathExpr").is_set() {
            errors
                .invalid(mount.at("subPathExpr"), "subPathExpr and subPath are mutually exclusive");
        }
        let (propagation, recursive) = (blamed("mountPropagation"), blamed("recursiveReadOnly"));
        errors.one_of_if_set(propagation, &["Bidirectional", "HostToContainer", "None"]);
        if propagation.text() == "Bidirectional"
            && !container.at("securityContext.privileged").flag()
        {
            let detail =
                "Bidirectional mount propagation is available only to privileged containers";
            errors.forbidden(propagation, detail);
        }
        errors.one_of_if_set(recursive, &["Disabled", "Enabled", "IfPossible"]);
        if matches!(recursive.text(), "Enabled" | "IfPossible") {
            if !mount.at("readOnly").flag() {
                errors.forbidden(recursive, "may only be specified when readOnly is true");
            }
            if propagation.is_set() && propagation.text() != "None" {
                let detail = "may only be specified when mountPropagation is None or not specified";
                errors.forbidden(recursive, detail);
            }
        }
    }
}

fn devices(container: Cursor, scope: &Scope, errors: &mut FieldErrors) {
    attachments(container, [DEVICES, MOUNTS], scope, errors);
    let mut seen = HashSet::default();
    for device in container.at("volumeDevices").items() {
        let (name, path) = (device.at("name"), device.at("devicePath"));
        if !name.text().is_empty() && !seen.insert(name.text()) {
            errors.invalid(name, "must be unique");
        }
        let is_claim =
            |it: &Value| it.get("persistentVolumeClaim").or(it.get("ephemeral")).is_some();
        if scope.volumes.get(name.text()).is_some_and(|volume| !is_claim(volume)) {
            let detail = "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode";
            errors.invalid(name, detail);
        }
        if path.text().split('/').any(|element| element == "..") {
            errors.invalid(path, "can not contain backsteps ('..')");
        }
    }
}

fn resize_policies(policies: Cursor, scope: &Scope, errors: &mut FieldErrors) {
    let mut seen = HashSet::default();
    for policy in policies.items() {
        let (resource, restart) = (&policy.value["resourceName"], &policy.value["restartPolicy"]);
        if !seen.insert(resource.text()) {
            errors.duplicate(policy.holding(resource));
        }
        errors.required_one_of(policies.holding(resource), &["cpu", "memory"]);
        errors.required_one_of(policies.holding(restart), &["NotRequired", "RestartContainer"]);
        if scope.spec["restartPolicy"] == "Never" && restart != "NotRequired" {
            let detail = "must be 'NotRequired' when `restartPolicy` is 'Never'";
            errors.invalid(policies.holding(restart), detail);
        }
    }
}
