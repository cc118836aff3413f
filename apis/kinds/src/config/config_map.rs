use super::{MOST_BYTES, decoded_length, validate_frozen, validate_keys};
use crate::common::prelude::*;

pub fn kind() -> Kind {
    builtin("v1", "ConfigMap", "configmaps", ConfigMap).short(&["cm"])
}

struct ConfigMap;

impl Rules for ConfigMap {
    fn validate(&self, map: &Value, write: &Write, errors: &mut FieldErrors) {
        validate_frozen(map, write, errors);
        let data = Cursor::named("data", &map["data"]);
        let binary = Cursor::named("binaryData", &map["binaryData"]);
        let size =
            validate_keys(data, str::len, errors) + validate_keys(binary, decoded_length, errors);
        for (key, _) in binary.entries().filter(|(key, _)| data.key(key).is_set()) {
            errors.invalid_as(data.key(key), key, "duplicate of key present in binaryData");
        }
        if size > MOST_BYTES {
            errors.too_long("[]", MOST_BYTES);
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("Data", "The number of entries.")])
    }

    fn cells(&self, map: &Value, now: Timestamp) -> Vec<Value> {
        row![table::name(map), map["data"].count() + map["binaryData"].count(), age_cell(map, now)]
    }
}
