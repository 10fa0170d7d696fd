//! The formatter: one style, no options.

mod declaration;
mod inline;
mod layout;
mod tag;
mod writer;

use self::writer::Writer;
use crate::lexer::{Kind, Lexed, lex};
use crate::{ErrorKind, FileId, Span, SyntaxError, parse};

/// The text in Halo's one style, with every comment as it was written, and every string too but for the spaces in its tags.
///
/// A byte order mark is kept, and so are CRLF line ends if the first line has one. Text with syntax
/// errors gives those errors instead.
pub fn format(file: FileId, text: &str) -> Result<String, Vec<SyntaxError>> {
    let mut parsed = parse(file, text);
    if !parsed.errors.is_empty() {
        return Err(parsed.errors);
    }
    let body = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let plain = tag::space_out(body.replace("\r\n", "\n").replace('\r', "\n"));
    if plain != text {
        parsed = parse(file, &plain);
    }
    let lexed = lex(&plain);
    let mut writer = Writer::new(&plain, &lexed);
    writer.module(&parsed.module);
    let formatted = writer.layout.print(layout::WIDTH);

    // The result overwrites the only copy of someone's work, so it is checked before it leaves.
    let problem = parse(file, &formatted).errors.into_iter().next().map(|error| error.message);
    let altered = || {
        (!content(&plain, &lexed).eq(content(&formatted, &lex(&formatted))))
            .then(|| "its tokens would change".to_owned())
    };
    if let Some(problem) = problem.or_else(altered) {
        let message = format!("this file cannot be formatted: afterwards, {problem}");
        return Err(vec![SyntaxError::new(ErrorKind::Unexpected, Span::new(file, 0, 0), message)]);
    }
    let uses_crlf = text.split_once('\n').is_some_and(|(first_line, _)| first_line.ends_with('\r'));
    let mark = &text[..text.len() - body.len()];
    Ok(mark.to_owned() + &if uses_crlf { formatted.replace('\n', "\r\n") } else { formatted })
}

/// All that formatting must leave alone.
fn content<'a>(text: &'a str, lexed: &'a Lexed) -> impl Iterator<Item = &'a str> {
    let tokens = lexed.tokens.iter().filter(|token| token.kind != Kind::Comma);
    tokens.chain(&lexed.comments).map(|token| text[token.range()].trim_end())
}
