//! The shape of each declaration and stage on the page.

use std::mem::discriminant;

use super::inline::Commas;
use super::layout::Op;
use super::writer::{Gap, Writer};
use crate::Span;
use crate::ast::{
    Binding, Declaration, DeclarationKind, EvalStatement, EvalStatementKind, ExprKind, Module, Parameter, Pipeline,
    Policy, Stage, StageKind, Step, Type,
};
use crate::lexer::Kind;

impl Writer<'_> {
    pub fn module(&mut self, module: &Module) {
        let mut previous = None;
        for declaration in &module.declarations {
            let kind = &declaration.kind;
            let is_short = match kind {
                DeclarationKind::Tool(tool) => tool.methods.is_empty(),
                _ => matches!(kind, DeclarationKind::Use(_) | DeclarationKind::Alias(_)),
            };
            let sort = (discriminant(kind), is_short);
            let follows_its_like = previous.replace(sort) == Some(sort);
            self.gap(if is_short && follows_its_like { Gap::Paragraph } else { Gap::Blank });
            self.declaration(declaration);
        }
        self.gap(Gap::Paragraph);
    }

    fn declaration(&mut self, declaration: &Declaration) {
        for directive in &declaration.directives {
            let models =
                directive.arguments.iter().filter(|argument| matches!(argument.value.kind, ExprKind::Model(_)));
            self.models.extend(models.map(|model| model.span.start));
            self.phrase(directive.span.end);
            self.gap(Gap::Hard);
        }
        self.token();
        self.token_after(Gap::Space);
        let end = declaration.span.end;
        match &declaration.kind {
            DeclarationKind::Use(_) => {
                self.gap(Gap::Space);
                self.bracketed(Commas::Trailing);
            }
            DeclarationKind::Schema(schema) => self.block(Commas::Never, |writer, index| {
                writer.token();
                let field = &schema.fields[index];
                writer.typed(field.ty.span.end, field.span.end);
            }),
            DeclarationKind::Alias(_) => {
                self.token_after(Gap::Space);
                self.ty(end);
            }
            DeclarationKind::Policy(policy) => self.policy(policy),
            DeclarationKind::Agent(agent) => {
                self.models.extend(agent.model.iter().map(|model| model.span.start));
                self.agent(end);
            }
            DeclarationKind::Tool(tool) if !tool.methods.is_empty() => {
                // The colon and `Host`.
                (0..2).for_each(|_| self.token_after(Gap::Space));
                self.block(Commas::Never, |writer, index| {
                    let method = &tool.methods[index];
                    writer.token();
                    writer.token_after(Gap::Space);
                    writer.signature(&method.parameters, method.returns.as_ref());
                });
            }
            DeclarationKind::Tool(_) => {
                self.token_after(Gap::Space);
                self.spaced_phrase(end);
            }
            DeclarationKind::Pipeline(pipeline) => self.pipeline(pipeline),
            DeclarationKind::Test(test) => self.block(Commas::Never, |writer, index| {
                writer.token();
                writer.spaced_phrase(test.statements[index].span.end);
            }),
            DeclarationKind::Eval(eval) => {
                self.block(Commas::Never, |writer, index| writer.eval_statement(&eval.statements[index]));
            }
            // Text with a syntax error is never formatted.
            DeclarationKind::Error(_) => {}
        }
    }

    fn eval_statement(&mut self, statement: &EvalStatement) {
        self.token();
        match statement.kind {
            EvalStatementKind::Rows { .. } => {
                // The path, `as` and the row's name.
                (0..3).for_each(|_| self.token_after(Gap::Space));
                self.annotation(statement.span.end);
            }
            EvalStatementKind::Score { .. } => {
                self.token_after(Gap::Space);
                self.token_after(Gap::Tight);
                self.spaced_phrase(statement.span.end);
            }
            _ => self.spaced_phrase(statement.span.end),
        }
    }

    fn spaced_phrase(&mut self, end: u32) {
        self.gap(Gap::Space);
        self.group(|writer| writer.phrase(end));
    }

    /// Writes `: Type`, and `= default` if that comes before `end`.
    fn typed(&mut self, type_end: u32, end: u32) {
        self.annotation(type_end);
        if self.next().start < end {
            self.token_after(Gap::Space);
            self.spaced_phrase(end);
        }
    }

    /// Braces with one item a line.
    fn block(&mut self, commas: Commas, item: impl FnMut(&mut Self, usize)) {
        self.gap(Gap::Space);
        self.list(Gap::Hard, Gap::Paragraph, commas, item);
    }

    fn policy(&mut self, policy: &Policy) {
        self.token_after(Gap::Tight);
        self.indented(|writer| {
            writer.gap(Gap::Hard);
            writer.group(|writer| {
                for (index, rule) in policy.rules.iter().enumerate() {
                    if index > 0 {
                        writer.token_after(Gap::Line);
                        writer.gap(Gap::Space);
                    }
                    writer.phrase(rule.span.end);
                }
            });
            writer.hanging_comments();
        });
    }

    fn agent(&mut self, end: u32) {
        self.gap(Gap::Space);
        self.bracketed(Commas::Trailing);
        self.indented(|writer| {
            while writer.next().start < end {
                writer.token_after(Gap::Hard);
                writer.token_after(Gap::Space);
                while writer.next().kind == Kind::Comma {
                    writer.end_item(Some(Op::Text(",")));
                    writer.token_after(Gap::Space);
                }
            }
            writer.hanging_comments();
        });
    }

    fn signature(&mut self, parameters: &[Parameter], returns: Option<&Type>) {
        self.gap(Gap::Tight);
        self.list(Gap::Soft, Gap::Line, Commas::Trailing, |writer, index| {
            let parameter = &parameters[index];
            writer.token();
            writer.typed(parameter.ty.span.end, parameter.span.end);
        });
        if let Some(returns) = returns {
            self.token_after(Gap::Space);
            self.ty(returns.span.end);
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        self.signature(&pipeline.parameters, pipeline.returns.as_ref());
        self.token_after(Gap::Tight);
        self.indented(|writer| match &pipeline.body.start {
            Some(start) => {
                writer.gap(Gap::Hard);
                writer.group(|writer| writer.phrase(start.span.end));
                writer.indented(|writer| writer.stages(&pipeline.body.stages));
            }
            None => match pipeline.body.stages.split_first() {
                Some((opening_call, later)) if !writer.next().kind.is_stage() => {
                    writer.gap(Gap::Hard);
                    writer.phrase(before_type(&opening_call.binding, opening_call.span));
                    writer.bound_type(&opening_call.binding);
                    writer.indented(|writer| writer.stages(later));
                }
                _ => writer.stages(&pipeline.body.stages),
            },
        });
    }

    fn stages(&mut self, stages: &[Stage]) {
        for stage in stages {
            self.token_after(if stage.kind == StageKind::Name { Gap::Space } else { Gap::Paragraph });
            let end = before_type(&stage.binding, stage.span);
            match &stage.kind {
                StageKind::Branch(arms) => self.block(Commas::Trailing, |writer, index| writer.step(&arms[index].step)),
                StageKind::FanOut(steps) => {
                    self.gap(Gap::Space);
                    self.list(Gap::Line, Gap::Line, Commas::Trailing, |writer, index| writer.step(&steps[index]));
                }
                StageKind::Each(each) => {
                    self.gap(Gap::Space);
                    self.arrow_to(&each.step, end);
                }
                _ => {}
            }
            if self.next().start < end {
                self.spaced_phrase(end);
            }
            self.bound_type(&stage.binding);
        }
        self.hanging_comments();
    }

    /// Writes up to the end of a step between braces, with the arm's condition if one comes first.
    fn step(&mut self, step: &Step) {
        let end = before_type(&step.binding, step.span);
        if self.next().start < step.span.start {
            self.arrow_to(step, end);
        } else {
            self.phrase(end);
        }
        self.bound_type(&step.binding);
    }

    /// Writes `… => Call()`. A long line breaks after the arrow before it breaks either side.
    fn arrow_to(&mut self, step: &Step, end: u32) {
        self.group(|writer| writer.phrase(step.span.start));
        self.group(|writer| {
            writer.indented(|writer| {
                writer.gap(Gap::Line);
                writer.phrase(end);
            });
        });
    }

    fn bound_type(&mut self, binding: &Option<Binding>) {
        let Some(Binding { ty, rules, .. }) = binding else { return };
        ty.iter().for_each(|ty| self.annotation(ty.span.end));
        self.group(|writer| {
            writer.indented(|writer| {
                for rule in rules {
                    writer.gap(Gap::Line);
                    writer.phrase(rule.span.end);
                }
            });
        });
    }
}

/// Where a stage or step ends, leaving out its binding's type, which is spaced by other rules.
fn before_type(binding: &Option<Binding>, whole: Span) -> u32 {
    binding.as_ref().map_or(whole.end, |binding| binding.name.span.end)
}
