//! Finds where declarations start and which brackets pair, before parsing. With these known, a
//! mistake cannot swallow the next declaration, and recovery knows where a list really ends.

use crate::lexer::{Kind, Token};

pub(crate) const DECLARATION_KEYWORDS: [&str; 9] =
    ["schema", "type", "policy", "agent", "tool", "pipeline", "use", "test", "eval"];

/// Sets [`Token::declares`] and [`Token::partner`].
pub(crate) fn mark(text: &str, tokens: &mut [Token]) {
    let mut open: Vec<(usize, usize)> = Vec::new();
    // How many of each shape `open` holds, so that a stray closer costs no search.
    let mut counts = [0usize; 3];
    for index in 0..tokens.len() {
        let kind = tokens[index].kind;
        let shape = match kind {
            Kind::OpenParen | Kind::CloseParen => 0,
            Kind::OpenBracket | Kind::CloseBracket => 1,
            Kind::OpenBrace | Kind::CloseBrace => 2,
            Kind::Word if declares(text, &tokens[index..]) => {
                tokens[index].declares = true;
                open.clear();
                counts = [0; 3];
                continue;
            }
            _ => continue,
        };
        if kind.is_opener() {
            open.push((index, shape));
            counts[shape] += 1;
        } else if counts[shape] > 0 {
            while let Some((opener, its_shape)) = open.pop() {
                counts[its_shape] -= 1;
                if its_shape == shape {
                    tokens[opener].partner = Some(index as u32);
                    tokens[index].partner = Some(opener as u32);
                    break;
                }
            }
        }
    }
}

/// Keywords are also ordinary names (`tool: T`, `x.schema`), so what follows has to decide.
fn declares(text: &str, tokens: &[Token]) -> bool {
    let [keyword, name, ..] = tokens else { return false };
    if name.kind != Kind::Word && !name.kind.is_string() {
        return false;
    }
    let word = &text[keyword.range()];
    if !DECLARATION_KEYWORDS.contains(&word) || &text[name.range()] == "in" {
        return false;
    }
    // A declaration whose head is broken or half typed: `pipeline Parse` at the margin.
    let half_typed =
        || at_margin(text, keyword) && !name.starts_line && text[name.range()].starts_with(char::is_uppercase);
    has_head_of(word, tokens) || half_typed()
}

/// Whether the tokens after the first are those that follow `keyword` in a declaration.
pub(crate) fn has_head_of(keyword: &str, tokens: &[Token]) -> bool {
    let kind = |index: usize| tokens.get(index).map_or(Kind::End, |token| token.kind);
    let after_name = match keyword {
        "schema" => Kind::OpenBrace,
        "type" => Kind::Equals,
        "policy" | "tool" => Kind::Colon,
        "agent" => Kind::OpenBracket,
        "pipeline" => Kind::OpenParen,
        _ => return kind(1).is_string() && kind(2) == Kind::OpenBrace,
    };
    kind(1) == Kind::Word && kind(2) == after_name
}

pub(crate) fn at_margin(text: &str, token: &Token) -> bool {
    let before = &text[..token.start as usize];
    before.is_empty() || before.ends_with(['\n', '\r', '\u{FEFF}'])
}
