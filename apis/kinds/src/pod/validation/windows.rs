//! `spec.os`, and the options that only Windows has.

use insula_apis::name::{self, Complaints};
use insula_apis::{Cursor, FieldErrors};

use super::{forbid, present};
use crate::common::{Checks, names};
use crate::pod::each_container;

const HOST_PROCESS: &str = "securityContext.windowsOptions.hostProcess";
const LINUX_ONLY_IN_SPEC: &[&str] = &["hostIPC", "hostPID", "hostUsers", "shareProcessNamespace"];
const LINUX_ONLY_IN_CONTEXT: &[&str] = &[
    "allowPrivilegeEscalation",
    "appArmorProfile",
    "capabilities",
    "fsGroup",
    "fsGroupChangePolicy",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsUser",
    "seLinuxChangePolicy",
    "seLinuxOptions",
    "seccompProfile",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "sysctls",
];

pub fn validate_pod(spec: Cursor, errors: &mut FieldErrors) {
    host_processes(spec, errors);
    let Some(os) = spec.at("os").set() else { return };
    let (fields, detail) = match os.at("name").text() {
        "" => return errors.required(os.at("name"), ""),
        "linux" => (&["windowsOptions"][..], "windows options cannot be set for a linux pod"),
        "windows" => {
            let detail = "cannot be set for a windows pod";
            forbid(spec, LINUX_ONLY_IN_SPEC, detail, errors);
            (LINUX_ONLY_IN_CONTEXT, detail)
        }
        _ => return errors.one_of(os.holding(&os.value["name"]), &["linux", "windows"]),
    };
    forbid(spec.at("securityContext"), fields, detail, errors);
    each_container(spec, |container| {
        forbid(container.at("securityContext"), fields, detail, errors)
    });
}

fn host_processes(spec: Cursor, errors: &mut FieldErrors) {
    let of_pod = spec.at(HOST_PROCESS);
    let (mut any, mut all) = (false, true);
    each_container(spec, |container| {
        let own = container.at(HOST_PROCESS);
        if own.is_set() && of_pod.is_set() && own.value != of_pod.value {
            let rule = "pod hostProcess value must be identical if both are specified";
            errors.invalid(own, format_args!("{rule}, was {}", of_pod.value));
        }
        let is_host_process = own.value.as_bool().unwrap_or(of_pod.flag());
        (any, all) = (any || is_host_process, all && is_host_process);
    });
    if any && !all {
        let detail = "If pod contains any hostProcess containers then all containers must be \
            HostProcess containers";
        errors.invalid_as(spec, "", detail);
    }
    if any && !spec.at("hostNetwork").flag() {
        let detail = "hostNetwork must be true if pod contains any hostProcess containers";
        errors.invalid_as(spec.at("hostNetwork"), false, detail);
    }
}

pub fn validate_options(options: Cursor, errors: &mut FieldErrors) {
    for field in present(&options, &["gmsaCredentialSpecName"]) {
        errors.named(field, name::subdomain);
    }
    if let Some(credentials) = options.at("gmsaCredentialSpec").set() {
        errors.named(credentials, |text| {
            names::complaints([
                (text.is_empty(), "gmsaCredentialSpec cannot be an empty string"),
                (text.len() > 64 * 1024, "gmsaCredentialSpec size must be under 64 KiB"),
            ])
        });
    }
    if let Some(user) = options.at("runAsUserName").set() {
        for fault in user_name(user.text()) {
            errors.invalid(user, format_args!("runAsUserName{fault}"));
        }
    }
}

/// The ends of sentences that begin with the field's name.
fn user_name(text: &str) -> Complaints {
    let whole = [
        (text.is_empty(), " cannot be an empty string"),
        (text.contains(|c: char| c.is_ascii_control()), " cannot contain control characters"),
        (text.matches('\\').count() > 1, " cannot contain more than one backslash"),
    ];
    if let Some((_, fault)) = whole.into_iter().find(|(found, _)| *found) {
        return vec![fault.into()];
    }
    let (domain, user) = text.split_once('\\').map_or((None, text), |(a, b)| (Some(a), b));
    let is_domain = |domain: &str| {
        let is_netbios = (1..=15).contains(&domain.chars().count())
            && !domain.starts_with('.')
            && !domain.contains(|c| r#"/:*?"<>|"#.contains(c));
        is_netbios || domain.split('.').all(|label| label.len() <= 63 && is_host_label(label))
    };
    names::complaints([
        (domain.is_some_and(|it| it.len() >= 256), "'s Domain length must be under 256 characters"),
        (!domain.is_none_or(is_domain), "'s Domain doesn't match the NetBios nor the DNS format"),
        (user.is_empty(), "'s User cannot be empty"),
        (user.len() > 104, "'s User length must not be longer than 104 characters"),
        (
            !user.is_empty() && user.trim_matches(['.', ' ']).is_empty(),
            "'s User cannot contain only periods or spaces",
        ),
        (
            user.contains(|c| r#""/:;|=,+*?<>@[]"#.contains(c)),
            r#"'s User cannot contain the following characters: "/\:;|=,+*?<>@[]"#,
        ),
    ])
}

/// A DNS label of any length and in either case.
pub fn is_host_label(label: &str) -> bool {
    names::is_made_of(label, "-") && !label.starts_with('-') && !label.ends_with('-')
}
