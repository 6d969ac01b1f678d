//! Declares a section of settings, so that a key, its default and its bounds are written once.

use crate::bounds::Bounds;
use crate::value::SettingValue;

/// One setting, seen without its type.
pub(crate) struct Field<'a> {
    pub key: &'static str,
    pub value: &'a mut dyn SettingValue,
    pub bounds: Bounds,
}

/// Expands to a struct with public fields, its `Default`, and its list of [`Field`]s.
macro_rules! section {
    (@bounds) => { Bounds::ANY };
    (@bounds $bounds:expr) => { $bounds };
    (
        $(#[$doc:meta])+
        pub struct $name:ident in $section:literal {
            $($(#[$field_doc:meta])+ $field:ident: $type:ty = $default:expr $(, in $bounds:expr)?;)+
        }
    ) => {
        $(#[$doc])+
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_doc])+ pub $field: $type,)+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl $name {
            fn fields(&mut self) -> Vec<Field<'_>> {
                vec![$(Field {
                    key: concat!($section, ".", stringify!($field)),
                    value: &mut self.$field,
                    bounds: section!(@bounds $($bounds)?),
                },)+]
            }
        }
    };
}

pub(crate) use section;
