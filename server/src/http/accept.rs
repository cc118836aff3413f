//! Choosing a reply's form from the `Accept` header.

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
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    IndentedJson,
    Yaml,
}

/// How objects are presented. The text is the `apiVersion` of the presentation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Whole,
    Metadata(&'static str),
    Table(&'static str),
}

pub fn not_acceptable() -> ApiError {
    let message = "only the following media types are accepted: application/json, application/yaml";
    ApiError::new(Reason::NotAcceptable, message)
}

pub fn negotiate(accept: Option<&str>, is_list: bool) -> Result<(Syntax, Form), ApiError> {
    if matches!(accept, None | Some("application/json" | "application/json, */*" | "*/*")) {
        return Ok((Syntax::Json, Form::Whole));
    }
    let choose = |offer: &Offer| {
        let api_version = match (offer.group, offer.version) {
            ("meta.k8s.io", "v1") => Some("meta.k8s.io/v1"),
            ("meta.k8s.io", "v1beta1") => Some("meta.k8s.io/v1beta1"),
            _ => None,
        };
        let form = match (offer.as_kind, is_list) {
            ("", _) => Form::Whole,
            ("Table", _) => Form::Table(api_version?),
            ("PartialObjectMetadata", false) | ("PartialObjectMetadataList", true) => {
                Form::Metadata(api_version?)
            }
            _ => return None,
        };
        Some((offer.syntax()?, form))
    };
    offers(accept).iter().find_map(choose).ok_or_else(not_acceptable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_best_offer_that_it_can_serve() {
        let choice = |accept| negotiate(Some(accept), true).ok();
        let table = "application/vnd.kubernetes.protobuf;as=Table;g=meta.k8s.io;v=v1, \
            application/json;as=Table;g=meta.k8s.io;v=v1, application/json";
        assert_eq!(choice(table), Some((Syntax::Json, Form::Table("meta.k8s.io/v1"))));
        assert_eq!(
            choice("*/*, application/json;q=0.5, application/yaml"),
            Some((Syntax::Yaml, Form::Whole))
        );
        assert_eq!(choice("text/csv, application/json;as=Other"), None);
    }
}
