//! The notation for signatures.
//!
//! `(int, int) bool` is a function and `string.(int) string` a method; `;` separates overloads.
//! `A` and `B` are type variables. `T = int uint: ...` repeats an overload for each of those types.

use super::authorizer;
use crate::types::Type;

pub struct Overload {
    pub is_method: bool,
    /// A method's receiver comes first.
    pub parameters: Vec<Type>,
    pub result: Type,
    /// How many type variables it has.
    pub variables: usize,
}

pub fn parse(signatures: &str) -> Vec<Overload> {
    let expand = |signature: &str| match signature.split_once(':') {
        Some((choices, template)) => {
            let choices = choices.split_whitespace().skip(2);
            choices.map(|choice| overload(&template.replace('T', choice))).collect()
        }
        None => vec![overload(signature)],
    };
    signatures.split(';').flat_map(expand).collect()
}

fn overload(signature: &str) -> Overload {
    // Each type takes a fixed number of parameters, so the punctuation is only for the reader.
    let mut words = signature.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    let mut parameters: Vec<_> = std::iter::from_fn(|| read_type(&mut words)).collect();
    let result = parameters.pop().expect("a signature ends with its result");
    let variables = ['A', 'B'].into_iter().filter(|name| signature.contains(*name)).count();
    Overload { is_method: signature.contains('.'), parameters, result, variables }
}

fn read_type<'s>(words: &mut impl Iterator<Item = &'s str>) -> Option<Type> {
    Some(match words.next()? {
        "A" => Type::Variable(0),
        "B" => Type::Variable(1),
        "list" => read_type(words)?.list(),
        "optional" => read_type(words)?.optional(),
        "map" => Type::map(read_type(words)?, read_type(words)?),
        "dyn" => Type::Dyn,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "uint" => Type::Uint,
        "double" => Type::Double,
        "string" => Type::String,
        "bytes" => Type::Bytes,
        "duration" => Type::Duration,
        "timestamp" => Type::Timestamp,
        "type" => read_type(words)?.meta(),
        "url" => Type::Library("kubernetes.URL"),
        "ip" => Type::Library("net.IP"),
        "cidr" => Type::Library("net.CIDR"),
        "quantity" => Type::Library("kubernetes.Quantity"),
        "semver" => Type::Library("kubernetes.Semver"),
        "format" => Type::Library("kubernetes.NamedFormat"),
        "authorizer" => Type::Library(authorizer::AUTHORIZER),
        "pathcheck" => Type::Library("kubernetes.authorization.PathCheck"),
        "groupcheck" => Type::Library("kubernetes.authorization.GroupCheck"),
        "resourcecheck" => Type::Library(authorizer::RESOURCE_CHECK),
        "decision" => Type::Library(authorizer::DECISION),
        unknown => unreachable!("a signature names the unknown type {unknown}"),
    })
}
