//! The macros that declare settings, and the enums that they choose from.

/// Declares a struct with public fields, its `Default`, and its [`Settings`](crate::Settings).
///
/// A field's doc comment is its help, and `= value` its default. `#[setting(key = value)]` calls the
/// method of that name on its [`Setting`](crate::Setting). Other such structs can be nested after
/// `and`, and their settings then count as this one's.
#[macro_export]
macro_rules! settings {
    (
        $(#[doc = $doc:literal])*
        #[heading = $heading:literal]
        $visibility:vis struct $name:ident {$(
            $(#[doc = $help:literal])+
            $(#[setting($($key:ident = $value:expr),+ $(,)?)])?
            $field:ident: $kind:ty $(= $default:expr)?,
        )*}
        $(and {$($group:ident: $group_kind:ty,)+})?
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug)]
        $visibility struct $name {
            $($(#[doc = $help])+ pub $field: $kind,)*
            $($(pub $group: $group_kind,)+)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($field: $crate::or_default!($($default)?),)*
                    $($($group: Default::default(),)+)?
                }
            }
        }

        impl $crate::Settings for $name {
            fn fields(&mut self) -> Vec<($crate::Setting, &mut dyn $crate::Field)> {
                let own: Vec<($crate::Setting, &mut dyn $crate::Field)> = vec![$((
                    $crate::Setting::new(stringify!($field), concat!($($help),+), $heading, &self.$field)
                        $($(.$key($value))+)?,
                    &mut self.$field,
                )),*];
                own.into_iter()
                    $($(.chain($crate::Settings::fields(&mut self.$group)))+)?
                    .collect()
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! or_default {
    () => {
        Default::default()
    };
    ($value:expr) => {
        $value
    };
}

/// Declares an enum whose variants a setting names by words, in any letter case.
///
/// A variant is `Name = "word"`, or `Name = "word" | "alias"`, and its doc comment is its help.
#[macro_export]
macro_rules! choices {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident as $placeholder:literal {$(
            $(#[doc = $help:literal])*
            $variant:ident = $word:literal $(| $alias:literal)*,
        )+}
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[doc = $help])* $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl $crate::Value for $name {
            const PLACEHOLDER: &str = $placeholder;
            const CHOICES: &[$crate::Choice] =
                &[$($crate::Choice { name: $word, help: concat!($($help),*).trim_ascii() }),+];

            fn parse(text: &str) -> ::std::result::Result<Self, String> {
                match text.to_ascii_lowercase().as_str() {
                    $($word $(| $alias)* => Ok(Self::$variant),)+
                    _ => Err(format!("expected one of {}", [$($word),+].join(", "))),
                }
            }

            fn text(&self) -> String {
                self.name().into()
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use crate::{Arity, Settings, Value};

    choices! {
        enum Network as "NAME" {
            /// The usual one
            Ff = "ff" | "freeflow",
            Cw = "cw",
        }
    }

    settings! {
        #[heading = "Routing"]
        struct Routing {
            /// How serials fold
            #[setting(variable = "NETWORK")]
            network: Network = Network::Ff,
            /// Drop all but
            /// the hot serials
            rehash_only: bool,
        }
    }

    settings! {
        #[heading = "Job"]
        struct Job {
            /// The logs
            input: Vec<String>,
            /// A condition
            #[setting(name = "where")]
            condition: Option<String>,
        }
        and {
            routing: Routing,
        }
    }

    #[test]
    fn a_group_declares_its_own_settings_and_then_the_nested_ones() {
        let declared = Job::declared();
        let shapes: Vec<_> = declared.iter().map(|one| (one.name.as_str(), one.arity)).collect();
        let expected = [
            ("input", Arity::Many),
            ("where", Arity::One),
            ("network", Arity::One),
            ("rehash-only", Arity::Switch),
        ];
        assert_eq!(shapes, expected);
        assert_eq!(declared[2].variable, Some("NETWORK"));
        assert_eq!(declared[2].choices[0].help, "The usual one");
        assert_eq!(declared[3].help, "Drop all but the hot serials");
    }

    #[test]
    fn only_what_differs_from_the_default_is_changed() {
        let pairs = [("network", "FreeFlow"), ("rehash_only", "1"), ("where", "hit")];
        let changed = Job::from_pairs(pairs).unwrap().changed();
        let changed: Vec<_> = changed.iter().map(|(one, texts)| (&*one.name, &*texts[0])).collect();
        assert_eq!(changed, [("where", "hit"), ("rehash-only", "true")]);
    }

    #[test]
    fn errors_name_the_setting() {
        let error = |name, text| Job::from_pairs([(name, text)]).unwrap_err().to_string();
        assert_eq!(error("netwrok", "cw"), "netwrok is not a setting; did you mean network?");
        assert_eq!(
            error("network", "x"),
            "invalid value \"x\" for network: expected one of ff, cw"
        );
    }

    #[test]
    fn every_choice_reads_back() {
        for network in Network::ALL {
            assert_eq!(Network::parse(&network.text()), Ok(*network));
        }
    }
}
