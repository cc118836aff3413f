//! Asking what the sender of a request may do.

use std::rc::Rc;

use insula_apis::name;

use super::{Function, function};
use crate::cost::Cost;
use crate::meter::{Meter, VALUE_WORK, fail};
use crate::value::{Outcome, Val};

pub const AUTHORIZER: &str = "kubernetes.authorization.Authorizer";
pub const RESOURCE_CHECK: &str = "kubernetes.authorization.ResourceCheck";
pub const DECISION: &str = "kubernetes.authorization.Decision";

/// Leaves room for two checks in an expression.
const CHECK_COST: u64 = 350_000;
const NARROWS: &str = "resourcecheck.(string) resourcecheck";

/// What an expression asks. It is about a resource unless it has a `path`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Question {
    /// The namespace and name of the account to ask about, instead of the request's sender.
    pub service_account: Option<(String, String)>,
    pub verb: String,
    pub path: String,
    pub group: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
}

pub struct Decision {
    pub allowed: bool,
    pub reason: String,
}

pub type Authorize<'a> = &'a (dyn Fn(&Question) -> Decision + Sync);

/// A question in the making, and whom to put it to.
pub struct Inquiry<'a> {
    pub question: Question,
    pub authorize: Authorize<'a>,
}

pub static FUNCTIONS: &[Function] = &[
    function("path", "authorizer.(string) pathcheck", Cost::Unit, |args, meter| {
        require_text("path", args)?;
        narrow(args, meter, |question| &mut question.path)
    }),
    function("group", "authorizer.(string) groupcheck", Cost::Unit, |args, meter| {
        narrow(args, meter, |question| &mut question.group)
    }),
    function("serviceAccount", "authorizer.(string, string) authorizer", Cost::Unit, |args, _| {
        let (namespace, name) = (args[1].text()?, args[2].text()?);
        if !name::subdomain(name).is_empty() {
            return fail("Invalid service account name");
        } else if !name::is_label(namespace) {
            return fail("Invalid service account namespace");
        }
        let service_account = Some((namespace.into(), name.into()));
        let question = Question { service_account, ..Question::default() };
        Ok(Val::Inquiry(Rc::new(Inquiry { question, authorize: args[0].inquiry()?.authorize })))
    }),
    function("resource", "groupcheck.(string) resourcecheck", Cost::Unit, |args, meter| {
        require_text("resource", args)?;
        narrow(args, meter, |question| &mut question.resource)
    }),
    function("subresource", NARROWS, Cost::Unit, |args, meter| {
        narrow(args, meter, |question| &mut question.subresource)
    }),
    function("namespace", NARROWS, Cost::Unit, |args, meter| {
        narrow(args, meter, |question| &mut question.namespace)
    }),
    function("name", NARROWS, Cost::Unit, |args, meter| {
        narrow(args, meter, |question| &mut question.name)
    }),
    // No role can depend on a selector, so these leave the answer as it is.
    function("fieldSelector", NARROWS, Cost::Unit, |args, _| Ok(args[0].clone())),
    function("labelSelector", NARROWS, Cost::Unit, |args, _| Ok(args[0].clone())),
    function("check", "T = pathcheck resourcecheck: T.(string) decision", Cost::Unit, check),
    function("allowed", "decision.() bool", Cost::Unit, |args, _| {
        Ok(args[0].decision()?.allowed.into())
    }),
    function("reason", "decision.() string", Cost::Unit, |args, _| {
        Ok(Val::string(&*args[0].decision()?.reason))
    }),
    // Roles are read from memory, which cannot fail.
    function("errored", "decision.() bool", Cost::Unit, |args, _| {
        args[0].decision().map(|_| false.into())
    }),
    function("error", "decision.() string", Cost::Unit, |args, _| {
        args[0].decision().map(|_| Val::string(""))
    }),
];

fn require_text<'a>(what: &str, args: &[Val]) -> Outcome<'a> {
    match args[1].text()?.trim() {
        "" => fail(format_args!("{what} must not be empty")),
        _ => Ok(Val::Null),
    }
}

/// The inquiry in the first argument, with one part set to the second.
fn narrow<'a>(
    args: &[Val<'a>],
    meter: &mut Meter,
    part: fn(&mut Question) -> &mut String,
) -> Outcome<'a> {
    let inquiry = args[0].inquiry()?;
    let mut question = inquiry.question.clone();
    *part(&mut question) = args[1].text()?.into();
    let Question { path, group, resource, subresource, namespace, name, .. } = &question;
    let copied: usize =
        [path, group, resource, subresource, namespace, name].map(String::len).iter().sum();
    meter.work(8 * VALUE_WORK + copied)?;
    Ok(Val::Inquiry(Rc::new(Inquiry { question, authorize: inquiry.authorize })))
}

fn check<'a>(args: &[Val<'a>], meter: &mut Meter) -> Outcome<'a> {
    let complete = narrow(args, meter, |question| &mut question.verb)?;
    meter.charge(CHECK_COST)?;
    let Inquiry { question, authorize } = complete.inquiry()?;
    Ok(Val::Decision(Rc::new(authorize(question))))
}
