use insula_apis::json::Json;
use serde_json::Value;

/// The server's address. It can change, so objects store only the paths of URLs below it.
pub struct ServerUrl(pub String);

impl ServerUrl {
    pub fn strip(&self, object: &mut Value, field: &str) {
        if let Some(path) = object.at(field).text().strip_prefix(&self.0) {
            object.set(field, path.to_owned());
        }
    }

    pub fn prepend(&self, object: &mut Value, field: &str) {
        let path = object.at(field).text();
        if path.starts_with('/') {
            object.set(field, format!("{}{path}", self.0));
        }
    }
}
