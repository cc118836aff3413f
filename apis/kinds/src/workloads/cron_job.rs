//! CronJob.

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell};
use insula_apis::time::{self, Timestamp};
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
use serde_json::Value;

use super::{controlled, job, schedule, template};
use crate::common::{Build, Checks, builtin, table};
use crate::pod::validation::non_negative;
use crate::row;

const JOB: &str = "spec.jobTemplate.spec";
/// Its jobs get a suffix of 11 characters, and their names must be labels.
const LONGEST_NAME: usize = 52;

pub fn kind() -> Kind {
    controlled(builtin("batch/v1", "CronJob", "cronjobs", CronJob)).short(&["cj"])
}

struct CronJob;

impl Rules for CronJob {
    fn default(&self, object: &mut Value) {
        job::spec::default(object.slot(JOB));
        let spec = object.slot("spec");
        spec.set_default("concurrencyPolicy", "Allow");
        spec.set_default("suspend", false);
        spec.set_default("successfulJobsHistoryLimit", 3);
        spec.set_default("failedJobsHistoryLimit", 1);
    }

    fn prepare(&self, object: &mut Value, _: &Write) {
        template::prepare(object, "spec.jobTemplate.spec.template");
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        if write.subresource == "status" {
            return;
        }
        let root = Cursor::root(object);
        let (name, spec, job) = (root.at("metadata.name"), root.at("spec"), root.at(JOB));
        errors.required_name(spec.at("schedule"), schedule::complaints);
        if let Some(zone) = spec.at("timeZone").set() {
            errors.named(zone, schedule::time_zone);
        }
        let counts =
            ["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"];
        non_negative(spec, &counts, errors);
        errors.one_of(spec.at("concurrencyPolicy"), &["Allow", "Forbid", "Replace"]);
        job::spec::validate(job, errors);
        if job.at("selector").is_set() {
            errors.invalid(job.at("selector"), "`selector` will be auto-generated");
        }
        if job.at("manualSelector").flag() {
            errors.one_of(job.at("manualSelector"), &["nil", "false"]);
        }
        if name.text().len() > LONGEST_NAME {
            errors.invalid(name, format_args!("must be no more than {LONGEST_NAME} characters"));
        }
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        job::spec::warnings(object, JOB, write)
    }

    fn columns(&self) -> Vec<Column> {
        template::columns([
            table::text("Schedule", "When jobs start, in cron's syntax."),
            table::text("Timezone", "The time zone of the schedule."),
            table::boolean("Suspend", "Whether new jobs are held back."),
            table::integer("Active", "How many of its jobs are running."),
            table::text("Last Schedule", "How long ago the last job was started."),
        ])
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let (spec, status) = (&object["spec"], &object["status"]);
        let last = status["lastScheduleTime"].as_str().map(|last| time::age(last, now));
        let row = row![
            table::name(object),
            spec["schedule"].text(),
            table::or(spec["timeZone"].text(), table::NONE),
            if spec["suspend"].flag() { "True" } else { "False" },
            status["active"].count(),
            last.unwrap_or_else(|| table::NONE.into()),
            age_cell(object, now),
        ];
        template::cells(row, object.at(JOB))
    }
}
