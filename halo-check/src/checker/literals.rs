//! Follows string literals to where their text ends up, through bindings, loops and pipelines. A
//! `null` placeholder is empty in prose, but `"users/{{id}}"` must never become `users/`; and the
//! tags of another template language are harmless in a file, but not in a prompt.

use halo_syntax::Span;
use rustc_hash::FxHashSet;

use super::Checker;
use super::taint::Carrier;
use crate::diagnostic::{Diagnostic, Fix, codes};

#[derive(Default)]
pub(super) struct Literals {
    /// Those with a placeholder.
    pub templates: Vec<(Carrier, Span)>,
    /// What is to be reported of one if it reaches a prompt or an address.
    pub suspect: Vec<(Carrier, Diagnostic)>,
    pub prompts: Vec<Carrier>,
    /// Arguments that say what a tool acts on: a path, a URL, a command.
    pub addresses: Vec<Carrier>,
    /// The templates that are known to reach an address.
    pub in_addresses: FxHashSet<Span>,
}

impl Checker<'_> {
    /// Says whether any template reaches an address, and so has to be lowered again.
    pub(super) fn find_literals_in_addresses(&mut self) -> bool {
        if self.literals.templates.is_empty() || self.literals.addresses.is_empty() {
            return false;
        }
        let is_in_address = self.taint.leading_to(self.literals.addresses.clone());
        let found = self.literals.templates.iter().filter(|(carrier, _)| is_in_address(*carrier));
        self.literals.in_addresses = found.map(|(_, span)| *span).collect();
        !self.literals.in_addresses.is_empty()
    }

    pub(super) fn report_suspect_literals(&mut self) {
        let Literals { suspect, prompts, addresses, .. } = std::mem::take(&mut self.literals);
        if suspect.is_empty() {
            return;
        }
        let (is_in_prompt, is_in_address) = (self.taint.leading_to(prompts), self.taint.leading_to(addresses));
        for (carrier, report) in suspect {
            // A command or a tool's argument may well hold a template for the tool to fill.
            if is_in_prompt(carrier) || is_in_address(carrier) && !report.is_error() {
                self.diagnostics.push(report);
            }
        }
    }

    /// A report of the first tag such as `{% if vip %}` in the literal at `span`.
    pub(super) fn template_tag(&self, span: Span) -> Option<Diagnostic> {
        let written = self.source(span);
        let opens_tag = |(start, _): &(usize, &str)| {
            let inside = written[start + 2..].trim_start_matches(['-', '+']).trim_start();
            inside.starts_with(|first: char| first.is_ascii_alphabetic())
        };
        let (start, _) = written.match_indices("{%").find(opens_tag)?;
        let end = start + written[start..].find("%}")? + 2;
        let message = "Halo does not run this tag, so the model would be sent it as text";
        let mut report = Diagnostic::new(codes::TEMPLATE_TAG, within(span, start, end), message);
        report.help(
            "write `{{#if condition}}…{{/if}}` or `{{#for item in list}}…{{/for}}`; to send the tag itself, write `\\u{7b}%`",
        );
        Some(report)
    }

    /// A report of each `{name}` in the literal at `span` where `is_in_scope(name)`.
    pub(super) fn single_braces(&self, span: Span, is_in_scope: impl Fn(&str) -> bool) -> Vec<Diagnostic> {
        let written = self.source(span);
        let report = |(start, _): (usize, &str)| {
            let (before, rest) = (&written[..start], &written[start + 1..]);
            let length = rest.find(|next: char| !next.is_alphanumeric() && next != '_' && next != '.')?;
            let path = &rest[..length];
            let is_single = rest[length..].starts_with('}') && !before.ends_with('{') && !before.ends_with("\\u");
            if !is_single || path.ends_with('.') || !is_in_scope(path.split('.').next()?) {
                return None;
            }
            let (end, meant) = (start + length + 2, ["{{", path, "}}"].concat());
            let message = format!("single braces are text, so `{path}` is not filled in");
            let mut report = Diagnostic::new(codes::SINGLE_BRACES, within(span, start, end), message);
            report.suggest(Some(meant.clone()));
            // The sign is either JavaScript's or that of a price.
            if before.ends_with('$') {
                report.fixes.insert(0, Fix { span: within(span, start - 1, end), replacement: meant });
            }
            Some(report)
        };
        written.match_indices('{').filter_map(report).collect()
    }
}

/// Part of `span`, by offsets from its start.
pub(super) fn within(span: Span, start: usize, end: usize) -> Span {
    Span::new(span.file, span.start + start as u32, span.start + end as u32)
}
