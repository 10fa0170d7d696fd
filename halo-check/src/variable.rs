//! The variables of an interactive session, which outlive the entry that bound them.

use smol_str::SmolStr;

use crate::ir::Type;

/// The name of the latest value.
pub const LAST: &str = "_";

/// A name that an earlier entry bound.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// Its type, as a person would write it.
    pub shown: String,
    pub(crate) ty: KeptType,
}

impl Variable {
    /// One that holds a `Document`, for a session to bind by itself.
    pub fn document(name: &str) -> Self {
        Self { name: name.into(), shown: "Document".into(), ty: KeptType::Document }
    }
}

/// A type that outlives the program it was found in.
#[derive(Clone, Debug)]
pub(crate) enum KeptType {
    /// One that holds no other.
    Plain(Type),
    Document,
    Page,
    Array(Box<Self>),
    Map(Box<Self>),
    OneOf(Vec<Self>),
    Record(Vec<(SmolStr, Self)>),
    /// The schema of this name, while it and all that it holds are defined as they were.
    Schema {
        name: String,
        definition: String,
    },
}
