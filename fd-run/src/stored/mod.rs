//! The JSON that a run, a plan and a mix store.
//!
//! It has types of its own, so that a field of `fd-core` can be renamed without changing what is
//! written. A field's name here is a stored key, and never changes.

pub(crate) mod class;
pub(crate) mod estimate;
pub(crate) mod plan;
mod plan_spec;

/// Declares the stored form of a plain struct, with the conversions both ways. If a field of that
/// struct is renamed, this stops compiling until the stored form is written out by hand. One that is declared
/// `with text` is not `Copy`.
macro_rules! stored {
    ($stored:ident for $own:path { $($fields:tt)+ }) => {
        stored!(with text #[derive(Copy)] $stored for $own { $($fields)+ });
    };
    (with text $(#[$derive:meta])? $stored:ident for $own:path {
        $($(#[$attribute:meta])* $field:ident: $type:ty),+ $(,)?
    }) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$derive])?
        pub(crate) struct $stored {
            $($(#[$attribute])* $field: $type,)+
        }

        impl From<$own> for $stored {
            fn from(own: $own) -> Self {
                Self { $($field: own.$field),+ }
            }
        }

        impl From<$stored> for $own {
            fn from(stored: $stored) -> Self {
                Self { $($field: stored.$field),+ }
            }
        }
    };
}
use stored;
