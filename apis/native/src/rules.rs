use insula_apis::kind::Column;
use insula_apis::time::Timestamp;
use insula_apis::{FieldErrors, Rules, Write};
use serde_json::Value;

/// A schema's rules, followed by a kind's own.
pub struct Layered<R> {
    pub schema: Box<dyn Rules>,
    pub own: R,
}

impl<R: Rules> Rules for Layered<R> {
    fn default(&self, object: &mut Value) {
        self.schema.default(object);
        self.own.default(object);
    }

    fn prepare(&self, object: &mut Value, write: &Write) {
        self.own.prepare(object, write);
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        self.schema.validate(object, write, errors);
        if errors.is_empty() && write.subresource.is_empty() {
            self.own.validate(object, write, errors);
        }
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        self.own.warnings(object, write)
    }

    fn columns(&self) -> Vec<Column> {
        self.schema.columns()
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        self.schema.cells(object, now)
    }

    fn converts(&self) -> bool {
        self.own.converts()
    }

    fn to_stored(&self, object: &mut Value) {
        self.own.to_stored(object);
    }

    fn to_served(&self, object: &mut Value) {
        self.own.to_served(object);
    }
}
