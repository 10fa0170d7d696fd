//! Everything that `Repair` can do to a reply, and the record of what it did.

use halo_check::ir::Coercion;
use serde::{Deserialize, Serialize};

/// The most changes to list. Further changes are only counted, unless they are the first of their kind.
const LISTED: usize = 100;

/// One thing that `Repair` did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub stage: RepairStage,
    pub transform: std::borrow::Cow<'static, str>,
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairStage {
    Extract,
    Tolerant,
    Repair,
    Semantic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transform {
    Prose,
    CodeFence,
    Tags,
    Reasoning,
    InvisibleCharacters,
    StringEncoding,
    RepeatedValue,
    JsonLines,
    Decoration,

    SingleQuotes,
    UnquotedKey,
    NumberSpelling,
    Json5Escape,
    UnknownEscape,
    UnusualSpace,

    MissingComma,
    InnerQuotes,
    CurlyQuotes,
    TripleQuotes,
    Backticks,
    WidePunctuation,
    BareWord,
    Tuple,

    TrailingComma,
    Comment,
    PythonLiteral,
    RawControl,

    StrToInt,
    StrToFloat,
    StrToBool,
    StrToEnum,
    StrToJson,
}

impl Transform {
    /// The transform's name in events, its stage, and the lowest `tolerance` that allows it.
    const fn facts(self) -> (&'static str, RepairStage, u8) {
        use RepairStage::{Extract, Repair, Semantic, Tolerant};
        match self {
            Self::Prose => ("prose", Extract, 0),
            Self::CodeFence => ("code_fence", Extract, 0),
            Self::Tags => ("tags", Extract, 0),
            Self::Reasoning => ("reasoning", Extract, 0),
            Self::InvisibleCharacters => ("invisible_characters", Extract, 0),
            Self::StringEncoding => ("string_encoding", Extract, 0),
            Self::RepeatedValue => ("repeated_value", Extract, 0),
            Self::JsonLines => ("json_lines", Extract, 0),
            Self::Decoration => ("decoration", Extract, 0),
            Self::SingleQuotes => ("single_quotes", Tolerant, 1),
            Self::UnquotedKey => ("unquoted_key", Tolerant, 1),
            Self::NumberSpelling => ("number_spelling", Tolerant, 1),
            Self::Json5Escape => ("json5_escape", Tolerant, 1),
            Self::UnknownEscape => ("unknown_escape", Tolerant, 1),
            Self::UnusualSpace => ("unusual_space", Tolerant, 1),
            Self::MissingComma => ("missing_comma", Tolerant, 2),
            Self::InnerQuotes => ("inner_quotes", Tolerant, 2),
            Self::CurlyQuotes => ("curly_quotes", Tolerant, 2),
            Self::TripleQuotes => ("triple_quotes", Tolerant, 2),
            Self::Backticks => ("backticks", Tolerant, 2),
            Self::WidePunctuation => ("wide_punctuation", Tolerant, 2),
            Self::BareWord => ("bare_word", Tolerant, 2),
            Self::Tuple => ("tuple", Tolerant, 2),
            Self::TrailingComma => ("trailing_comma", Repair, 0),
            Self::Comment => ("comment", Repair, 0),
            Self::PythonLiteral => ("python_literal", Repair, 0),
            Self::RawControl => ("raw_control_character", Repair, 0),
            Self::StrToInt => ("StrToInt", Semantic, 0),
            Self::StrToFloat => ("StrToFloat", Semantic, 0),
            Self::StrToBool => ("StrToBool", Semantic, 0),
            Self::StrToEnum => ("StrToEnum", Semantic, 0),
            Self::StrToJson => ("StrToJson", Semantic, 0),
        }
    }

    pub(super) const fn name(self) -> &'static str {
        self.facts().0
    }

    pub(super) const fn tolerance(self) -> u8 {
        self.facts().2
    }

    const fn bit(self) -> u64 {
        1 << self as u32
    }
}

impl From<Coercion> for Transform {
    fn from(coercion: Coercion) -> Self {
        match coercion {
            Coercion::StrToInt => Self::StrToInt,
            Coercion::StrToFloat => Self::StrToFloat,
            Coercion::StrToBool => Self::StrToBool,
            Coercion::StrToEnum => Self::StrToEnum,
            Coercion::StrToJson => Self::StrToJson,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Changes {
    listed: Vec<Change>,
    unlisted: usize,
    kinds: u64,
    /// The value is the reply's text itself, which was never read as JSON.
    pub(crate) is_plain_text: bool,
}

impl Changes {
    #[inline]
    pub(crate) fn note(&mut self, transform: Transform, path: impl FnOnce() -> String) {
        if self.listed.len() >= LISTED && self.has(transform) {
            self.unlisted += 1;
            return;
        }
        self.kinds |= transform.bit();
        let (name, stage, _) = transform.facts();
        self.listed.push(Change { stage, transform: name.into(), path: path() });
    }

    /// Records a change that applies to the whole reply, at most once.
    pub(crate) fn note_once(&mut self, transform: Transform) {
        if !self.has(transform) {
            self.note(transform, || "$".into());
        }
    }

    pub(crate) fn has(&self, transform: Transform) -> bool {
        self.kinds & transform.bit() != 0
    }

    /// The listed changes, stage by stage, and how many more there were.
    pub(crate) fn finish(mut self) -> (Vec<Change>, usize) {
        self.listed.sort_by_key(|change| change.stage);
        (self.listed, self.unlisted)
    }
}
