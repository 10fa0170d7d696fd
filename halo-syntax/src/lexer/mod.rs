//! Splits text into tokens and comments. Every byte is accounted for: what is no token of Halo's
//! becomes [`Kind::Unknown`], for the parser to report in context.

pub(crate) mod outline;
pub(crate) mod placeholder;
pub(crate) mod string;

use std::ops::Range;

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0C\u{A0}\u{FEFF}]+")]
pub(crate) enum Kind {
    /// A name or a keyword: which of the two depends on where it stands.
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    /// Starts with a digit: `3`, `0.5`, `30s`, and the `4o` of a model id.
    #[regex("[0-9][A-Za-z0-9_]*")]
    Number,
    #[token("\"")]
    #[token("'")]
    String,
    /// A string with no closing quote.
    OpenString,
    #[token("//")]
    LineComment,
    #[token("/*")]
    BlockComment,
    /// Another language's comment. Read as a comment, it costs one error and no more.
    #[token("#")]
    HashComment,
    OpenComment,
    DocComment,
    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[token(";")]
    Semicolon,
    #[token(".")]
    Dot,
    #[token("@")]
    At,
    #[token("=")]
    Equals,
    #[token("->")]
    Arrow,
    #[token("=>")]
    FatArrow,
    #[token("|>")]
    Pipe,
    #[token("|?")]
    PipeIf,
    #[token("|*")]
    PipeAll,
    #[token("|<>")]
    PipeLoop,
    #[token("|!")]
    PipeYield,
    #[token("~>")]
    PipeListen,
    #[token("|")]
    Bar,
    #[token("&")]
    Ampersand,
    #[token("?")]
    Question,
    #[token("??")]
    Coalesce,
    #[token("||")]
    Or,
    #[token("&&")]
    And,
    #[token("!")]
    Not,
    #[token("==")]
    Equal,
    #[token("!=")]
    NotEqual,
    #[token("<")]
    Less,
    #[token("<=")]
    LessOrEqual,
    /// `>=` is this and a touching `=`, so that `xs: Array<T>= []` closes its type.
    #[token(">")]
    Greater,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("*")]
    Star,
    #[token("/")]
    Slash,
    Unknown,
    End,
}

impl Kind {
    pub fn is_stage(self) -> bool {
        use Kind::*;
        matches!(self, Pipe | PipeIf | PipeAll | PipeLoop | PipeYield | PipeListen)
    }

    pub fn is_string(self) -> bool {
        matches!(self, Kind::String | Kind::OpenString)
    }

    pub fn is_opener(self) -> bool {
        matches!(self, Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace)
    }

    pub fn is_closer(self) -> bool {
        matches!(self, Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace)
    }

    fn is_comment(self) -> bool {
        use Kind::*;
        matches!(self, LineComment | BlockComment | HashComment | OpenComment | DocComment)
    }

    /// The text of the punctuation that error messages ask for.
    pub fn symbol(self) -> &'static str {
        match self {
            Kind::OpenParen => "(",
            Kind::CloseParen => ")",
            Kind::OpenBracket => "[",
            Kind::CloseBracket => "]",
            Kind::OpenBrace => "{",
            Kind::CloseBrace => "}",
            Kind::Less => "<",
            Kind::Greater => ">",
            Kind::Colon => ":",
            Kind::Comma => ",",
            Kind::Equals => "=",
            Kind::Arrow => "->",
            Kind::FatArrow => "=>",
            Kind::Ampersand => "&",
            _ => "",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    /// No token comes before it on its line. Layout only guides recovery and comments.
    pub starts_line: bool,
    /// A keyword that can only be the start of a declaration.
    pub declares: bool,
    /// The index of the bracket that pairs with this one.
    pub partner: Option<u32>,
}

impl Token {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub(crate) struct Lexed {
    /// The last is [`Kind::End`].
    pub tokens: Vec<Token>,
    pub comments: Vec<Token>,
}

/// The text must be short enough for `u32` offsets.
pub(crate) fn lex(text: &str) -> Lexed {
    let mut tokens: Vec<Token> = Vec::with_capacity(text.len() / 5 + 1);
    let mut comments = Vec::new();
    let mut lexer = Kind::lexer(text);
    let (mut scanned, mut starts_line) = (0, true);
    loop {
        let found = lexer.next();
        let head = if found.is_some() { lexer.span() } else { text.len()..text.len() };
        let rest = &text[head.start..];
        let after_dot = tokens.last().is_some_and(|token| token.kind == Kind::Dot);
        let (kind, length) = match found {
            None => (Kind::End, 0),
            Some(Ok(Kind::Word)) => (Kind::Word, head.len() + word_length(&text[head.end..])),
            Some(Ok(Kind::Number)) if !after_dot => (Kind::Number, number_length(rest)),
            Some(Ok(Kind::String)) => string(rest),
            Some(Ok(kind)) if kind.is_comment() => comment(kind, rest),
            Some(Ok(kind)) => (kind, head.len()),
            Some(Err(())) if rest.starts_with(char::is_alphabetic) => (Kind::Word, word_length(rest)),
            Some(Err(())) => (Kind::Unknown, head.len()),
        };
        lexer.bump(length.saturating_sub(head.len()));
        let (start, end) = (head.start, head.start + length.max(head.len()));
        starts_line |= text.as_bytes()[scanned..start].iter().any(|&byte| is_line_end(byte));
        let token = Token { kind, start: start as u32, end: end as u32, starts_line, declares: false, partner: None };
        if kind.is_comment() {
            // A comma that opens a line does not tie the comment to the line above.
            let after_lone_comma = tokens.last().is_some_and(|last| last.kind == Kind::Comma && last.starts_line);
            comments.push(Token { starts_line: starts_line || after_lone_comma, ..token });
            scanned = start;
            continue;
        }
        tokens.push(token);
        (scanned, starts_line) = (end, false);
        if kind == Kind::End {
            break;
        }
    }
    outline::mark(text, &mut tokens);
    Lexed { tokens, comments }
}

pub(crate) fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Letters outside ASCII are read here, since Unicode classes make the generated lexer very large.
fn word_length(text: &str) -> usize {
    text.find(|character| !is_word_character(character)).unwrap_or(text.len())
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let continues = |at: usize, joiners: &[u8]| {
        bytes.get(at).is_some_and(|byte| joiners.contains(byte)) && bytes.get(at + 1).is_some_and(u8::is_ascii_digit)
    };
    let mut end = word_length(text);
    if continues(end, b".") {
        end += 1 + word_length(&text[end + 1..]);
    }
    if text[..end].ends_with(['e', 'E']) && continues(end, b"+-") {
        end += 1 + word_length(&text[end + 1..]);
    }
    end
}

/// Only a triple-quoted string goes past its line, so a forgotten quote spoils one line.
fn string(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let triple = text.starts_with("\"\"\"");
    let mut at = if triple { 3 } else { 1 };
    while let Some(&byte) = bytes.get(at) {
        if bytes[at..].starts_with(b"\\{{") {
            at += 3;
        } else if byte == b'{' && !triple {
            at += placeholder::length(&text[at..], bytes[0].into()).unwrap_or(1);
        } else if byte == b'\\' && bytes.get(at + 1).is_some_and(|&next| !is_line_end(next)) {
            at += 2;
        } else if triple && byte == b'"' {
            // In `"""say "hi""""` the last three close the string.
            let quotes = bytes[at..].iter().take_while(|&&byte| byte == b'"').count();
            at += quotes;
            if quotes >= 3 {
                return (Kind::String, at);
            }
        } else if !triple && byte == bytes[0] {
            return (Kind::String, at + 1);
        } else if !triple && is_line_end(byte) {
            break;
        } else {
            at += 1;
        }
    }
    (Kind::OpenString, at)
}

fn comment(kind: Kind, text: &str) -> (Kind, usize) {
    if kind == Kind::BlockComment {
        return match text[2..].find("*/") {
            Some(at) => (kind, at + 4),
            None => (Kind::OpenComment, text.len()),
        };
    }
    let length = text.bytes().position(is_line_end).unwrap_or(text.len());
    let documents = text.starts_with("///") && !text.starts_with("////");
    (if documents { Kind::DocComment } else { kind }, length)
}
