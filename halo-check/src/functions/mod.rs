//! The built-in functions. Each is defined once, in [`FUNCTIONS`], for the checker, the editor and the manual.

mod foreign;
mod table;

use std::fmt;

pub(crate) use foreign::foreign_function;
pub use table::{FUNCTIONS, Function};

#[derive(Debug)]
#[non_exhaustive]
pub struct Definition {
    pub function: Function,
    pub name: &'static str,
    /// The heading that the manual lists it under.
    pub group: &'static str,
    /// The subject comes first.
    pub parameters: &'static [(&'static str, Shape)],
    /// This many parameters, from the first, have to be given.
    pub required: usize,
    pub(crate) result: Shape,
    pub(crate) content: Content,
    pub doc: &'static str,
    /// An expression, and a literal that equals it.
    pub example: (&'static str, &'static str),
}

/// A type in a signature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Any,
    Boolean,
    Integer,
    Number,
    Text,
    Date,
    DateTime,
    Document,
    /// A regular expression.
    Pattern,
    /// What can be put in order: a number, a string, a date, a Boolean, or a list of these.
    Ordered,
    /// Whatever type the arguments have there.
    T,
    U,
    List(&'static Shape),
    /// An object whose values have this shape.
    Map(&'static Shape),
    Either(&'static [Shape]),
    /// A lambda from `T` to this shape. If it is left out, the item itself has to have the shape.
    Lambda(&'static Shape),
    /// Only as a result: the shape or `null`.
    Optional(&'static Shape),
    /// Only as a result.
    Record(&'static [(&'static str, Shape)]),
    /// Only as a result: an Integer if every number that went in is one, and else a Number.
    Numeric,
    /// Only as a result: the type of the first argument.
    Subject,
}

/// How much of its arguments a function's result holds. It decides whether a model that is sent the result has seen
/// the arguments, and whether an unvalidated reply gets through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Content {
    Whole,
    Part,
    /// The result only says something about them.
    Nothing,
}

pub fn find(name: &str) -> Option<&'static Definition> {
    FUNCTIONS.iter().find(|definition| definition.name == name)
}

impl Function {
    pub fn definition(self) -> &'static Definition {
        &FUNCTIONS[self as usize]
    }
}

impl Definition {
    /// Such as `first(list: Array<T>) -> T?`. A `?` after a name marks an argument that may be left out.
    pub fn signature(&self) -> String {
        let parameter = |(position, (name, shape)): (usize, &(&str, Shape))| {
            format!("{name}{}: {shape}", if position < self.required { "" } else { "?" })
        };
        let parameters: Vec<_> = self.parameters.iter().enumerate().map(parameter).collect();
        let result = if self.result == Shape::Subject { self.parameters[0].1 } else { self.result };
        format!("{}({}) -> {result}", self.name, parameters.join(", "))
    }

    /// The doc and the example, in Markdown.
    pub fn help(&self) -> String {
        format!("{}\n\n`{}` is `{}`.", self.doc, self.example.0, self.example.1)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text | Self::Pattern => f.write_str("String"),
            Self::Numeric => f.write_str("Number"),
            Self::List(Self::Any) => f.write_str("Array"),
            Self::List(item) => write!(f, "Array<{item}>"),
            Self::Map(Self::Any) => f.write_str("Object"),
            Self::Map(value) => write!(f, "Map<String, {value}>"),
            Self::Either(shapes) => f.write_str(&shapes.iter().map(Self::to_string).collect::<Vec<_>>().join(" | ")),
            Self::Lambda(result) => write!(f, "T => {result}"),
            Self::Optional(present) => write!(f, "{present}?"),
            Self::Record(fields) => {
                let fields: Vec<_> = fields.iter().map(|(name, shape)| format!("{name}: {shape}")).collect();
                write!(f, "{{ {} }}", fields.join(", "))
            }
            named => write!(f, "{named:?}"),
        }
    }
}
