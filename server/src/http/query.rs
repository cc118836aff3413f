//! A request's options, checked as upstream checks them.

use std::borrow::Cow;
use std::time::Duration;

use insula_apis::deletion::{DeleteOptions, check_dry_run};
use insula_apis::json::Json;
use insula_apis::time::SignedDuration;
use insula_apis::{ApiError, Cursor, FieldErrors, meta};
use insula_storage::Revision;
use serde_json::{Value, json};

use crate::verbs::{Edit, FieldValidation, Page, Start, Version};

const MATCH: &str = "resourceVersionMatch";
const NOT_OLDER_THAN: &str = "NotOlderThan";

pub struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

/// The options of a create, an update or a patch.
pub struct WriteQuery<'a> {
    pub manager: &'a str,
    pub dry_run: bool,
    pub validation: FieldValidation,
}

/// Options without the ones that were left empty.
pub fn as_stated(options: Value) -> Value {
    let Value::Object(fields) = options else { return options };
    let is_empty = |it: &Value| {
        it.is_null() || it == "" || (it.is_array() || it.is_object()) && it.count() == 0
    };
    fields
        .into_iter()
        .map(|(name, it)| (name, as_stated(it)))
        .filter(|(_, it)| !is_empty(it))
        .collect()
}

fn conclude(options: &str, errors: &FieldErrors) -> Result<(), ApiError> {
    if errors.is_empty() {
        Ok(())
    } else {
        Err(ApiError::invalid("meta.k8s.io", options, "", errors))
    }
}

impl<'a> Query<'a> {
    pub fn parse(query: &'a str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).collect())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &'static str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn stated_flag(&self, name: &str) -> Option<bool> {
        self.all(name).next().map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.stated_flag(name) == Some(true)
    }

    fn number(&self, name: &str) -> Result<Option<i64>, ApiError> {
        let parse = |text: &str| {
            text.parse().map_err(|_| {
                ApiError::bad_request(format_args!("{name} must be a number, not {text:?}"))
            })
        };
        self.all(name).next().map(parse).transpose()
    }

    fn check_one_of(&self, name: &'static str, supported: &[&str], errors: &mut FieldErrors) {
        if !supported.contains(&self.text(name)) {
            errors.one_of(Cursor::named(name, &self.text(name).into()), supported);
        }
    }

    /// `edit` is absent in a create.
    pub fn write_options<'q>(
        &'q self,
        edit: Option<Edit>,
        user_agent: &'q str,
    ) -> Result<WriteQuery<'q>, ApiError> {
        let (mut errors, manager) = (FieldErrors::default(), self.text("fieldManager"));
        if manager.is_empty() && matches!(edit, Some(Edit::Apply { .. })) {
            errors.required("fieldManager", "is required for apply patch");
        }
        if matches!(edit, Some(Edit::Patch(_))) && self.stated_flag("force").is_some() {
            errors.forbidden("force", "may not be specified for non-apply patch");
        }
        meta::validate_field_manager(Cursor::named("fieldManager", &manager.into()), &mut errors);
        let dry_run: Vec<_> = self.all("dryRun").collect();
        check_dry_run(&dry_run, &mut errors);
        self.check_one_of("fieldValidation", &["", "Ignore", "Strict", "Warn"], &mut errors);
        let options = match edit {
            None => "CreateOptions",
            Some(Edit::Replace) => "UpdateOptions",
            Some(_) => "PatchOptions",
        };
        conclude(options, &errors)?;

        let program = user_agent.split('/').next().unwrap_or_default();
        Ok(WriteQuery {
            manager: if manager.is_empty() {
                &program[..program.floor_char_boundary(meta::MOST_MANAGER_BYTES)]
            } else {
                manager
            },
            dry_run: !dry_run.is_empty(),
            validation: match self.text("fieldValidation") {
                "Ignore" => FieldValidation::Ignore,
                "Strict" => FieldValidation::Strict,
                _ => FieldValidation::Warn,
            },
        })
    }

    /// The options of a create or an update, as admission is told them.
    pub fn stated_write_options(&self) -> Value {
        as_stated(serde_json::json!({
            "dryRun": self.all("dryRun").collect::<Vec<_>>(),
            "fieldManager": self.text("fieldManager"),
            "fieldValidation": self.text("fieldValidation"),
        }))
    }

    /// Options in a body replace those in the query, except that a dry run stays one.
    pub fn delete_options(&self, body: Option<Value>) -> Result<DeleteOptions, ApiError> {
        let stated = |name| self.all(name).next();
        let mut options = DeleteOptions::read(match body {
            Some(body) => body,
            None => json!({
                "gracePeriodSeconds": self.number("gracePeriodSeconds")?,
                "orphanDependents": self.stated_flag("orphanDependents"),
                "propagationPolicy": stated("propagationPolicy"),
                "preconditions": {"uid": stated("uid"), "resourceVersion": stated("resourceVersion")},
            }),
        })?;
        options.dry_run.extend(self.all("dryRun").map(String::from));
        Ok(options)
    }

    /// `None` for both an absent version and `0`.
    pub fn revision(&self) -> Result<Option<Revision>, ApiError> {
        match self.text("resourceVersion") {
            "" | "0" => Ok(None),
            text => text.parse().map(|it| Some(Revision(it))).map_err(|_| {
                ApiError::bad_request(format_args!(
                    "invalid resource version: {text:?} is not a number"
                ))
            }),
        }
    }

    fn check_match(&self, supported: &[&str], errors: &mut FieldErrors) {
        if !self.text(MATCH).is_empty() {
            self.check_one_of(MATCH, supported, errors);
            if !self.text("continue").is_empty() {
                errors.forbidden(
                    MATCH,
                    "resourceVersionMatch is forbidden when continue is provided",
                );
            }
        }
    }

    pub fn list_options(&self) -> Result<(Version, Page<'_>), ApiError> {
        let (mut errors, how, version) =
            (FieldErrors::default(), self.text(MATCH), self.text("resourceVersion"));
        if !how.is_empty() && version.is_empty() {
            errors.forbidden(
                MATCH,
                "resourceVersionMatch is forbidden unless resourceVersion is provided",
            );
        }
        self.check_match(&["Exact", NOT_OLDER_THAN, ""], &mut errors);
        if how == "Exact" && version == "0" {
            errors.forbidden(
                MATCH,
                "resourceVersionMatch \"exact\" is forbidden for resourceVersion \"0\"",
            );
        }
        if self.stated_flag("sendInitialEvents").is_some() {
            errors.forbidden("sendInitialEvents", "sendInitialEvents is forbidden for list");
        }
        conclude("ListOptions", &errors)?;

        let continue_token = self.text("continue");
        // Upstream answers version 0 from its cache, whole.
        let is_paged = version != "0" || !continue_token.is_empty();
        let limit =
            self.number("limit")?.filter(|limit| *limit > 0 && is_paged).map(|limit| limit as u64);
        let version = match self.revision()? {
            None => Version::Latest,
            Some(_) if !continue_token.is_empty() => {
                return Err(ApiError::bad_request(
                    "specifying resource version is not allowed when using continue",
                ));
            }
            Some(revision) if how == "Exact" || (how.is_empty() && limit.is_some()) => {
                Version::Exact(revision)
            }
            Some(revision) => Version::NotOlderThan(revision),
        };
        Ok((version, Page { limit, continue_token }))
    }

    pub fn watch_start(&self) -> Result<Start, ApiError> {
        let (mut errors, how) = (FieldErrors::default(), self.text(MATCH));
        let initial_events = self.stated_flag("sendInitialEvents");
        if initial_events.is_some() && how != NOT_OLDER_THAN {
            errors.forbidden(
                MATCH,
                "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan",
            );
        }
        if initial_events.is_none() && !how.is_empty() {
            errors.forbidden(
                MATCH,
                "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided",
            );
        }
        self.check_match(&[NOT_OLDER_THAN], &mut errors);
        conclude("ListOptions", &errors)?;
        // Unlike a list, a watch answers a malformed version with 500.
        let revision = self.revision().map_err(ApiError::unclassified)?;
        Ok(match (initial_events, revision) {
            (Some(true), _) => Start::Existing { bookmark: self.flag("allowWatchBookmarks") },
            (_, Some(revision)) => Start::After(revision),
            (Some(false), None) => Start::Now,
            (None, None) => Start::Existing { bookmark: false },
        })
    }

    /// Nothing but a watch takes long, so `timeout` is only checked.
    pub fn check_timeout(&self) -> Result<(), ApiError> {
        match self.text("timeout") {
            "" | "0" => Ok(()),
            text if text.parse::<SignedDuration>().is_ok() => Ok(()),
            text => Err(ApiError::bad_request(format_args!(
                "invalid timeout specified in the request URL - time: invalid duration {text:?}"
            ))),
        }
    }

    pub fn timeout(&self) -> Result<Option<Duration>, ApiError> {
        /// Keeps a deadline within what a timer can hold.
        const YEAR: i64 = 365 * 86_400;
        let seconds = self.number("timeoutSeconds")?.filter(|seconds| *seconds > 0);
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.min(YEAR) as u64)))
    }
}
