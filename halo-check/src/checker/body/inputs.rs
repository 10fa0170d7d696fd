//! Inputs of an agent call that do not do what they seem to: a setting that would only be pasted
//! into the prompt, and a piped value of which the model would see only a part.

use halo_syntax::ast::{self, Name};
use halo_syntax::{MAX_NESTING, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Body;
use super::flow::Identity;
use crate::checker::agent::SETTINGS;
use crate::checker::arguments::{bare_word, items, number_text};
use crate::diagnostic::{Fix, codes};
use crate::ir::{Extra, Type, TypeId};

/// Settings of other libraries, in lower case and without underscores, and what to do in Halo.
const FOREIGN_SETTINGS: &[(&str, &str)] = &[
    ("model modelid modelname", "name the model where the agent is declared, or run with `--model`"),
    (
        "system systemprompt systemmessage systeminstruction systeminstructions",
        "write `system \"…\"` where the agent is declared, or give this call an instruction",
    ),
    (
        "responseformat responseschema responsemimetype responsemodel jsonmode",
        "give the reply a type, as in `as name: Type`",
    ),
    ("toolchoice paralleltoolcalls", "write `tool: T` to call a tool first, or `tools: [T]` to offer it"),
    ("maxretries numretries", "write `@retry(n)` before the agent or the pipeline"),
    ("apikey apibase extraheaders extrabody", "set up the provider in `halo.toml`"),
    (TOKEN_LIMITS, "write `max_tokens`"),
    ("stopsequence stopsequences", "write `stop`"),
    ("reasoningeffort thinkingbudget thinkinglevel budgettokens", "write `effort`"),
    (
        "topk minp frequencypenalty presencepenalty repetitionpenalty repeatpenalty logitbias logprobs toplogprobs \
         numctx servicetier cachecontrol safetysettings",
        "remove it",
    ),
];

const TOKEN_LIMITS: &str = "maxoutputtokens maxcompletiontokens maxnewtokens numpredict";

/// These are everyday names for data too, so only a literal shows that a setting was meant.
const FOREIGN_SETTINGS_IF_LITERAL: &[(&str, &str)] = &[
    ("timeout", "write `@timeout(…)` before the agent or the pipeline"),
    ("retry retries", "write `@retry(n)` before the agent or the pipeline"),
    ("effort reasoning thinking", "write `effort`"),
    ("verbosity stream", "remove it"),
];

/// Settings whose names are everyday names for data too.
const EVERYDAY_SETTINGS: [&str; 2] = ["effort", "stop"];

impl Body<'_, '_> {
    /// Whether this is data, as in `stop: trip.stop`. In the first edition these names set nothing at all.
    pub(super) fn is_input_named_as_setting(&self, argument: &ast::Argument) -> bool {
        let is_written_out = |value: &ast::Expr| match bare_word(value) {
            Some(word) => word.text != "current" && !self.locals.contains_key(&word.text),
            None => is_literal(value),
        };
        argument.name.as_ref().is_some_and(|name| EVERYDAY_SETTINGS.contains(&name.text.as_str()))
            && (self.checker.edition.is_first() || !items(&argument.value).iter().all(is_written_out))
    }

    /// Any name that is no setting makes an input, which would reach the model and set nothing.
    pub(super) fn refuse_setting_as_input(&mut self, name: &Name, value: &ast::Expr, ty: TypeId) {
        if self.is_data(value, ty) {
            return;
        }
        let word = name.text.to_lowercase().replace(['_', '-'], "");
        let is_among = |words: &str| words.split(' ').any(|known| known == word);
        let own = SETTINGS.iter().map(|(setting, _)| *setting).find(|setting| setting.replace('_', "") == word);
        let own = own.filter(|setting| *setting != "effort");
        let literal_only = FOREIGN_SETTINGS_IF_LITERAL.iter().filter(|_| is_literal(value));
        let foreign = FOREIGN_SETTINGS.iter().chain(literal_only).find(|(words, _)| is_among(words));
        let advice = match (own, foreign) {
            (Some("stop"), _) => "write `stop` with a string literal, or a list of them".into(),
            (Some(setting), _) => format!("write `{setting}`"),
            (None, Some((_, advice))) => (*advice).into(),
            (None, None) => return self.refuse_misspelt_setting(name, value),
        };
        let message = format!("`{}` is not a setting of a call, so it would only be pasted into the prompt", name.text);
        let report = self.checker.report(codes::SETTING_AS_INPUT, name.span, message);
        report.help(format!("{advice}; if it is meant as an input, give it another name"));
        let meant = own.or(is_among(TOKEN_LIMITS).then_some("max_tokens")).filter(|_| number_text(value).is_some());
        if let Some(setting) = meant {
            report.fixes.push(Fix { span: name.span, replacement: setting.into() });
        } else if word.starts_with("system") && matches!(value.kind, ast::ExprKind::String(_)) {
            let label = Span::new(name.span.file, name.span.start, value.span.start);
            report.fixes.push(Fix { span: label, replacement: String::new() });
        }
    }

    /// A record or a field of one, as in `model: car.model`.
    fn is_data(&self, value: &ast::Expr, ty: TypeId) -> bool {
        let ast::ExprKind::Path(path) = &value.kind else { return false };
        let types = &self.checker.types;
        path.segments.len() > if path.root.text == "context" { 2 } else { 0 }
            || matches!(types[types.without_null(ty)], Type::Schema(_) | Type::Error)
    }

    fn refuse_misspelt_setting(&mut self, name: &Name, value: &ast::Expr) {
        let long_settings =
            SETTINGS.iter().map(|(setting, _)| *setting).filter(|setting| setting.contains('_') || setting.len() > 8);
        let is_near = |setting: &String| strsim::osa_distance(setting, &name.text.to_lowercase()) <= 2;
        let meant = number_text(value).and_then(|_| self.checker.nearest(&name.text, long_settings)).filter(is_near);
        let Some(setting) = meant else { return };
        self.checker
            .report(codes::UNEXPECTED_ARGUMENT, name.span, format!("`{}` is not a setting of an agent", name.text))
            .suggest(Some(setting));
    }

    /// For a call whose arguments read the flowing value, which is then not added to them.
    pub(super) fn refuse_partly_sent_input(&mut self, written: &ast::Call) {
        let (Some(identity), Some(last)) = (self.current.identity, written.arguments.last()) else { return };
        let shown: FxHashSet<_> = self.flows.shown.iter().copied().collect();
        if self.checker.broken || self.is_shown(identity, self.current.ty, &shown, &mut FxHashMap::default(), 0) {
            return;
        }
        let still_names_it = |name: &&smol_str::SmolStr| {
            self.locals.get(*name).is_some_and(|local| local.flow.identity == Some(identity))
        };
        let name = self.flows.names.get(&identity).filter(still_names_it).map_or("current", |name| name.as_str());
        let message = format!("`{name}` is piped into this call, but the model would see only part of it");
        let help =
            format!("add `input: {name}` to send all of it, or `input: null` to send only what the arguments read");
        let fixes =
            [name, "null"].map(|input| Fix { span: last.span.after(), replacement: format!(", input: {input}") });
        let callee = written.callee.span.to(written.method.as_ref().unwrap_or(&written.callee).span);
        self.checker.report(codes::PARTLY_SENT_INPUT, callee, message).help(help).fixes.extend(fixes);
    }

    /// Whether all of the value is shown: as a whole, inside something larger, or piece by piece.
    fn is_shown(
        &self,
        value: Identity,
        ty: TypeId,
        shown: &FxHashSet<Identity>,
        known: &mut FxHashMap<Identity, bool>,
        depth: usize,
    ) -> bool {
        if ty == TypeId::ERROR || self.flows.enclosing(value).any(|whole| shown.contains(&whole)) {
            return true;
        }
        if let Some(answer) = known.get(&value).copied().or((depth == MAX_NESTING).then_some(false)) {
            return answer;
        }
        let types = &self.checker.types;
        let mut has =
            |part: Option<Identity>, ty| part.is_some_and(|part| self.is_shown(part, ty, shown, known, depth + 1));
        let part = |step: &str| self.flows.known_part(value, step);
        let branches = self.flows.branches.get(&value);
        let answer = branches.is_some_and(|branches| {
            (0..).zip(branches).all(|(index, branch): (usize, _)| {
                has(branch.identity, branch.ty) || has(part(&index.to_string()), branch.ty)
            })
        }) || match types[types.without_null(ty)] {
            Type::Array(item) => has(part("*"), item),
            Type::Schema(id) => {
                let schema = &types.table[id];
                has(part("*"), TypeId::ANY)
                    || schema.extra != Extra::Keep && schema.fields.iter().all(|field| has(part(&field.name), field.ty))
            }
            _ => has(part("*"), TypeId::ANY),
        };
        known.insert(value, answer);
        answer
    }
}

fn is_literal(value: &ast::Expr) -> bool {
    match &value.kind {
        ast::ExprKind::String(text) => text.plain().is_some(),
        ast::ExprKind::Object(entries) => entries.iter().all(|(_, value)| is_literal(value)),
        ast::ExprKind::Boolean(_) | ast::ExprKind::Number(_) | ast::ExprKind::Duration(_) => true,
        _ => false,
    }
}
