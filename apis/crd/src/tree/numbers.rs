//! Limits on numbers. An integer is compared as one, against limits cut down to integers.

use std::fmt::Arguments;

use insula_apis::json::{Json, go_float};
use serde_json::{Number, Value};

pub struct NumberLimits {
    multiple_of: Option<f64>,
    minimum: Option<Bound>,
    maximum: Option<Bound>,
}

#[derive(Clone, Copy)]
struct Bound {
    limit: f64,
    exclusive: bool,
}

/// Whether a float passes for an integer, allowing for the error of a division.
pub fn is_whole(float: f64) -> bool {
    const LARGEST_EXACT: f64 = ((1_u64 << 53) - 1) as f64;
    float.abs() <= LARGEST_EXACT
        && (float.fract() == 0.0 || float > 1.0 && float.fract() / (float + float.trunc()) < 1e-9)
}

impl NumberLimits {
    pub fn of(schema: &Value) -> Option<Self> {
        let bound = |limit: &str, exclusive: &str| {
            Some(Bound { limit: schema[limit].as_f64()?, exclusive: schema[exclusive].flag() })
        };
        let multiple_of = schema["multipleOf"].as_f64();
        let minimum = bound("minimum", "exclusiveMinimum");
        let maximum = bound("maximum", "exclusiveMaximum");
        let any = multiple_of.is_some() || minimum.or(maximum).is_some();
        any.then_some(Self { multiple_of, minimum, maximum })
    }

    /// The `multipleOf`, if it is one that nothing can meet. Against an integer, any below 1 is.
    pub fn bad_factor(&self, number: &Number) -> Option<f64> {
        let factor = self.multiple_of.map(|it| if number.is_i64() { it.trunc() } else { it });
        factor.filter(|factor| *factor <= 0.0)
    }

    /// Calls `refuse` with each thing that the number should be and is not.
    pub fn check(&self, number: &Number, mut refuse: impl FnMut(Arguments)) {
        let (integer, float) = (number.as_i64(), number.as_f64().unwrap_or_default());
        let text =
            |limit: f64| integer.map_or_else(|| go_float(limit), |_| (limit as i64).to_string());
        if let Some(factor) = self.multiple_of.filter(|_| self.bad_factor(number).is_none()) {
            let divides = match integer {
                Some(integer) => integer % factor as i64 == 0,
                None if factor < 1.0 => is_whole(1.0 / factor * float),
                None => is_whole(float / factor),
            };
            if !divides {
                refuse(format_args!("a multiple of {}", text(factor)));
            }
        }
        let sides = [(self.minimum, "greater", true), (self.maximum, "less", false)];
        for (bound, side, is_lower) in sides {
            let Some(Bound { limit, exclusive }) = bound else { continue };
            let order = integer.map_or(float.partial_cmp(&limit), |n| Some(n.cmp(&(limit as i64))));
            let inward = order.map(|order| if is_lower { order } else { order.reverse() });
            if inward.is_some_and(|inward| inward.is_lt() || exclusive && inward.is_eq()) {
                let or_equal = if exclusive { "" } else { " or equal to" };
                refuse(format_args!("{side} than{or_equal} {}", text(limit)));
            }
        }
    }
}
