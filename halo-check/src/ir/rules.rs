//! Policies, merged into the rules that apply to one step.

use std::fmt;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{CallId, Condition, Expr, SlotId};

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub output: OutputRules,
    pub screen: Screen,
    /// In US dollars; the lowest of those that apply.
    pub max_spend: Option<f64>,
    pub log_violations: bool,
    pub tools: ToolRules,
    pub structured: Option<Structured>,
    pub prechecks: Vec<Precheck>,
    pub consensus: Vec<Consensus>,
}

/// How a reply's text becomes a value.
#[derive(Clone, Debug, Default)]
pub struct OutputRules {
    pub enforce_grammar: bool,
    /// `None` is `Repair(off)`.
    pub repair: Option<Repair>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub kind: CheckKind,
    pub policy: String,
    /// The rule as written, for messages.
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum CheckKind {
    RequireJson,
    MatchRegex(Regex),
    MaxWords(usize),
    MaxChars(usize),
    MaxTokens(usize),
    /// Reads the reply's value as the flowing value and uses no slots.
    Validate(Condition),
}

/// `Block` and `Redact`. It travels with a request, so that the host applies it before an
/// answer is stored or shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Screen {
    pub block: Vec<Category>,
    pub redact: Vec<Category>,
}

impl Screen {
    pub fn is_empty(&self) -> bool {
        self.block.is_empty() && self.redact.is_empty()
    }
}

/// `PII` is expanded to `Email`, `Phone`, `SSN`, `CreditCard` and `IPAddress`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Category {
    Email,
    Phone,
    Ssn,
    CreditCard,
    ApiKey,
    IpAddress,
    PromptInjection,
    DestructiveOps,
    Profanity,
}

#[derive(Clone, Debug, Default)]
pub struct ToolRules {
    /// One list for each `AllowTools`: a call has to match them all.
    pub allow: Vec<Vec<ToolPattern>>,
    pub deny: Vec<ToolPattern>,
    pub approve: Vec<ToolPattern>,
}

impl ToolRules {
    /// `names` are what the tool is declared and imported as, so that renaming it escapes no rule.
    /// An equipped pipeline has no method.
    pub fn permits(&self, names: &[&str], method: Option<&str>) -> bool {
        let any = |patterns: &[ToolPattern]| any_matches(patterns, names, method);
        self.allow.iter().all(|patterns| any(patterns)) && !any(&self.deny)
    }

    pub fn needs_approval(&self, names: &[&str], method: Option<&str>) -> bool {
        any_matches(&self.approve, names, method)
    }
}

fn any_matches(patterns: &[ToolPattern], names: &[&str], method: Option<&str>) -> bool {
    patterns.iter().any(|pattern| names.iter().any(|name| pattern.matches(name, method)))
}

/// `Db.query`, `Db.*`, `*.write`, or one bare name, which is a tool's or a method's.
#[derive(Clone, Debug)]
pub struct ToolPattern(pub String);

impl ToolPattern {
    pub fn matches(&self, tool: &str, method: Option<&str>) -> bool {
        match self.0.split_once('.') {
            Some((tools, methods)) => glob(tools, tool) && glob(methods, method.unwrap_or("")),
            None => glob(&self.0, tool) || method.is_some_and(|method| glob(&self.0, method)),
        }
    }
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Structured {
    Off,
    Auto,
    OpenaiJson,
    Grammar,
}

impl fmt::Display for Structured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Off => "Structured(off)",
            Self::Auto => "Structured(auto)",
            Self::OpenaiJson => "Structured(openai_json)",
            Self::Grammar => "Structured(grammar)",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repair {
    /// 0 is JSON, 1 is JSON5, 2 adds guesses.
    pub tolerance: u8,
    /// The conversions of `full`, in the order of [`Coercion::ALL`]. Empty for `minimal`.
    pub allow: Vec<Coercion>,
}

/// The rule as a person would write it.
impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Repair({}", if self.allow.is_empty() { "minimal" } else { "full" })?;
        if self.tolerance > 0 {
            write!(f, ", tolerance: {}", self.tolerance)?;
        }
        if !self.allow.is_empty() && self.allow != Coercion::ALL {
            write!(f, ", allow: {:?}", self.allow)?;
        }
        f.write_str(")")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coercion {
    StrToInt,
    StrToFloat,
    StrToBool,
    StrToEnum,
    StrToJson,
}

impl Coercion {
    pub const ALL: [Self; 5] = [Self::StrToInt, Self::StrToFloat, Self::StrToBool, Self::StrToEnum, Self::StrToJson];
}

#[derive(Clone, Debug)]
pub struct Precheck {
    /// Each name, and what it means at this call. A name that means nothing here is `null`.
    pub required: Vec<(String, Expr)>,
    /// A call with no instructions or inputs that expects and validates
    /// `{ is_valid: Boolean, score: Number, feedback: String? }`.
    pub validator: Option<CallId>,
    pub threshold: f64,
    pub feedback: Feedback,
    pub halts: bool,
}

#[derive(Clone, Debug)]
pub enum Feedback {
    Record,
    Prepend {
        prefix: String,
    },
    /// A `String?` that is `null` after a pass.
    Bind(SlotId),
}

#[derive(Clone, Debug)]
pub struct Consensus {
    /// A call with no instructions or inputs, and the guarded call's expected type. It is given
    /// the guarded call's prompt.
    pub sampler: CallId,
    pub samples: u32,
    pub threshold: f64,
    pub halts: bool,
}
