//! Moves a tree along its file, for when text before it was edited.
//!
//! Every field and variant is named here, so a node cannot gain a span that stays behind.

use smol_str::SmolStr;

use crate::Span;
use crate::ast::*;

pub(crate) trait Shift {
    fn shift(&mut self, bytes: i32);
}

impl Shift for Span {
    fn shift(&mut self, bytes: i32) {
        self.start = self.start.saturating_add_signed(bytes);
        self.end = self.end.saturating_add_signed(bytes);
    }
}

impl<T: Shift> Shift for Vec<T> {
    fn shift(&mut self, bytes: i32) {
        self.iter_mut().for_each(|item| item.shift(bytes));
    }
}

impl<T: Shift> Shift for Option<T> {
    fn shift(&mut self, bytes: i32) {
        self.iter_mut().for_each(|item| item.shift(bytes));
    }
}

impl<T: Shift> Shift for Box<T> {
    fn shift(&mut self, bytes: i32) {
        T::shift(self, bytes);
    }
}

impl<T: Shift> Shift for (Name, T) {
    fn shift(&mut self, bytes: i32) {
        self.0.shift(bytes);
        self.1.shift(bytes);
    }
}

macro_rules! spanless {
    ($($leaf:ty),*) => {$(
        impl Shift for $leaf {
            fn shift(&mut self, _: i32) {}
        }
    )*};
}

macro_rules! structs {
    ($($node:ident { $($field:ident),* })*) => {$(
        impl Shift for $node {
            fn shift(&mut self, bytes: i32) {
                let Self { $($field),* } = self;
                $($field.shift(bytes);)*
            }
        }
    )*};
}

macro_rules! enums {
    ($($node:ident { $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* })*) => {$(
        impl Shift for $node {
            fn shift(&mut self, bytes: i32) {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        $($($item.shift(bytes);)*)?
                        $($($field.shift(bytes);)*)?
                    }
                )*}
            }
        }
    )*};
}

spanless!(bool, u32, u64, String, SmolStr, UnaryOp, BinaryOp);

structs! {
    Name { text, span }
    Declaration { docs, directives, kind, broken, span }
    Use { path, imports }
    Import { name, alias }
    Schema { name, fields }
    Field { docs, name, ty, default, span }
    Alias { name, ty }
    Type { kind, span }
    Policy { name, rules }
    Agent { name, model, settings, system, equips, requires }
    ModelId { text, span }
    Tool { name, provider, methods }
    Method { docs, writes, name, parameters, returns, span }
    Pipeline { name, parameters, returns, body }
    Parameter { docs, name, ty, default, span }
    Body { start, stages, span }
    Stage { kind, binding, span }
    Step { call, requires, catch, binding, span }
    Binding { name, ty, rules }
    Arm { condition, step, span }
    Each { item, list, options, step }
    Call { callee, method, arguments, span }
    Invocation { name, arguments, span }
    Argument { name, value, span }
    Expr { kind, span }
    Path { root, segments, span }
    Str { parts, ends_in_tag_line, span }
    TextArm { condition, body }
    Test { name, statements }
    TestStatement { kind, span }
    Eval { name, statements }
    EvalStatement { kind, span }
    Mock { target, method, reply, calls }
}

enums! {
    DeclarationKind {
        Use(it), Schema(it), Alias(it), Policy(it), Agent(it), Tool(it), Pipeline(it), Test(it), Eval(it), Error(it)
    }
    TypeKind { Named { name, arguments }, Literal { text, docs }, Union(it), Optional(it), Constrained { inner, constraints }, Error }
    StageKind { Call(it), Gate(it), Branch(it), FanOut(it), Each(it), Loop(it), Until(it), Yield(it), Listen(it), Name, Error }
    ExprKind {
        Null, Boolean(it), Number(it), Duration(it), String(it), Model(it), Path(it), List(it), Object(it), Call(it),
        Access { base, segments }, Lambda { parameter, body }, Unary { op, operand },
        Binary { op, op_span, left, right }, Error
    }
    Segment { Field(it), Index(index, span), Wildcard(it) }
    StrPart { Text(it), Placeholder { value, span }, If { arms, span }, For { item, list, body, span } }
    TestStatementKind { Mock(it), Run(it), Expect(it), ExpectError(it), ExpectHalted }
    EvalStatementKind { Rows { path, binding }, Mock(it), Run(it), Score { name, value }, Expect(it) }
    MockReply { Value(it), Error(it) }
}
