//! The syntax tree.
//!
//! A tree is built for any text. Whatever could not be read is an `Error` node or a
//! [missing name](Name::is_missing), and the parser has already reported it.
//!
//! Rules, directives, constraints, settings and tool providers are only names with arguments here:
//! the checker knows which exist, so it can say more about a wrong one.

use smol_str::SmolStr;

use crate::Span;

/// A name as written. The span of a quoted name (`"due-date"`) includes its quotes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Name {
    /// Names are most of a tree, and nearly all are short enough to need no allocation.
    pub text: SmolStr,
    pub span: Span,
}

impl Name {
    /// Whether the name has yet to be typed. Its span is then empty and marks where it belongs.
    pub fn is_missing(&self) -> bool {
        self.span.start == self.span.end
    }
}

/// One source file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub declarations: Vec<Declaration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    /// The `///` lines above it, without their slashes, joined by line feeds.
    pub docs: Option<String>,
    /// The `@name(…)` written before it, whatever its kind.
    pub directives: Vec<Invocation>,
    pub kind: DeclarationKind,
    /// It holds a syntax error, so fields, parameters, stages or arguments may have been lost.
    pub broken: bool,
    /// From the first directive to the last token.
    pub span: Span,
}

impl Declaration {
    /// The name it declares. `use`, `test` and `eval` declare none of their own.
    pub fn name(&self) -> Option<&Name> {
        match &self.kind {
            DeclarationKind::Schema(Schema { name, .. })
            | DeclarationKind::Alias(Alias { name, .. })
            | DeclarationKind::Policy(Policy { name, .. })
            | DeclarationKind::Agent(Agent { name, .. })
            | DeclarationKind::Tool(Tool { name, .. })
            | DeclarationKind::Pipeline(Pipeline { name, .. })
            | DeclarationKind::Error(name) => Some(name).filter(|name| !name.is_missing()),
            DeclarationKind::Use(_) | DeclarationKind::Test(_) | DeclarationKind::Eval(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum DeclarationKind {
    Use(Use),
    Schema(Schema),
    Alias(Alias),
    Policy(Policy),
    Agent(Agent),
    Tool(Tool),
    Pipeline(Pipeline),
    Test(Test),
    Eval(Eval),
    /// A declaration of no known kind (`class User { … }`), with what looks like its name.
    Error(Name),
}

/// `use "./shared.halo" { Careful, Triage as Sort }`
#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    /// The text between the quotes.
    pub path: Name,
    pub imports: Vec<Import>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    pub name: Name,
    pub alias: Option<Name>,
}

/// `schema Name { field: Type }`
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    pub name: Name,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub docs: Option<String>,
    pub name: Name,
    pub ty: Type,
    pub default: Option<Expr>,
    pub span: Span,
}

/// `type Name = Type`
#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub name: Name,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    /// `String`, `Ticket`, `Map<String, T>`
    Named {
        name: Name,
        arguments: Vec<Type>,
    },
    /// `"low"`, with the `///` lines that describe it as a branch of a union.
    Literal {
        text: SmolStr,
        docs: Option<String>,
    },
    /// `A | B`, with two branches or more. `?` binds tighter than `|`.
    Union(Vec<Type>),
    /// `T?`
    Optional(Box<Type>),
    /// `T @min(0) @max(1)`, wherever a type may stand. It covers the whole type to its left.
    Constrained {
        inner: Box<Type>,
        constraints: Vec<Invocation>,
    },
    Error,
}

/// `policy Name: Rule(…) & Rule(…)`
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub name: Name,
    pub rules: Vec<Invocation>,
}

/// `agent Name [model, temp: 0] system "…" equips A requires P`
#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub name: Name,
    /// `None` only after a syntax error.
    pub model: Option<ModelId>,
    /// What follows the model between the brackets.
    pub settings: Vec<Argument>,
    pub system: Option<Str>,
    pub equips: Vec<Name>,
    pub requires: Vec<Name>,
}

/// `openai/gpt-6-luna`, or the same in quotes.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelId {
    pub text: String,
    pub span: Span,
}

/// `tool Name : Provider(arguments)`, or `tool Name : Host { methods }`
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: Name,
    pub provider: Invocation,
    /// Only `Host` has any.
    pub methods: Vec<Method>,
}

/// `read name(parameters) -> Type`, or the same with `write`.
#[derive(Clone, Debug, PartialEq)]
pub struct Method {
    pub docs: Option<String>,
    pub writes: bool,
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub returns: Option<Type>,
    pub span: Span,
}

/// `pipeline Name(parameters) -> Type: body`
#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub returns: Option<Type>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub docs: Option<String>,
    pub name: Name,
    pub ty: Type,
    pub default: Option<Expr>,
    pub span: Span,
}

/// A start value and the stages it flows through.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    /// `None` when the body opens with a stage, or with a call, which is then the first stage.
    pub start: Option<Expr>,
    pub stages: Vec<Stage>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub kind: StageKind,
    /// The `as name: Type` that ends the stage. That of `|>` is here too, not in its step.
    pub binding: Option<Binding>,
    /// From the stage's operator to its last token.
    pub span: Span,
}

impl Stage {
    /// The calls that it makes, each with its suffixes.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        let (steps, arms): (&[Step], &[Arm]) = match &self.kind {
            StageKind::Call(step) | StageKind::Each(Each { step, .. }) => (std::slice::from_ref(step), &[]),
            StageKind::FanOut(steps) => (steps, &[]),
            StageKind::Branch(arms) => (&[], arms),
            _ => (&[], &[]),
        };
        steps.iter().chain(arms.iter().map(|arm| &arm.step))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum StageKind {
    /// `|> Call()`
    Call(Step),
    /// `|? (condition)`
    Gate(Expr),
    /// `|? { (condition) => Call(), else => Call() }`
    Branch(Vec<Arm>),
    /// `|* { A() as a, B() }`
    FanOut(Vec<Step>),
    /// `|* each(x in xs, concurrency: 4) => Call(x)`
    Each(Each),
    /// `|<> loop(Agent, (condition), max: 3)`
    Loop(Invocation),
    /// `|<> until(Agent, (condition), max_cycles: 3)`
    Until(Invocation),
    /// `|! yield(msg: "…")`
    Yield(Invocation),
    /// `~> listen(Source.Event)`
    Listen(Invocation),
    /// The `as name` right after a start value. It has no operator, and only binds.
    Name,
    Error,
}

/// A call with its suffixes.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub call: Call,
    pub requires: Vec<Name>,
    pub catch: Option<Box<Call>>,
    /// Set only for a step between braces: an arm of a branch, or a branch of a fan-out.
    pub binding: Option<Binding>,
    pub span: Span,
}

/// `as name: Type @rule(…)`
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub name: Name,
    pub ty: Option<Type>,
    /// `@oneOf`, `@expect` and `@check`.
    pub rules: Vec<Invocation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arm {
    /// `None` for `else`.
    pub condition: Option<Expr>,
    pub step: Step,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Each {
    pub item: Name,
    pub list: Expr,
    pub options: Vec<Argument>,
    pub step: Step,
}

/// `Callee(arguments)` or `Callee.method(arguments)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub callee: Name,
    pub method: Option<Name>,
    pub arguments: Vec<Argument>,
    pub span: Span,
}

/// A name with arguments: a rule, directive, constraint or tool provider, or a stage's keyword.
/// After `@` the parentheses are optional, and the span includes the `@` while the name's does not.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub name: Name,
    pub arguments: Vec<Argument>,
    pub span: Span,
}

/// `value` or `name: value`. The two kinds may come in any order.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    /// Includes any parentheses around it, which have no node.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Null,
    Boolean(bool),
    /// The digits as written (`3`, `0.10`, `1e6`). A minus sign is a [`UnaryOp::Negate`] around them.
    Number(String),
    /// `30s`, in milliseconds.
    Duration(u64),
    String(Str),
    /// A positional argument of `@cascade`.
    Model(ModelId),
    /// Any bare word is a path too: `JSON`, `drop`, `auto`, `Env.KEY`.
    Path(Path),
    List(Vec<Expr>),
    Object(Vec<(Name, Expr)>),
    /// `size(xs)`
    Call(Box<Call>),
    /// `first(xs).title`: a path into a value that has no name.
    Access {
        base: Box<Expr>,
        segments: Vec<Segment>,
    },
    /// `line => line.amount`. It is read only as an argument.
    Lambda {
        parameter: Name,
        body: Box<Expr>,
    },
    Unary {
        op: UnaryOp,
        operand: Box<Expr>,
    },
    Binary {
        op: BinaryOp,
        op_span: Span,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Not,
    Negate,
}

/// From loosest to tightest: `||`, `&&`, comparisons and `in`, `??`, `+ -`, `* /`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Coalesce,
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl BinaryOp {
    /// The operator as it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Or => "||",
            Self::And => "&&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::In => "in",
            Self::Coalesce => "??",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
        }
    }
}

/// `ticket.items.0.name`
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub root: Name,
    pub segments: Vec<Segment>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    /// `.name` or `."due-date"`. After a dot with nothing behind it, the name is missing.
    Field(Name),
    /// `.0`
    Index(u32, Span),
    /// `.*`
    Wildcard(Span),
}

/// A string literal, with escapes read, common indent removed and line ends made `\n`.
#[derive(Clone, Debug, PartialEq)]
pub struct Str {
    /// No text part is empty and no two are adjacent.
    pub parts: Vec<StrPart>,
    /// Its last line held only a tag, so the line end before that one is not part of its value.
    pub ends_in_tag_line: bool,
    /// Includes the quotes.
    pub span: Span,
}

impl Str {
    /// A string with no placeholder.
    pub fn of(text: String, span: Span) -> Self {
        let parts = (!text.is_empty()).then_some(StrPart::Text(text)).into_iter().collect();
        Self { parts, ends_in_tag_line: false, span }
    }

    /// Its text, if it has no placeholder.
    pub fn plain(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [] => Some(""),
            [StrPart::Text(text)] => Some(text),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum StrPart {
    Text(String),
    /// `{{value}}`. The span includes the braces. In `{{}}` the value is a path whose root is missing.
    Placeholder {
        value: Expr,
        span: Span,
    },
    /// `{{#if a}}…{{#else if b}}…{{#else}}…{{/if}}`. The span is that of the opening tag.
    If {
        arms: Vec<TextArm>,
        span: Span,
    },
    /// `{{#for item in list}}…{{/for}}`. The span is that of the opening tag.
    For {
        item: Name,
        list: Expr,
        body: Vec<StrPart>,
        span: Span,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct TextArm {
    /// `None` for `{{#else}}`.
    pub condition: Option<Expr>,
    pub body: Vec<StrPart>,
}

/// `test "name" { … }`
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    /// The text between the quotes.
    pub name: Name,
    pub statements: Vec<TestStatement>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TestStatement {
    pub kind: TestStatementKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TestStatementKind {
    Mock(Mock),
    /// `run Pipeline(arguments)`
    Run(Call),
    /// `expect (condition)`
    Expect(Expr),
    /// `expect error SchemaValidationError`
    ExpectError(Name),
    /// `expect halted`
    ExpectHalted,
}

/// `eval "name" { … }`
#[derive(Clone, Debug, PartialEq)]
pub struct Eval {
    /// The text between the quotes.
    pub name: Name,
    pub statements: Vec<EvalStatement>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EvalStatement {
    pub kind: EvalStatementKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EvalStatementKind {
    /// `rows "./tickets.csv" as row: Labelled`. The binding is `None` only after a syntax error.
    Rows {
        path: Name,
        binding: Option<(Name, Type)>,
    },
    Mock(Mock),
    /// `run Pipeline(arguments)`
    Run(Call),
    /// `score name: value`
    Score {
        name: Name,
        value: Expr,
    },
    /// `expect (condition)`
    Expect(Expr),
}

/// `mock Target => reply calls [mark_done]`
#[derive(Clone, Debug, PartialEq)]
pub struct Mock {
    /// An agent, a tool, `yield` or `listen`.
    pub target: Name,
    /// `mock Db.query => …`
    pub method: Option<Name>,
    pub reply: MockReply,
    /// Each is a path (`mark_done`, `Db.query`) or a call with arguments, unless it is wrong.
    pub calls: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MockReply {
    Value(Expr),
    /// `error ProviderError`
    Error(Name),
}

/// What is typed at one prompt of the REPL.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// Also what a blank entry is, with no declaration.
    Declarations(Module),
    /// An expression, stages, or both.
    Body(Body),
}
