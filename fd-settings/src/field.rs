//! A field of a settings struct holds one value, an optional one, or a list.

use crate::value::{Choice, Value};

/// How many values a setting takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// One, which may be left out to mean `true`.
    Switch,
    One,
    Many,
}

pub trait Field {
    fn arity(&self) -> Arity;

    fn placeholder(&self) -> &'static str;

    fn choices(&self) -> &'static [Choice];

    /// Replaces what it holds. On an error, it gives the text at fault and the cause.
    fn set(&mut self, texts: &[String]) -> Result<(), (String, String)>;

    /// Empty if it is unset.
    fn texts(&self) -> Vec<String>;
}

fn parse<V: Value>(text: &str) -> Result<V, (String, String)> {
    V::parse(text).map_err(|cause| (text.to_owned(), cause))
}

/// A list given for a single value is the same as its items with commas between, so that a settings
/// file can say `cpcodes = [1, 2]`.
fn parse_joined<V: Value>(texts: &[String]) -> Result<V, (String, String)> {
    parse(&texts.join(","))
}

impl<V: Value> Field for V {
    fn arity(&self) -> Arity {
        if V::IS_SWITCH { Arity::Switch } else { Arity::One }
    }

    fn placeholder(&self) -> &'static str {
        V::PLACEHOLDER
    }

    fn choices(&self) -> &'static [Choice] {
        V::CHOICES
    }

    fn set(&mut self, texts: &[String]) -> Result<(), (String, String)> {
        *self = parse_joined(texts)?;
        Ok(())
    }

    fn texts(&self) -> Vec<String> {
        vec![self.text()]
    }
}

impl<V: Value> Field for Option<V> {
    fn arity(&self) -> Arity {
        Arity::One
    }

    fn placeholder(&self) -> &'static str {
        V::PLACEHOLDER
    }

    fn choices(&self) -> &'static [Choice] {
        V::CHOICES
    }

    fn set(&mut self, texts: &[String]) -> Result<(), (String, String)> {
        *self = Some(parse_joined(texts)?);
        Ok(())
    }

    fn texts(&self) -> Vec<String> {
        self.iter().map(V::text).collect()
    }
}

impl<V: Value> Field for Vec<V> {
    fn arity(&self) -> Arity {
        Arity::Many
    }

    fn placeholder(&self) -> &'static str {
        V::PLACEHOLDER
    }

    fn choices(&self) -> &'static [Choice] {
        V::CHOICES
    }

    fn set(&mut self, texts: &[String]) -> Result<(), (String, String)> {
        *self = texts.iter().map(|text| parse(text)).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn texts(&self) -> Vec<String> {
        self.iter().map(V::text).collect()
    }
}
