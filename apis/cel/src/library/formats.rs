//! Named formats: `format.dns1123Label().validate(name)`.

use insula_apis::format;
use insula_apis::name::{self, NameRule};

use super::strings::gather;
use super::{Function, function, urls};
use crate::cost::Cost;
use crate::value::Val;

pub struct NamedFormat {
    pub name: &'static str,
    /// The length of the regular expression that upstream charges a check as.
    pub pattern_length: u64,
    complaints: fn(&str) -> Vec<String>,
}

fn unless(is_valid: bool, complaint: &str) -> Vec<String> {
    if is_valid { Vec::new() } else { vec![complaint.to_owned()] }
}

fn named<'a>(name: &str) -> Option<Val<'a>> {
    FORMATS.iter().find(|format| format.name == name).map(Val::Format)
}

/// Lists the formats, and gives each a function that returns it.
macro_rules! formats {
    ($($name:literal, $length:literal, $complaints:expr;)*) => {
        static FORMATS: &[NamedFormat] =
            &[$(NamedFormat { name: $name, pattern_length: $length, complaints: $complaints }),*];

        pub static FUNCTIONS: &[Function] = &[NAMED, VALIDATE, $(
            function(concat!("format.", $name), "() format", Cost::Unit, |_, _| {
                Ok(named($name).expect("the same macro lists it"))
            })
        ),*];
    };
}

formats! {
    "dns1123Label", 30, name::label;
    "dns1123Subdomain", 60, name::subdomain;
    "dns1035Label", 30, name::rfc1035_label;
    "dns1123LabelPrefix", 30, |text| NameRule::Label.check_prefix(text);
    "dns1123SubdomainPrefix", 60, |text| NameRule::Subdomain.check_prefix(text);
    "dns1035LabelPrefix", 30, |text| NameRule::Rfc1035Label.check_prefix(text);
    "qualifiedName", 60, name::qualified;
    "labelValue", 40, name::label_value;
    "uri", 1103, |text| urls::check_request(text).err().into_iter().collect();
    "uuid", 70, |text| unless(format::is_uuid(text), "does not match the UUID format");
    "byte", 84, |text| unless(format::is_base64(text), "invalid base64");
    "date", 71, |text| unless(format::is_date(text), "invalid date");
    "datetime", 71, |text| unless(format::is_date_time(text), "invalid datetime");
}

const NAMED: Function =
    function("format.named", "(string) optional(format)", Cost::Unit, |args, _| {
        Ok(Val::optional(named(args[0].text()?)))
    });

const VALIDATE: Function = function(
    "validate",
    "format.(string) optional(list(string))",
    Cost::Validate,
    |args, meter| {
        let complaints = (args[0].format()?.complaints)(args[1].text()?);
        let list =
            (!complaints.is_empty()).then(|| gather(complaints.iter().map(String::as_str), meter));
        Ok(Val::optional(list.transpose()?))
    },
);
