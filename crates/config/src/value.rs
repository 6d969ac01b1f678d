//! Reads a layer's value as a setting's type.
//!
//! The `config` crate's own conversions round 2.5 to a count, take `true` for 1 and parse "007"
//! before they know that a path is wanted, so the type of the setting decides here.

use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;

use config::ValueKind;

pub(crate) trait SettingValue {
    /// Takes the given value, or says what it must be.
    fn assign(&mut self, given: &ValueKind) -> Result<(), String>;

    /// The value as a user would write it. Different values never show the same.
    fn show(&self) -> String;

    /// The value to hold against the setting's bounds, if it is a number.
    fn number(&self) -> Option<f64> {
        None
    }
}

fn whole_number<T: FromStr<Err = ParseIntError>>(given: &ValueKind) -> Result<T, String> {
    let text = given.to_string();
    let text = text.trim();
    text.parse().map_err(|error: ParseIntError| {
        match error.kind() {
            IntErrorKind::PosOverflow => "is too large",
            _ if text.parse().is_ok_and(|number: f64| number < 0.0) => "must not be negative",
            _ => "must be a whole number",
        }
        .into()
    })
}

macro_rules! count {
    ($type:ty) => {
        impl SettingValue for $type {
            fn assign(&mut self, given: &ValueKind) -> Result<(), String> {
                *self = whole_number(given)?;
                Ok(())
            }

            fn show(&self) -> String {
                self.to_string()
            }

            fn number(&self) -> Option<f64> {
                Some(*self as f64)
            }
        }
    };
}

count!(u64);
count!(usize);

impl SettingValue for f64 {
    fn assign(&mut self, given: &ValueKind) -> Result<(), String> {
        *self = given.to_string().trim().parse().map_err(|_| "must be a number")?;
        Ok(())
    }

    fn show(&self) -> String {
        if *self == 0.0 || (1e-3..1e9).contains(&self.abs()) {
            self.to_string()
        } else {
            format!("{self:e}")
        }
    }

    fn number(&self) -> Option<f64> {
        Some(*self)
    }
}

impl SettingValue for bool {
    fn assign(&mut self, given: &ValueKind) -> Result<(), String> {
        *self = match given.to_string().trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => true,
            "false" | "no" | "off" | "0" => false,
            _ => return Err("must be true or false".into()),
        };
        Ok(())
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl SettingValue for Option<String> {
    fn assign(&mut self, given: &ValueKind) -> Result<(), String> {
        let ValueKind::String(text) = given else {
            return Err("must be text, in quotes".into());
        };
        // TOML has no null, so empty text is how a layer unsets what an earlier one set.
        *self = (!text.is_empty()).then(|| text.clone());
        Ok(())
    }

    fn show(&self) -> String {
        self.as_ref().map_or("unset".into(), |text| format!("{text:?}"))
    }
}
