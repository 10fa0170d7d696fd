//! Decides whether the placeholders of a Bash `command:` are sure to stay text.
//!
//! When the command runs, each placeholder is a double-quoted variable reference. That is one
//! inert word almost everywhere. This module reads just enough of Bash's grammar to find the
//! other places: where the added quotes would not be quotes, and where Bash evaluates a value
//! again. Arithmetic is the main one, since evaluating `a[$(id)]` runs `id`.

use rustc_hash::FxHashMap;

/// The placeholder's index, and why it is refused.
type Refusal = (usize, &'static str);
type Scan<T = ()> = Result<T, Refusal>;

/// Stands for a placeholder in the scanned text.
const HOLE: u8 = 0;
const MAX_NESTING: usize = 128;

const QUOTES: &str = "it is inside quotes; close them before it, since a placeholder is quoted already";
const HERE_DOCUMENT: &str = "it is inside a here-document; pass the text as `stdin:`";
const ARITHMETIC: &str = "it is inside arithmetic, where Bash would run commands hidden in the value";
const BACKTICKS: &str = "it is inside backticks; write `$(…)`";
const CONDITIONAL: &str = "it is inside `[[ ]]`, where Bash may evaluate the value; write `[ ]`";
const EXPANSION: &str = "it is inside `${…}`, where Bash may evaluate the value";
const ESCAPED: &str = "it follows `\\` or `$`, which would change its quoting";
const DESCRIPTOR: &str = "it follows `>&` or `<&`, where Bash expands the value again";
const PROGRAM: &str = "it would choose the program to run; write the program's name, or a path to it";
const CODE: &str = "Bash would run the value as code";
const NAME: &str = "Bash would take the value for a variable's name, and run commands hidden in it";
const FORMAT: &str = "it would be the format of `printf`; write `printf %s` before it";
const VARIABLE: &str = "it is put in a variable that Bash evaluates, as in arithmetic, running commands hidden in it";
const NESTED: &str = "the command is nested deeper than the limit of 128";

/// Words after which a command's name is still to come.
const LEADERS: &[&str] =
    &["!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "command", "builtin", "exec", "coproc"];
const SHELLS: &[&str] = &["sh", "bash", "dash", "ksh", "zsh"];
/// Bash evaluates whatever these are set to.
const EVALUATED_VARIABLES: &[&str] = &["RANDOM", "SRANDOM", "OPTIND", "HISTCMD", "SECONDS", "PS4", "BASH_ENV"];

/// `pieces` is the literal text before, between and after the placeholders, so there is one more
/// piece than placeholders. A refusal gives the placeholder's index and the reason.
pub fn check_template(pieces: &[&str]) -> Result<(), (usize, &'static str)> {
    if pieces.len() < 2 {
        return Ok(());
    }
    let text = pieces.iter().map(|piece| piece.replace('\0', "?")).collect::<Vec<_>>().join("\0");
    let evaluated = EVALUATED_VARIABLES.iter().map(|name| name.as_bytes()).collect();
    let mut scanner = Scanner { text: text.as_bytes(), evaluated, ..Scanner::default() };
    scanner.commands(false)?;
    scanner.follow_variables()
}

#[derive(Default)]
struct Word<'t> {
    /// As written.
    source: &'t [u8],
    /// With quotes and expansions left out.
    text: Vec<u8>,
    /// The first placeholder that is a part of the word itself, not of a command inside it.
    hole: Option<usize>,
}

impl<'t> Word<'t> {
    fn is_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.as_bytes() == self.text)
    }

    fn has_option(&self, letters: &[u8]) -> bool {
        matches!(&self.text[..], [b'-', rest @ ..] if !rest.starts_with(b"-") && rest.iter().any(|c| letters.contains(c)))
    }

    /// The variable of `name=…`, `name+=…` or `name[…]=…`.
    fn assigned(&self) -> Option<&'t [u8]> {
        let (name, rest) = self.source.split_at(self.source.iter().take_while(|c| is_name_byte(**c)).count());
        let assigns =
            rest.starts_with(b"=") || rest.starts_with(b"+=") || rest.starts_with(b"[") && rest.contains(&b'=');
        (!name.is_empty() && assigns).then_some(name)
    }

    fn refuse(&self, reason: &'static str) -> Scan {
        self.hole.map_or(Ok(()), |hole| Err((hole, reason)))
    }
}

/// One simple command, from its name on.
#[derive(Default)]
struct Command<'t> {
    words: Vec<Word<'t>>,
    here_string: Option<Word<'t>>,
}

/// Where a variable's value may have come from.
#[derive(Default)]
struct Origin<'t> {
    hole: Option<usize>,
    variables: Vec<&'t [u8]>,
}

#[derive(Default)]
struct Scanner<'t> {
    text: &'t [u8],
    at: usize,
    holes_seen: usize,
    depth: usize,
    /// Set inside a construct that takes no placeholder at any depth.
    refusing: Option<&'static str>,
    /// The end marks of here-documents that start on the next line, and whether tabs may precede them.
    here_documents: Vec<(Vec<u8>, bool)>,
    origins: FxHashMap<&'t [u8], Origin<'t>>,
    /// Variables whose values Bash evaluates.
    evaluated: Vec<&'t [u8]>,
}

impl<'t> Scanner<'t> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.at += 1;
        self.holes_seen += usize::from(byte == HOLE);
        Some(byte)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.text[self.at..].starts_with(prefix.as_bytes());
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// The next byte, which must not be a placeholder.
    fn literal(&mut self, reason: &'static str) -> Scan<Option<u8>> {
        if self.peek() == Some(HOLE) { Err((self.holes_seen, reason)) } else { Ok(self.next()) }
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    fn nested<T>(&mut self, refusing: Option<&'static str>, scan: impl FnOnce(&mut Self) -> Scan<T>) -> Scan<T> {
        if self.depth == MAX_NESTING {
            return Err((0, NESTED));
        }
        let outer = self.refusing;
        (self.depth, self.refusing) = (self.depth + 1, outer.or(refusing));
        let result = scan(self);
        (self.depth, self.refusing) = (self.depth - 1, outer);
        result
    }

    /// Reads to the end of the text, or through the `)` that closes an `enclosed` list.
    fn commands(&mut self, enclosed: bool) -> Scan {
        let mut command = Command::default();
        // Inside `case`, a `)` ends a pattern and closes nothing.
        let mut open_cases = 0_usize;
        loop {
            self.skip_blanks();
            match self.peek() {
                Some(b'#') => {
                    while self.peek().is_some_and(|byte| byte != b'\n') {
                        self.next();
                    }
                }
                Some(b'<' | b'>') => self.redirection(&mut command)?,
                Some(b'&') if self.text[self.at..].starts_with(b"&>") => self.at += 1,
                None | Some(b'\n' | b';' | b'&' | b'|' | b'(' | b')') => {
                    self.judge(&std::mem::take(&mut command))?;
                    match self.next() {
                        None => return Ok(()),
                        Some(b'\n') => self.here_document_bodies()?,
                        Some(b'(') => self.parenthesis()?,
                        Some(b')') if enclosed && open_cases == 0 => return Ok(()),
                        Some(_) => {}
                    }
                }
                Some(_) => {
                    let word = self.word(command.words.is_empty())?;
                    if matches!(&command.words[..], [first, _] if first.source == b"function") {
                        command.words.clear();
                    }
                    if !command.words.is_empty() {
                        command.words.push(word);
                    } else if let Some(name) = word.assigned() {
                        self.assign(name, &word);
                    } else if word.source == b"[[" {
                        self.nested(Some(CONDITIONAL), Self::conditional)?;
                    } else if !word.is_any(LEADERS) && !word.source.starts_with(b"-") {
                        open_cases += usize::from(word.source == b"case");
                        open_cases = open_cases.saturating_sub(usize::from(word.source == b"esac"));
                        command.words.push(word);
                    }
                }
            }
        }
    }

    /// After a `(`: arithmetic if another follows, else a list of commands.
    fn parenthesis(&mut self) -> Scan {
        if self.peek() == Some(b'(') { self.arithmetic(b'(', b')') } else { self.nested(None, |it| it.commands(true)) }
    }

    fn redirection(&mut self, command: &mut Command<'t>) -> Scan {
        let operators = ["<(", ">(", "<<<", "<<-", "<<", ">&", "<&", ">>", ">|", "<>", "<", ">"];
        let operator = operators.into_iter().find(|operator| self.eat(operator)).unwrap_or_default();
        if operator.ends_with('(') {
            return self.nested(None, |it| it.commands(true));
        }
        self.skip_blanks();
        let target = self.word(false)?;
        match operator {
            "<<<" => command.here_string = Some(target),
            "<<" | "<<-" => {
                target.refuse(HERE_DOCUMENT)?;
                self.here_documents.push((target.text, operator == "<<-"));
            }
            ">&" | "<&" => target.refuse(DESCRIPTOR)?,
            _ => {}
        }
        Ok(())
    }

    fn here_document_bodies(&mut self) -> Scan {
        for (end, strips_tabs) in std::mem::take(&mut self.here_documents) {
            while self.peek().is_some() {
                while strips_tabs && self.eat("\t") {}
                let start = self.at;
                while self.literal(HERE_DOCUMENT)?.is_some_and(|byte| byte != b'\n') {}
                let line = &self.text[start..self.at];
                if line.strip_suffix(b"\n").unwrap_or(line) == end {
                    break;
                }
            }
        }
        Ok(())
    }

    /// After `[[`, through `]]`.
    fn conditional(&mut self) -> Scan {
        let (start, mut evaluates) = (self.at, false);
        while self.peek().is_some() {
            let word = self.word(false)?;
            match word.source {
                b"]]" => break,
                b"" => self.at += 1,
                _ => evaluates |= word.is_any(&["-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"]),
            }
        }
        if evaluates {
            self.evaluated.extend(names(&self.text[start..self.at]));
        }
        Ok(())
    }

    /// Where a word `may_assign`, a `[` after its name starts a subscript.
    fn word(&mut self, may_assign: bool) -> Scan<Word<'t>> {
        let (start, mut word) = (self.at, Word::default());
        let mut is_name = may_assign;
        while let Some(byte) = self.peek() {
            if byte == b'(' && word.text.ends_with(b"=") {
                self.at += 1;
                word.hole = word.hole.or(self.nested(None, Self::array)?);
                break;
            }
            if b" \t\n;&|()<>".contains(&byte) {
                break;
            }
            self.next();
            match byte {
                HOLE => {
                    let hole = self.holes_seen - 1;
                    self.refusing.map_or(Ok(()), |reason| Err((hole, reason)))?;
                    word.hole = word.hole.or(Some(hole));
                    word.text.push(HOLE);
                }
                b'[' if is_name && !word.text.is_empty() => self.arithmetic(b'[', b']')?,
                _ => self.quoting(byte, &mut word.text)?,
            }
            is_name &= is_name_byte(byte);
        }
        word.source = &self.text[start..self.at];
        Ok(word)
    }

    /// After `name=(`, through `)`. Gives its first placeholder.
    fn array(&mut self) -> Scan<Option<usize>> {
        let mut hole = None;
        while self.peek().is_some() && !self.eat(")") {
            if self.eat("[") {
                self.arithmetic(b'[', b']')?;
            }
            let word = self.word(false)?;
            hole = hole.or(word.hole);
            if word.source.is_empty() && self.peek() != Some(b')') {
                self.next();
            }
        }
        Ok(hole)
    }

    /// Reads the quoted text or expansion that `byte` starts, if any, and keeps what is literal.
    fn quoting(&mut self, byte: u8, text: &mut Vec<u8>) -> Scan {
        match byte {
            b'\\' => text.extend(self.literal(ESCAPED)?.filter(|escaped| *escaped != b'\n')),
            b'\'' => {
                while let Some(byte) = self.literal(QUOTES)?.filter(|byte| *byte != b'\'') {
                    text.push(byte);
                }
            }
            b'"' => {
                while let Some(byte) = self.literal(QUOTES)?.filter(|byte| *byte != b'"') {
                    match byte {
                        b'\\' | b'`' => self.quoting(byte, text)?,
                        b'$' => self.expansion()?,
                        _ => text.push(byte),
                    }
                }
            }
            b'`' => self.escaped_until(b'`', BACKTICKS)?,
            b'$' if self.eat("'") => self.escaped_until(b'\'', QUOTES)?,
            b'$' => self.expansion()?,
            _ => text.push(byte),
        }
        Ok(())
    }

    fn escaped_until(&mut self, end: u8, reason: &'static str) -> Scan {
        while let Some(byte) = self.literal(reason)?.filter(|byte| *byte != end) {
            if byte == b'\\' {
                self.literal(reason)?;
            }
        }
        Ok(())
    }

    /// After a `$`.
    fn expansion(&mut self) -> Scan {
        if self.eat("(") {
            self.parenthesis()
        } else if self.eat("[") {
            self.arithmetic(b'[', b']')
        } else if self.eat("{") {
            let inside = self.bracketed(b'{', b'}', EXPANSION)?;
            // `${!name}` and `${name@P}` evaluate the variable; a subscript or an offset is arithmetic.
            let indirect = inside.starts_with(b"!") || inside.ends_with(b"@P}");
            let starts_arithmetic = |pair: &[u8]| pair[0] == b'[' || pair[0] == b':' && !b"-=+?".contains(&pair[1]);
            if let Some(from) = if indirect { Some(0) } else { inside.windows(2).position(starts_arithmetic) } {
                self.evaluated.extend(names(&inside[from..]));
            }
            Ok(())
        } else if self.peek() == Some(HOLE) {
            Err((self.holes_seen, ESCAPED))
        } else {
            self.eat("$");
            Ok(())
        }
    }

    fn arithmetic(&mut self, open: u8, close: u8) -> Scan {
        let inside = self.bracketed(open, close, ARITHMETIC)?;
        self.evaluated.extend(names(inside));
        Ok(())
    }

    /// After `open`, through the `close` that matches it.
    fn bracketed(&mut self, open: u8, close: u8, reason: &'static str) -> Scan<&'t [u8]> {
        self.nested(Some(reason), |it| {
            let (start, mut unclosed) = (it.at, 1_usize);
            while unclosed > 0
                && let Some(byte) = it.literal(reason)?
            {
                unclosed = unclosed + usize::from(byte == open) - usize::from(byte == close);
                it.quoting(byte, &mut Vec::new())?;
            }
            Ok(&it.text[start..it.at])
        })
    }

    fn assign(&mut self, name: &'t [u8], value: &Word<'t>) {
        let origin = self.origins.entry(name).or_default();
        origin.hole = origin.hole.or(value.hole);
        origin.variables.extend(names(value.source));
    }

    /// Refuses placeholders among the arguments that this command would evaluate.
    fn judge(&mut self, command: &Command<'t>) -> Scan {
        let Some((name, args)) = command.words.split_first() else { return Ok(()) };
        if !name.text.contains(&b'/') {
            name.refuse(PROGRAM)?;
        }
        match &name.text[..] {
            b"eval" | b"trap" | b"alias" | b"compgen" => self.evaluate(args, CODE)?,
            b"let" => self.evaluate(args, ARITHMETIC)?,
            b"read" | b"mapfile" | b"readarray" | b"unset" | b"getopts" | b"wait" => {
                args.iter().try_for_each(|arg| arg.refuse(NAME))?;
                let hole = command.here_string.as_ref().and_then(|input| input.hole);
                args.iter().for_each(|arg| self.assign(arg.source, &Word { hole, ..Word::default() }));
            }
            b"declare" | b"typeset" | b"local" | b"export" | b"readonly" => {
                if args.iter().any(|arg| arg.has_option(b"iaAn")) {
                    self.evaluate(args, VARIABLE)?;
                }
                for arg in args {
                    match arg.assigned().filter(|name| arg.source[name.len()] != b'[') {
                        Some(name) => self.assign(name, arg),
                        None => arg.refuse(NAME)?,
                    }
                }
            }
            b"for" | b"select" => {
                if let Some((variable, items)) = args.split_first() {
                    items.iter().for_each(|item| self.assign(variable.source, item));
                }
            }
            b"printf" => match args {
                [option, variable, values @ ..] if option.text == b"-v" => {
                    variable.refuse(NAME)?;
                    values.iter().for_each(|value| self.assign(variable.source, value));
                }
                [format, ..] => format.refuse(FORMAT)?,
                [] => {}
            },
            b"test" | b"[" => {
                args.windows(2).filter(|pair| pair[0].text == b"-v").try_for_each(|pair| pair[1].refuse(NAME))?;
            }
            _ => {}
        }
        let is_shell =
            |word: &Word| SHELLS.iter().any(|shell| word.text.rsplit(|c| *c == b'/').next() == Some(shell.as_bytes()));
        let mut after_shell = command.words.iter().skip_while(|word| !is_shell(word));
        let script = after_shell.find(|word| word.has_option(b"c")).and_then(|_| after_shell.next());
        script.map_or(Ok(()), |script| script.refuse(CODE))
    }

    fn evaluate(&mut self, words: &[Word<'t>], reason: &'static str) -> Scan {
        self.evaluated.extend(words.iter().flat_map(|word| names(word.source)));
        words.iter().try_for_each(|word| word.refuse(reason))
    }

    /// Catches `n={{count}}; echo $((n + 1))`, through any chain of assignments.
    fn follow_variables(mut self) -> Scan {
        while let Some(name) = self.evaluated.pop() {
            if let Some(origin) = self.origins.remove(name) {
                origin.hole.map_or(Ok(()), |hole| Err((hole, VARIABLE)))?;
                self.evaluated.extend(origin.variables);
            }
        }
        Ok(())
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Everything in the text that could be a variable's name.
fn names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_name_byte(*byte)).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests;
