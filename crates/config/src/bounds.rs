//! The range that a numeric setting may take.

use std::fmt;
use std::ops::{Bound, RangeBounds};

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    low: Bound<f64>,
    high: Bound<f64>,
}

impl Bounds {
    pub const ANY: Self = Self { low: Bound::Unbounded, high: Bound::Unbounded };

    pub fn at_least(low: f64) -> Self {
        Self { low: Bound::Included(low), ..Self::ANY }
    }

    pub fn above(low: f64) -> Self {
        Self { low: Bound::Excluded(low), ..Self::ANY }
    }

    /// Includes both ends.
    pub fn between(low: f64, high: f64) -> Self {
        Self::at_least(low).at_most(high)
    }

    pub fn at_most(self, high: f64) -> Self {
        Self { high: Bound::Included(high), ..self }
    }

    pub fn below(self, high: f64) -> Self {
        Self { high: Bound::Excluded(high), ..self }
    }

    /// Says what is wrong with `number`, if anything.
    pub fn check(self, number: f64) -> Result<(), String> {
        // Real-valued settings end up in f32 tensors, where 1e300 is infinite too.
        if !(number as f32).is_finite() {
            Err("must be a finite number that fits in 32 bits".into())
        } else if !(self.low, self.high).contains(&number) {
            Err(format!("must be {self}"))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |bound, included: &str, excluded: &str| match bound {
            Bound::Included(limit) => Some(format!("{included} {limit}")),
            Bound::Excluded(limit) => Some(format!("{excluded} {limit}")),
            Bound::Unbounded => None,
        };
        let ends: Vec<_> = end(self.low, "at least", "above")
            .into_iter()
            .chain(end(self.high, "at most", "below"))
            .collect();
        f.write_str(&ends.join(" and "))
    }
}
