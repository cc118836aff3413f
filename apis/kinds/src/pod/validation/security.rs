//! Security contexts and host namespaces.

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors};
use serde_json::Value;

use super::{forbid, present, windows};
use crate::common::Checks;
use crate::pod::each_container;

const PROFILE_TYPES: &[&str] = &["Localhost", "RuntimeDefault", "Unconfined"];
const IPC_SYSCTLS: [&str; 10] = [
    "kernel.sem",
    "kernel.shm",
    "kernel.shm_rmid_forced",
    "kernel.shmall",
    "kernel.shmmax",
    "kernel.shmmni",
    "kernel.msg",
    "kernel.msgmax",
    "kernel.msgmnb",
    "kernel.msgmni",
];

pub fn of_pod(spec: Cursor, errors: &mut FieldErrors) {
    if spec.value["hostUsers"] == false {
        let detail = "when `hostUsers` is false";
        for (field, blamed) in
            [("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")]
        {
            if spec.at(field).flag() {
                errors.forbidden(spec.at(blamed), detail);
            }
        }
        each_container(spec, |container| forbid(container, &["volumeDevices"], detail, errors));
    }
    let context = spec.at("securityContext");
    if spec.at("shareProcessNamespace").flag() && spec.at("hostPID").flag() {
        let detail = "ShareProcessNamespace and HostPID cannot both be enabled";
        errors.invalid_as(context.at("shareProcessNamespace"), true, detail);
    }
    if context.count() == 0 {
        return;
    }
    any_context(context, errors);
    sysctls(context.at("sysctls"), spec.value, errors);
    errors.one_of_if_set(context.at("fsGroupChangePolicy"), &["Always", "OnRootMismatch"]);
    errors.one_of_if_set(context.at("supplementalGroupsPolicy"), &["Merge", "Strict"]);
    errors.one_of_if_set(context.at("seLinuxChangePolicy"), &["MountOption", "Recursive"]);
}

pub fn of_container(context: Cursor, spec: &Value, errors: &mut FieldErrors) {
    any_context(context, errors);
    let proc_mount = context.at("procMount");
    errors.one_of_if_set(proc_mount, &["Default", "Unmasked"]);
    if proc_mount.text() == "Unmasked" && spec["hostUsers"] != false {
        errors.invalid(proc_mount, "`hostUsers` must be false to use `Unmasked`");
    }
    if context.value["allowPrivilegeEscalation"] == false {
        let rule = "cannot set `allowPrivilegeEscalation` to false and";
        if context.at("privileged").flag() {
            errors.invalid(context, format_args!("{rule} `privileged` to true"));
        }
        if context.value.at("capabilities.add").texts().any(|added| added == "CAP_SYS_ADMIN") {
            errors.invalid(context, format_args!("{rule} `capabilities.Add` CAP_SYS_ADMIN"));
        }
    }
}

/// Checks these user or group IDs of `holder`, and its `supplementalGroups`.
pub fn ids(holder: Cursor, fields: &[&str], errors: &mut FieldErrors) {
    let groups = holder.at("supplementalGroups");
    for id in present(&holder, fields).chain(groups.items()) {
        errors.in_range(id, 0..=i32::MAX.into());
    }
}

fn any_context(context: Cursor, errors: &mut FieldErrors) {
    ids(context, &["fsGroup", "runAsUser", "runAsGroup"], errors);
    if let Some(profile) = context.at("seccompProfile").set() {
        seccomp_profile(profile, errors);
    }
    if let Some(profile) = context.at("appArmorProfile").set() {
        apparmor_profile(profile, errors);
    }
    windows::validate_options(context.at("windowsOptions"), errors);
}

fn profile_type(profile: Cursor, field: &str, errors: &mut FieldErrors) {
    match profile.at("type") {
        kind if kind.text().is_empty() => {
            errors.required(kind, format_args!("type is required when {field} is set"));
        }
        kind => errors.one_of(kind, PROFILE_TYPES),
    }
}

fn seccomp_profile(profile: Cursor, errors: &mut FieldErrors) {
    profile_type(profile, "seccompProfile", errors);
    let name = profile.at("localhostProfile");
    match (profile.at("type").text() == "Localhost", name.is_set()) {
        (true, true) => errors.descending_path(name),
        (true, false) => errors.required(name, "must be set when seccomp type is Localhost"),
        (false, true) => errors.invalid(name, "can only be set when seccomp type is Localhost"),
        (false, false) => {}
    }
}

pub fn apparmor_profile(profile: Cursor, errors: &mut FieldErrors) {
    profile_type(profile, "appArmorProfile", errors);
    let name = profile.at("localhostProfile");
    match profile.at("type").text() {
        "Localhost" if name.text().is_empty() => {
            errors.required(name, "must be set when AppArmor type is Localhost");
        }
        "Localhost" => {
            if name.text().trim() != name.text() {
                errors.invalid(name, "must not be padded with whitespace");
            }
            errors.at_most_bytes(name, 4095);
        }
        "RuntimeDefault" | "Unconfined" if name.is_set() => {
            errors.invalid(name, "can only be set when AppArmor type is Localhost");
        }
        _ => {}
    }
}

fn sysctls(sysctls: Cursor, spec: &Value, errors: &mut FieldErrors) {
    let mut seen = HashSet::default();
    for sysctl in sysctls.items() {
        let name = sysctl.at("name");
        if !errors.has_text(name) {
            continue;
        } else if !is_sysctl(name.text()) {
            let segment = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?";
            let rule = "must have at most 253 characters and match regex";
            errors.invalid(name, format_args!(r"{rule} ^({segment}[\./])*{segment}$"));
        } else if !seen.insert(name.text()) {
            errors.duplicate(name);
        }
        if let Some(shared) = namespace_switch(name.text()).filter(|switch| spec[switch].flag()) {
            errors.invalid(name, format_args!("may not be specified when '{shared}' is true"));
        }
    }
}

fn is_sysctl(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_segment = |segment: &str| {
        let inside = segment.chars().all(|c| is_plain(c) || c == '-' || c == '_');
        inside && segment.starts_with(is_plain) && segment.ends_with(is_plain)
    };
    name.len() <= 253 && name.split(['.', '/']).all(is_segment)
}

/// The field that would make this sysctl act on the host.
fn namespace_switch(sysctl: &str) -> Option<&'static str> {
    let dotted = sysctl.replace('/', ".");
    if dotted.starts_with("net.") {
        return Some("hostNetwork");
    }
    (dotted.starts_with("fs.mqueue.") || IPC_SYSCTLS.contains(&dotted.as_str()))
        .then_some("hostIPC")
}
