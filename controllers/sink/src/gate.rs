//! Binds a subject in the very write that creates or changes it.

use insula_apis::json::Json;
use insula_apis::{ApiError, Kind};
use insula_storage::{Check, Cluster};
use serde_json::Value;

use crate::mark::{Aim, Mark};
use crate::{Binding, Kinds, RESOURCE, Reference};

/// Takes out of an object what a binding has put in. Its writer may have sent back the address that
/// `stored` has, or an older one together with that one's mark.
pub fn unbind(object: &mut Value, stored: Option<&Value>) {
    for mark in [Mark::on(object), stored.and_then(Mark::on)].into_iter().flatten() {
        mark.undo(object);
    }
    Mark::erase(object);
}

/// A bound object as its writers left it. Field ownership is worked out on this, so that a binding
/// neither takes a field from anybody nor causes a conflict.
pub fn unbound(stored: &Value) -> Option<Value> {
    let mut object = Mark::on(stored).map(|_| stored.clone())?;
    unbind(&mut object, None);
    Some(object)
}

/// For a write through a subresource, which cannot change the containers but may change metadata.
pub fn keep_mark(object: &mut Value, stored: &Value) {
    Mark::erase(object);
    if let Some(mark) = Mark::on(stored) {
        mark.write_on(object);
    }
}

/// One create or update, on its way to the commit.
pub struct Gate<'a> {
    pub view: &'a Cluster,
    pub kinds: Kinds<'a>,
    pub kind: &'a Kind,
    pub stored: Option<&'a Value>,
    /// Whether the kind would take this as the result of the write.
    pub judge: &'a dyn Fn(Value) -> Result<(), ApiError>,
}

#[derive(Default)]
pub struct Passage {
    /// What the commit has to check.
    pub check: Option<Check>,
    /// Why the object is not as its binding wants it. That does not stop the write.
    pub refusal: Option<ApiError>,
}

impl Gate<'_> {
    pub fn pass(&self, object: &mut Value) -> Passage {
        let last = self.stored.and_then(Mark::on).map(|mark| mark.aim);
        if last.is_none() && self.view.count(&RESOURCE, "") == 0 && Mark::on(object).is_none() {
            return Passage::default();
        }
        unbind(object, self.stored);
        let (subject, labels) = (Reference::to_value(object), object.at("metadata.labels"));
        let chosen = Binding::choosing(self.view, &subject, |key| labels[key].as_str());
        let wanted = match self.stored.map(|it| it.at("metadata.deletionTimestamp")) {
            Some(Value::String(_)) => last.clone(),
            _ => {
                chosen.first().and_then(|(_, it)| Aim::of(it, last.as_ref(), self.view, self.kinds))
            }
        };
        if wanted == last {
            last.inspect(|aim| _ = Mark::put(aim, object));
            return Passage::default();
        }
        // Were the last binding to go meanwhile, no controller would be left to undo this.
        let check = chosen.first().map(|(binding, _)| Check::Alive((*binding).clone()));
        Passage { check, refusal: self.change(object, last, wanted).err() }
    }

    /// Takes an unbound object. If its kind refuses the new aim, it gets the last one back.
    fn change(
        &self,
        object: &mut Value,
        last: Option<Aim>,
        wanted: Option<Aim>,
    ) -> Result<(), ApiError> {
        let bound = wanted.as_ref().map(|aim| self.with(aim, object)).transpose();
        let (changed, misfit) = match bound {
            Ok(bound) => (bound.unwrap_or_else(|| object.clone()), Ok(())),
            Err(misfit) => (object.clone(), Err(misfit)),
        };
        if let Err(refusal) = (self.judge)(changed.clone()) {
            if let Some(mut last) = last {
                if wanted.is_none() {
                    last.binding = Default::default();
                }
                Mark::put(&last, object);
            }
            return Err(refusal);
        }
        *object = changed;
        misfit
    }

    fn with(&self, aim: &Aim, object: &Value) -> Result<Value, ApiError> {
        let (mut bound, path) = (object.clone(), &aim.path);
        if !Mark::put(aim, &mut bound) {
            return Err(ApiError::bad_request(format_args!("has no containers at {path}/spec")));
        }
        let mut pruned = bound.clone();
        if !self.kind.schema.decode(&mut pruned).is_ok_and(|unknown| unknown.is_empty()) {
            let why = format_args!("has a schema without env in the containers at {path}/spec");
            return Err(ApiError::bad_request(why));
        }
        Ok(bound)
    }
}
