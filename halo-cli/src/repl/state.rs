//! What a session has declared and bound. An entry that fails changes none of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use halo_check::session::{LAST, Runnable, Session, Text, Variable};
use halo_check::{Checked, Diagnostic, Sources, ir};
use halo_runtime::files::{self, Disk};
use halo_runtime::{CancellationToken, Completion, Ending, Job, Program, Runtime, Value};
use halo_syntax::FileId;
use halo_syntax::ast::{Declaration, DeclarationKind, Entry};

use crate::display::{self, Display, Questions, finish};
use crate::{CliError, console};

/// Stands for the keyboard in messages. As a path, it lies in the working folder.
const TYPED: &str = "<repl>";

/// All that it takes to check or complete an entry.
#[derive(Clone)]
pub struct Context {
    pub session: Session,
    pub values: BTreeMap<String, Value>,
    /// Kept for the whole session, so that the embedded model is loaded once.
    pub runtime: Runtime,
}

pub struct State {
    context: Context,
    /// Also those that did not check, so that `:reload` tries them again.
    files: Vec<PathBuf>,
    model: Option<String>,
    pub has_failed: bool,
    /// The latest entry that was to give a value gave none, so `_` is older than it.
    is_last_stale: bool,
}

pub fn typed(text: &str) -> Text {
    Text { path: files::absolute(Path::new(TYPED)), text: text.into(), is_file: false }
}

impl State {
    pub fn new(file: Option<&Path>) -> Result<Self, CliError> {
        let runtime = Runtime::new(files::config_for(file.unwrap_or(Path::new(TYPED)))?);
        let context = Context { session: Session::default(), values: BTreeMap::new(), runtime };
        Ok(Self { context, files: Vec::new(), model: None, has_failed: false, is_last_stale: false })
    }

    pub fn context(&self) -> Context {
        self.context.clone()
    }

    pub async fn shut_down(&self) {
        display::close(&self.context.runtime).await;
    }

    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub fn choose_model(&mut self, id: Option<String>) -> Result<(), CliError> {
        id.as_deref().map(|id| self.context.runtime.config().model(id)).transpose()?;
        self.model = id;
        Ok(())
    }

    pub async fn load(&mut self, path: &Path) -> Result<(), CliError> {
        let text = files::read_source(path);
        let text = text.map_err(|error| CliError::usage(format!("cannot read `{}`: {error}", path.display())))?;
        let file = Text { path: files::absolute(path), text, is_file: true };
        self.files.retain(|known| *known != Path::new(&file.path));
        self.files.push(file.path.clone().into());

        let config = files::config_for(path)?;
        let mut session = self.context.session.clone();
        session.texts.retain(|known| known.path != file.path);
        // A file with no `halo.toml` of its own leaves the session's settings alone.
        let brings_settings = config.path().is_some_and(|path| Some(path) != self.context.runtime.config().path());
        let sources = Disk { config: if brings_settings { &config } else { self.context.runtime.config() } };
        let (checked, _) = session.check(&file, &sources);
        if self.report(checked).is_none() {
            return Ok(());
        }
        if brings_settings {
            self.shut_down().await;
            self.context.runtime = self.context.runtime.successor(config);
        }
        console::labelled("loaded", &files::shown(&file.path));
        session.texts.push(file);
        self.context.session = session;
        Ok(())
    }

    pub async fn reload(&mut self) -> Result<(), CliError> {
        if self.files.is_empty() {
            return Err(CliError::usage("no file has been loaded").with_help("write `:load FILE`"));
        }
        for path in self.files.clone() {
            self.load(&path).await?;
        }
        Ok(())
    }

    /// Makes the file's `Document` the value of `_`, and of `name`.
    pub async fn open(&mut self, path: &str, name: Option<&str>) -> Result<(), CliError> {
        self.is_last_stale = true;
        let mut session = self.context.session.clone();
        let names = || std::iter::once(LAST).chain(name);
        for name in names() {
            session.variables.retain(|known| known.name != name);
            session.variables.push(Variable::document(name));
        }
        if let Some(name) = name {
            // A name is one that an entry can read back.
            let (_, runnable) = session.check(&typed(name), &Disk { config: self.context.runtime.config() });
            let is_word = name.chars().all(|character| character.is_alphanumeric() || character == '_');
            if !is_word || runnable.is_none_or(|runnable| runnable.binds[0].shown != "Document") {
                return Err(CliError::usage(format!("`{name}` cannot be a name")));
            }
        }
        let document = self.context.runtime.open_document(path).await?;
        let pages = document.get("pages").and_then(Value::as_array).map_or(0, <[_]>::len);
        console::labelled("opened", &format!("{path} ({})", console::count(pages, "page")));
        self.context.values.extend(names().map(|name| (name.to_owned(), document.clone())));
        (self.context.session, self.is_last_stale) = (session, false);
        Ok(())
    }

    pub fn show_type(&mut self, entry: &str) -> Result<(), CliError> {
        let Context { session, runtime, .. } = &self.context;
        let is_variable = session.variables.iter().any(|variable| variable.name == entry);
        let disk = Disk { config: runtime.config() };
        let declared =
            session.texts.iter().rev().find_map(|text| declaration_of(entry, &text.text, Some((&text.path, &disk))));
        if let Some(declaration) = declared.filter(|_| !is_variable) {
            return console::out(&format!("{}\n", console::printable(&declaration)));
        }
        let (checked, runnable) = session.check(&typed(entry), &disk);
        match (self.report(checked), runnable) {
            (None, _) => Ok(()),
            (_, Some(runnable)) => console::out(&format!("{}\n", console::printable(&runnable.binds[0].shown))),
            (_, None) => Err(CliError::usage("a declaration has no type")),
        }
    }

    pub async fn enter(&mut self, entry: &str) -> Result<(), CliError> {
        let declarations = match halo_syntax::parse_entry(FileId::default(), entry).entry {
            Entry::Declarations(module) => module.declarations,
            Entry::Body(_) => Vec::new(),
        };
        if declarations.iter().any(|declaration| matches!(declaration.kind, DeclarationKind::Test(_))) {
            return Err(CliError::usage("a test does not run here").with_help("put it in a file, and run `halo test`"));
        }
        // A person sees that a step failed or a gate halted. A script would go on as if it had passed.
        if self.is_last_stale && entry.trim_start().starts_with(['|', '~']) && !console::is_interactive() {
            return Err(CliError::failed("these stages were not run, because the entry before them gave no value")
                .with_help("to go on from the last value that there was, start with `_`"));
        }
        let was_stale = self.is_last_stale;
        self.is_last_stale |= declarations.is_empty();
        let entry = typed(entry);
        let (checked, runnable) = self.context.session.check(&entry, &Disk { config: self.context.runtime.config() });
        match (self.report(checked), runnable) {
            (Some(program), Some(runnable)) => return self.run(program, runnable).await,
            (Some(_), None) if !declarations.is_empty() => {
                let names: Vec<_> = declarations.iter().flat_map(declared_names).collect();
                console::labelled("declared", &names.join(", "));
                self.context.session.texts.push(entry);
            }
            (Some(_), None) => self.is_last_stale = was_stale,
            (None, _) => {}
        }
        Ok(())
    }

    /// Shows all errors, and the warnings about what is new.
    fn report(&mut self, Checked { program, mut files, mut diagnostics }: Checked) -> Option<ir::Program> {
        diagnostics
            .retain(|diagnostic: &Diagnostic| diagnostic.is_error() || diagnostic.span.file == FileId::default());
        files::shorten(&mut files);
        console::err(&halo_check::render_all(&diagnostics, &files, console::color()));
        self.has_failed |= program.is_none();
        program
    }

    async fn run(&mut self, program: ir::Program, Runnable { pipeline, binds }: Runnable) -> Result<(), CliError> {
        let Context { session, values, runtime } = &mut self.context;
        let program = self.model.iter().fold(Program::new(program, runtime.clone()), Program::with_model);
        let args = Value::object(values.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let mut ending = run_until_interrupted(runtime.clone(), program.job_for(pipeline, args)?).await?;
        if let Ending::Completed(Completion { output: bound, .. }) = &mut ending {
            for variable in binds {
                values.insert(variable.name.clone(), bound.get(&variable.name).cloned().unwrap_or(Value::Null));
                session.variables.retain(|known| known.name != variable.name);
                session.variables.push(variable);
            }
            *bound = values[LAST].clone();
            self.is_last_stale = false;
        }
        if let Ending::Paused(_) = ending {
            let message = format!("nobody is here to answer: {}", ending.reason().unwrap_or_default());
            return Err(CliError::failed(message).with_help("a run that can pause and resume needs `halo run`"));
        }
        self.has_failed |= matches!(ending, Ending::Failed(_));
        finish(&ending, None, &program.ir().files, false).map(drop)
    }
}

async fn run_until_interrupted(runtime: Runtime, job: Job) -> Result<Ending, CliError> {
    let (display, questions, cancellation) = (Display::default(), Questions::default(), CancellationToken::new());
    let runtime = runtime.with_cancellation(cancellation.clone()).on_event(move |event| display.show(event.record()));
    let runtime = questions.attend(runtime);
    let interrupts = async {
        while tokio::signal::ctrl_c().await.is_ok() {
            cancellation.cancel();
        }
    };
    let ending = tokio::select! {
        // Ctrl-C is listened for before anything starts.
        biased;
        ending = async { interrupts.await; std::future::pending().await } => ending,
        ending = runtime.run(job) => ending,
    };
    if questions.is_left_reading().await {
        // The question's read cannot be called off, and would take keys from the editor.
        console::err("\nthe question was withdrawn; press Enter ");
        let _ = tokio::task::spawn_blocking(|| drop(std::io::stdin().lock())).await;
    }
    Ok(ending?)
}

/// The source of a declaration. With the text's path and the disk, also of one that it imports.
fn declaration_of(name: &str, text: &str, place: Option<(&str, &Disk)>) -> Option<String> {
    let module = halo_syntax::parse(FileId::default(), text).module;
    let found = module.declarations.iter().find(|declaration| declared_names(declaration).contains(&name))?;
    let DeclarationKind::Use(used) = &found.kind else { return text.get(found.span.range()).map(str::to_owned) };
    let import = used.imports.iter().find(|import| import.alias.as_ref().unwrap_or(&import.name).text == name)?;
    let (path, disk) = place?;
    declaration_of(&import.name.text, &disk.read(&disk.resolve(path, &used.path.text).ok()?).ok()?, None)
}

fn declared_names(declaration: &Declaration) -> Vec<&str> {
    match &declaration.kind {
        DeclarationKind::Use(import) => {
            import.imports.iter().map(|import| &*import.alias.as_ref().unwrap_or(&import.name).text).collect()
        }
        _ => declaration.name().map(|name| &*name.text).into_iter().collect(),
    }
}
