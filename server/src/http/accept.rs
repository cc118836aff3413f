//! Choosing a reply's form from the `Accept` header.

use insula_apis::codec::protobuf;
use insula_apis::{ApiError, Reason};

/// One of the media types that a client accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Offer<'a> {
    pub media_type: &'a str,
    /// The kind, group and version that the reply should be converted to, if any.
    pub as_kind: &'a str,
    pub group: &'a str,
    pub version: &'a str,
    quality: f32,
}

/// The client's offers, best first.
pub fn offers(accept: Option<&str>) -> Vec<Offer<'_>> {
    let accept = accept.filter(|accept| !accept.trim().is_empty()).unwrap_or("*/*");
    let mut offers: Vec<_> = accept.split(',').map(Offer::parse).collect();
    let rank = |offer: &Offer| (offer.quality, !offer.media_type.ends_with('*'));
    offers.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).expect("qualities are finite"));
    offers
}

impl<'a> Offer<'a> {
    fn parse(text: &'a str) -> Self {
        let mut parts = text.split(';').map(str::trim);
        let mut offer =
            Self { media_type: parts.next().unwrap_or_default(), quality: 1.0, ..Self::default() };
        for (name, value) in parts.filter_map(|part| part.split_once('=')) {
            match name {
                "as" => offer.as_kind = value,
                "g" => offer.group = value,
                "v" => offer.version = value,
                "q" => {
                    offer.quality =
                        value.parse().ok().filter(|it: &f32| it.is_finite()).unwrap_or(0.0)
                }
                _ => {}
            }
        }
        offer
    }

    pub fn syntax(&self) -> Option<Syntax> {
        match self.media_type {
            "application/json" | "application/*" | "*/*" => Some(Syntax::Json),
            "application/yaml" => Some(Syntax::Yaml),
            protobuf::MEDIA_TYPE => Some(Syntax::Protobuf),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    IndentedJson,
    Yaml,
    Protobuf,
}

impl Syntax {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json | Self::IndentedJson => "application/json",
            Self::Yaml => "application/yaml",
            Self::Protobuf => protobuf::MEDIA_TYPE,
        }
    }
}

/// How objects are presented. The text is the `apiVersion` of the presentation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Whole,
    Metadata(&'static str),
    Table(&'static str),
}

pub fn not_acceptable() -> ApiError {
    let types = format_args!("application/json, application/yaml, {}", protobuf::MEDIA_TYPE);
    let message = format_args!("only the following media types are accepted: {types}");
    ApiError::new(Reason::NotAcceptable, message)
}

/// Of a custom kind, only the metadata has a protobuf form.
pub fn negotiate(
    accept: Option<&str>,
    is_list: bool,
    is_custom: bool,
) -> Result<(Syntax, Form), ApiError> {
    if matches!(accept, None | Some("application/json" | "application/json, */*" | "*/*")) {
        return Ok((Syntax::Json, Form::Whole));
    }
    let choose = |offer: &Offer| {
        let api_version = match (offer.group, offer.version) {
            ("meta.k8s.io", "v1") => Some("meta.k8s.io/v1"),
            ("meta.k8s.io", "v1beta1") => Some("meta.k8s.io/v1beta1"),
            _ => None,
        };
        let syntax = offer.syntax()?;
        let form = match (offer.as_kind, is_list) {
            ("", _) if syntax != Syntax::Protobuf || !is_custom => Form::Whole,
            ("Table", _) if syntax != Syntax::Protobuf => Form::Table(api_version?),
            ("PartialObjectMetadata", false) | ("PartialObjectMetadataList", true) => {
                Form::Metadata(api_version?)
            }
            _ => return None,
        };
        Some((syntax, form))
    };
    let offers = offers(accept);
    let mut choices = offers.iter().filter_map(choose);
    match choices.next().ok_or_else(not_acceptable)? {
        // Objects are kept as JSON, which makes it by far the cheaper of the two.
        (Syntax::Protobuf, form) if choices.any(|it| it == (Syntax::Json, form)) => {
            Ok((Syntax::Json, form))
        }
        best => Ok(best),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_best_offer_that_it_can_serve() {
        let choice = |accept| negotiate(Some(accept), true, false).ok();
        let table = "application/vnd.kubernetes.protobuf;as=Table;g=meta.k8s.io;v=v1, \
            application/json;as=Table;g=meta.k8s.io;v=v1, application/json";
        assert_eq!(choice(table), Some((Syntax::Json, Form::Table("meta.k8s.io/v1"))));
        assert_eq!(
            choice("*/*, application/json;q=0.5, application/yaml"),
            Some((Syntax::Yaml, Form::Whole))
        );
        assert_eq!(choice("text/csv, application/json;as=Other"), None);
    }

    #[test]
    fn sends_protobuf_only_where_json_will_not_do() {
        let syntax = |rest: &str, is_custom| {
            let accept = format!("{}{rest}", protobuf::MEDIA_TYPE);
            negotiate(Some(&accept), false, is_custom).ok().map(|(syntax, _)| syntax)
        };
        assert_eq!(syntax(", */*", false), Some(Syntax::Json));
        assert_eq!(syntax("", false), Some(Syntax::Protobuf));
        assert_eq!(syntax("", true), None);
        let metadata = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json";
        assert_eq!(syntax(metadata, true), Some(Syntax::Protobuf));
    }
}
