//! Classifies text for colouring. It works from tokens alone, so it is steady on unfinished text.

use std::ops::Range;

use crate::MAX_SOURCE_BYTES;
use crate::lexer::outline::DECLARATION_KEYWORDS;
use crate::lexer::placeholder::{Tag, split_keyword};
use crate::lexer::string::{self, Piece};
use crate::lexer::{Kind, Token, lex};
use crate::parser::model_id_length;

/// How a run of text is coloured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Highlight {
    Keyword,
    /// A capitalised name: a type, agent, policy, rule, tool or pipeline.
    Type,
    /// A lowercase name that is called.
    Function,
    /// A field, or an argument's name.
    Property,
    Variable,
    /// `@name`
    Directive,
    /// Strings and model ids.
    String,
    /// A placeholder inside a string, or the braces of a tag.
    Placeholder,
    /// Numbers and durations.
    Number,
    Operator,
    Punctuation,
    Comment,
    DocComment,
}

type Runs = Vec<(Range<usize>, Highlight)>;

/// Classifies any text, comments included, as byte ranges that are in order and do not overlap.
/// Text past [`MAX_SOURCE_BYTES`] gets none.
pub fn highlight(text: &str) -> Vec<(Range<usize>, Highlight)> {
    if text.len() > MAX_SOURCE_BYTES {
        return Vec::new();
    }
    let lexed = lex(text);
    let tokens = &lexed.tokens;
    let mut runs = Runs::with_capacity(tokens.len() + lexed.comments.len());
    // The index of the `)` of the `@cascade(` that is open.
    let mut cascade_end = 0;
    let mut index = 0;
    while tokens[index].kind != Kind::End {
        let token = &tokens[index];
        let before = |back: usize| index.checked_sub(back).map_or("", |index| &text[tokens[index].range()]);
        if token.kind == Kind::OpenParen && before(1) == "cascade" && before(2) == "@" {
            cascade_end = token.partner.unwrap_or(0) as usize;
        }
        if token.kind == Kind::Word && (index < cascade_end || before(1) == "[" && before(3) == "agent") {
            index += model_id_length(&tokens[index..]);
            runs.push((token.start as usize..tokens[index - 1].end as usize, Highlight::String));
            continue;
        }
        match token.kind {
            Kind::Word => {
                runs.push((token.range(), word(&text[token.range()], token, before(1), &tokens[index + 1..])))
            }
            kind if kind.is_string() => string_runs(text, token, &mut runs),
            Kind::Unknown => {}
            kind => runs.push((token.range(), symbol(kind))),
        }
        index += 1;
    }
    runs.extend(lexed.comments.iter().map(|comment| (comment.range(), symbol(comment.kind))));
    runs.sort_by_key(|(range, _)| range.start);
    runs
}

fn word(word: &str, token: &Token, before: &str, following: &[Token]) -> Highlight {
    let (next, after_next) = (&following[0], following.get(1).map(|token| token.kind));
    let leads = next.kind == Kind::Word || next.kind.is_string();
    let is_keyword = match word {
        "true" | "false" | "null" | "as" | "in" | "else" | "requires" | "equips" | "catch" => true,
        "each" | "loop" | "until" | "yield" | "listen" => before.starts_with(['|', '~']) || before == "mock",
        "system" | "mock" | "run" | "error" => leads,
        "expect" => leads || next.kind == Kind::OpenParen,
        "eval" => token.declares,
        "rows" => token.starts_line && next.kind.is_string() && !next.starts_line,
        "score" => token.starts_line && next.kind == Kind::Word && after_next == Some(Kind::Colon),
        "read" | "write" => next.kind == Kind::Word && !next.starts_line && after_next == Some(Kind::OpenParen),
        "halted" => before == "expect",
        "calls" => next.kind == Kind::OpenBracket,
        _ => token.declares || leads && !next.starts_line && DECLARATION_KEYWORDS.contains(&word),
    };
    let capitalised = word.starts_with(char::is_uppercase);
    match (before, next.kind) {
        ("@", _) => Highlight::Directive,
        (".", Kind::OpenParen) => Highlight::Function,
        (".", _) => Highlight::Property,
        _ if capitalised => Highlight::Type,
        ("as", _) => Highlight::Variable,
        (_, Kind::Colon) => Highlight::Property,
        _ if is_keyword => Highlight::Keyword,
        (_, Kind::OpenParen) => Highlight::Function,
        _ => Highlight::Variable,
    }
}

fn string_runs(text: &str, token: &Token, runs: &mut Runs) {
    let Range { start, end } = token.range();
    let mut from = start;
    string::read(&text[start..end], token.kind == Kind::String, |piece, written| {
        if matches!(piece, Piece::Placeholder(_) | Piece::Tag(_)) {
            if from < start + written.start {
                runs.push((from..start + written.start, Highlight::String));
            }
            from = start + written.end;
            match piece {
                Piece::Tag(tag) => tag_runs(&text[start..end], start, &tag, runs),
                _ => runs.push((start + written.start..from, Highlight::Placeholder)),
            }
        }
    });
    if from < end {
        runs.push((from..end, Highlight::String));
    }
}

/// The inside of a tag is code. `start` is where the string that holds it starts.
fn tag_runs(literal: &str, start: usize, tag: &Tag, runs: &mut Runs) {
    let (open, close) = (start + tag.inside.start, start + tag.inside.end);
    let source = tag.source(literal);
    let (keyword, mut code) = split_keyword(&source);
    let mut keywords = source.len() - code.len() - keyword.len()..source.len() - code.len();
    if keyword == "#else"
        && let Some(condition) = code.trim_start().strip_prefix("if")
    {
        (code, keywords.end) = (condition, source.len() - condition.len());
    }
    runs.extend([open - 2..open, close..close + 2].map(|braces| (braces, Highlight::Placeholder)));
    runs.extend((!keywords.is_empty()).then_some((open + keywords.start..open + keywords.end, Highlight::Keyword)));
    let at = close - code.len();
    runs.extend(highlight(code).into_iter().map(|(range, kind)| (at + range.start..at + range.end, kind)));
}

fn symbol(kind: Kind) -> Highlight {
    match kind {
        Kind::Number => Highlight::Number,
        Kind::At => Highlight::Directive,
        Kind::DocComment => Highlight::DocComment,
        Kind::LineComment | Kind::BlockComment | Kind::HashComment | Kind::OpenComment => Highlight::Comment,
        Kind::Comma | Kind::Colon | Kind::Semicolon | Kind::Dot => Highlight::Punctuation,
        _ if kind.is_opener() || kind.is_closer() => Highlight::Punctuation,
        _ => Highlight::Operator,
    }
}
