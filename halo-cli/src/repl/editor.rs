//! Entries from a terminal: editing, history, colours and completion.

use std::borrow::Cow;
use std::path::PathBuf;

use halo_check::functions::FUNCTIONS;
use halo_runtime::Value;
use halo_runtime::files::Disk;
use halo_syntax::ast::{DeclarationKind, Entry};
use halo_syntax::{FileId, Highlight};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::config::Behavior;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType};

use super::state::{Context, typed};
use super::{Entries, command, piped};
use crate::{CliError, console};

const PROMPT: &str = "halo> ";
const HISTORY_FILE: &str = "repl-history";
const HISTORY_ENTRIES: usize = 1000;
const KEYWORDS: [&str; 7] = ["schema", "type", "policy", "agent", "tool", "pipeline", "use"];

pub struct Editor {
    editor: rustyline::Editor<Helper, FileHistory>,
    history: Option<PathBuf>,
}

impl From<ReadlineError> for CliError {
    fn from(error: ReadlineError) -> Self {
        Self::failed(format!("cannot read from the terminal: {error}"))
    }
}

impl Editor {
    pub fn new() -> Result<Self, CliError> {
        let config = rustyline::Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .completion_type(CompletionType::List)
            .color_mode(if console::color() { ColorMode::Forced } else { ColorMode::Disabled })
            // The prompt stays out of stdout when that is redirected.
            .behavior(Behavior::PreferTerm);
        let mut editor = rustyline::Editor::with_config(config.build())?;
        // A session works without its history.
        let history = halo_runtime::store::data_folder().ok().map(|folder| folder.join(HISTORY_FILE));
        if let Some(path) = &history {
            let _ = editor.load_history(path);
        }
        Ok(Self { editor, history })
    }
}

impl Entries for Editor {
    fn next(&mut self, context: Context) -> Result<Option<String>, CliError> {
        self.editor.set_helper(Some(Helper(context)));
        loop {
            match self.editor.readline(PROMPT) {
                Ok(entry) if !entry.trim().is_empty() => {
                    self.editor.add_history_entry(entry.trim_end())?;
                    if let Some(path) = &self.history {
                        let _ = self.editor.append_history(path);
                    }
                    return Ok(Some(entry));
                }
                Ok(_) | Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

struct Helper(Context);

impl rustyline::Helper for Helper {}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if goes_on(context.input()) { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

/// Whether Enter starts another line of the entry.
fn goes_on(entry: &str) -> bool {
    let last_line = entry.rsplit('\n').next().unwrap_or_default().trim();
    if command::split(entry).is_some() || last_line.is_empty() {
        return command::split(entry).is_none() && piped::is_inside_text(entry);
    }
    let parsed = halo_syntax::parse_entry(FileId::default(), entry);
    // Nothing closes these, so once one spans lines only a blank line can say that it is over.
    let is_open_ended = matches!(&parsed.entry, Entry::Declarations(module) if module.declarations.last().is_some_and(
        |last| matches!(last.kind, DeclarationKind::Pipeline(_) | DeclarationKind::Agent(_))
    ));
    parsed.unfinished || last_line.starts_with("///") || is_open_ended && entry.contains('\n')
}

impl Highlighter for Helper {
    fn highlight<'l>(&self, entry: &'l str, _cursor: usize) -> Cow<'l, str> {
        if command::split(entry).is_some() {
            return entry.into();
        }
        let mut painted = String::new();
        let mut done = 0;
        for (range, kind) in halo_syntax::highlight(entry) {
            let colour = match kind {
                Highlight::Keyword | Highlight::Directive => 35,
                Highlight::Type => 36,
                Highlight::Function => 34,
                Highlight::String => 32,
                Highlight::Placeholder | Highlight::Number => 33,
                Highlight::Comment | Highlight::DocComment => 90,
                _ => continue,
            };
            painted += &format!("{}\x1b[{colour}m{}\x1b[0m", &entry[done..range.start], &entry[range.clone()]);
            done = range.end;
        }
        (painted + &entry[done..]).into()
    }

    fn highlight_char(&self, _entry: &str, _cursor: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(&self, entry: &str, cursor: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &entry[..cursor];
        let mut start = before.trim_end_matches(is_in_word).len();
        let mut words = match command::split(before) {
            Some(_) if !before.trim_start().contains(char::is_whitespace) => {
                start = before.len() - before.trim_start().len();
                command::COMMANDS.iter().map(|(name, ..)| name.to_string()).collect()
            }
            Some((":load" | ":open", _)) => return FilenameCompleter::new().complete_path(entry, cursor),
            Some((":type", rest)) => self.words(rest, rest.len()),
            Some((":help", _)) => FUNCTIONS.iter().map(|function| function.name.into()).collect(),
            Some(_) => Vec::new(),
            None => self.words(entry, cursor),
        };
        words.retain(|word| word.starts_with(&before[start..]));
        words.sort();
        words.dedup();
        let candidate = |word: String| {
            let word = if word.trim_start_matches(':').chars().all(is_in_word) { word } else { format!("{word:?}") };
            Pair { display: word.clone(), replacement: word }
        };
        Ok((start, words.into_iter().map(candidate).collect()))
    }
}

impl Helper {
    fn words(&self, entry: &str, cursor: usize) -> Vec<String> {
        let Context { session, runtime, .. } = &self.0;
        let config = runtime.config();
        let names = |entry: &str, cursor: usize| {
            let symbols = session.complete(&typed(entry), cursor as u32, &Disk { config });
            symbols.into_iter().map(|symbol| symbol.name.to_string())
        };
        let mut words: Vec<_> = names(entry, cursor).collect();
        let before_word = entry[..cursor].trim_end_matches(is_in_word);
        let path = &before_word[before_word.trim_end_matches(|c| is_in_word(c) || c == '.').len()..];
        if before_word.trim().is_empty() {
            words.extend(KEYWORDS.map(String::from));
        }
        if path == before_word.trim_start() {
            // Until its parenthesis is typed, an opening call reads as a value.
            let stage = format!("|> {}", &entry[..cursor]);
            words.extend(names(&stage, stage.len()));
        }
        // A reply has no type, but its value is at hand.
        let fields = path.strip_suffix('.').and_then(|path| self.value_at(path)).and_then(Value::as_object);
        words.extend(fields.iter().flat_map(|object| object.entries()).map(|(name, _)| name.to_string()));
        words
    }

    fn value_at(&self, path: &str) -> Option<&Value> {
        let mut steps = path.split('.');
        let root = self.0.values.get(steps.next()?)?;
        steps.try_fold(root, |value, step| {
            value.get(step).or_else(|| value.as_array()?.get(step.parse::<usize>().ok()?))
        })
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
