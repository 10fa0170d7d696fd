//! Reads a value into the caller's Rust type as `serde_json` would, except that it refuses to round a number.

use halo_core::value::{Number, Object, Value};
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Error;

pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    T::deserialize(Exact(value))
}

struct Exact<'v>(&'v Value);

/// `kept` is what the Rust type would hold of the number, written out again.
fn require_same(number: &Number, kept: &str, holder: &str) -> Result<(), Error> {
    if Number::parse(kept).as_ref() == Ok(number) {
        return Ok(());
    }
    Err(Error::custom(format!(
        "{number} has more digits than {holder} holds; read it into a `Box<serde_json::value::RawValue>`"
    )))
}

fn fields<'de>(object: &Object) -> MapDeserializer<'de, impl Iterator<Item = (Key<'_>, Exact<'_>)>, Error> {
    MapDeserializer::new(object.entries().iter().map(|(key, value)| (Key(key), Exact(value))))
}

macro_rules! floats {
    ($($method:ident $visit:ident $float:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let Value::Number(number) = self.0 else { return self.deserialize_any(visitor) };
            let float = number.as_str().parse::<$float>().map_err(Error::custom)?;
            require_same(number, &format!("{float:e}"), concat!("an `", stringify!($float), "`"))?;
            visitor.$visit(float)
        }
    )*};
}

impl<'de> Deserializer<'de> for Exact<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::String(text) => visitor.visit_str(text),
            Value::Number(number) => {
                let read: serde_json::Number = number.as_str().parse()?;
                require_same(number, &read.to_string(), "an `f64`")?;
                read.deserialize_any(visitor)
            }
            Value::Array(items) => SeqDeserializer::new(items.iter().map(Exact)).deserialize_any(visitor),
            Value::Object(object) => fields(object).deserialize_any(visitor),
        }
    }

    floats!(deserialize_f32 visit_f32 f32, deserialize_f64 visit_f64 f64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        // `RawValue` asks for the text under a name that no Rust type can have, and only `serde_json` can give it.
        if name.starts_with('$') {
            let text = self.0.to_string();
            return serde_json::Deserializer::from_reader(text.as_bytes()).deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0 {
            Value::String(variant) => visitor.visit_enum(variant.as_str().into_deserializer()),
            Value::Object(object) if object.entries().len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(fields(object)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    /// A field that the type leaves out is not rounded.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier
    }
}

impl IntoDeserializer<'_, Error> for Exact<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// An object's key, which a map may also take as a number or a Boolean.
struct Key<'v>(&'v str);

macro_rules! parsed_keys {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match halo_core::json::read(self.0) {
                Ok(value @ (Value::Number(_) | Value::Bool(_))) => Exact(&value).$method(visitor),
                _ => visitor.visit_str(self.0),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Key<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.0)
    }

    parsed_keys! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_u8
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f32 deserialize_f64
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.0.into_deserializer())
    }

    forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Key<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
