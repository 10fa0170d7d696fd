//! What a session has declared and bound. An entry that fails changes none of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use halo_check::ir::Program;
use halo_check::session::{LAST, Runnable, Session, Text};
use halo_check::{Checked, Diagnostic, Sources};
use halo_runtime::config::Config;
use halo_runtime::event::{Record, Stream};
use halo_runtime::files::{self, Disk};
use halo_runtime::host::{Asker, LiveHost, RunContext, Services, drive};
use halo_runtime::machine::Machine;
use halo_runtime::plan::{Completion, Ending, Plan, new_run_id};
use halo_runtime::value::Value;
use halo_syntax::FileId;
use halo_syntax::ast::{Declaration, DeclarationKind, Entry};
use tokio_util::sync::CancellationToken;

use crate::run::{Display, finish};
use crate::{Stop, console, task};

/// Stands for the keyboard in messages. As a path, it lies in the working folder.
const TYPED: &str = "<repl>";

/// All that it takes to check or complete an entry.
#[derive(Clone)]
pub struct Context {
    pub session: Session,
    pub values: BTreeMap<String, Value>,
    pub config: Arc<Config>,
}

pub struct State {
    context: Context,
    /// Kept for the whole session, so that the embedded model is loaded once.
    services: Arc<Services>,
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
    pub fn new(file: Option<&Path>) -> Result<Self, Stop> {
        let services = Services::new(files::config_for(file.unwrap_or(Path::new(TYPED)))?);
        let context = Context { session: Session::default(), values: BTreeMap::new(), config: services.config.clone() };
        Ok(Self { context, services, files: Vec::new(), model: None, has_failed: false, is_last_stale: false })
    }

    pub fn context(&self) -> Context {
        self.context.clone()
    }

    pub async fn shut_down(&self) {
        self.services.shut_down().await;
    }

    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub fn choose_model(&mut self, id: Option<String>) -> Result<(), Stop> {
        id.as_deref().map(|id| self.context.config.model(id)).transpose()?;
        self.model = id;
        Ok(())
    }

    pub async fn load(&mut self, path: &Path) -> Result<(), Stop> {
        let text = files::read_source(path);
        let text = text.map_err(|error| Stop::usage(format!("cannot read `{}`: {error}", path.display())))?;
        let file = Text { path: files::absolute(path), text, is_file: true };
        self.files.retain(|known| *known != Path::new(&file.path));
        self.files.push(file.path.clone().into());

        let config = files::config_for(path)?;
        let mut session = self.context.session.clone();
        session.texts.retain(|known| known.path != file.path);
        // A file with no `halo.toml` of its own leaves the session's settings alone.
        let brings_settings = config.path().is_some_and(|path| Some(path) != self.context.config.path());
        let sources = Disk { config: if brings_settings { &config } else { &self.context.config } };
        let (checked, _) = session.check(&file, &sources);
        if self.report(checked).is_none() {
            return Ok(());
        }
        if brings_settings {
            self.shut_down().await;
            self.services = Services::new(config);
            self.context.config = self.services.config.clone();
        }
        console::labelled("loaded", &files::shown(&file.path));
        session.texts.push(file);
        self.context.session = session;
        Ok(())
    }

    pub async fn reload(&mut self) -> Result<(), Stop> {
        if self.files.is_empty() {
            return Err(Stop::usage("no file has been loaded").with_help("write `:load FILE`"));
        }
        for path in self.files.clone() {
            self.load(&path).await?;
        }
        Ok(())
    }

    pub fn show_type(&mut self, entry: &str) -> Result<(), Stop> {
        let Context { session, config, .. } = &self.context;
        let is_variable = session.variables.iter().any(|variable| variable.name == entry);
        let disk = Disk { config };
        let declared =
            session.texts.iter().rev().find_map(|text| declaration_of(entry, &text.text, Some((&text.path, &disk))));
        if let Some(declaration) = declared.filter(|_| !is_variable) {
            return console::out(&format!("{}\n", console::printable(&declaration)));
        }
        let (checked, runnable) = session.check(&typed(entry), &disk);
        match (self.report(checked), runnable) {
            (None, _) => Ok(()),
            (_, Some(runnable)) => console::out(&format!("{}\n", console::printable(&runnable.binds[0].shown))),
            (_, None) => Err(Stop::usage("a declaration has no type")),
        }
    }

    pub async fn enter(&mut self, entry: &str) -> Result<(), Stop> {
        let declarations = match halo_syntax::parse_entry(FileId::default(), entry).entry {
            Entry::Declarations(module) => module.declarations,
            Entry::Body(_) => Vec::new(),
        };
        if declarations.iter().any(|declaration| matches!(declaration.kind, DeclarationKind::Test(_))) {
            return Err(Stop::usage("a test does not run here").with_help("put it in a file, and run `halo test`"));
        }
        // A person sees that a step failed or a gate halted. A script would go on as if it had passed.
        if self.is_last_stale && entry.trim_start().starts_with(['|', '~']) && !console::is_interactive() {
            return Err(Stop::failed("these stages were not run, because the entry before them gave no value")
                .with_help("to go on from the last value that there was, start with `_`"));
        }
        let was_stale = self.is_last_stale;
        self.is_last_stale |= declarations.is_empty();
        let entry = typed(entry);
        let (checked, runnable) = self.context.session.check(&entry, &Disk { config: &self.context.config });
        match (self.report(checked), runnable) {
            (Some(program), Some(runnable)) => return self.run(Arc::new(program), runnable).await,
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
    fn report(&mut self, Checked { program, mut files, mut diagnostics }: Checked) -> Option<Program> {
        diagnostics
            .retain(|diagnostic: &Diagnostic| diagnostic.is_error() || diagnostic.span.file == FileId::default());
        files::shorten(&mut files);
        console::err(&halo_check::render_all(&diagnostics, &files, console::color()));
        self.has_failed |= program.is_none();
        program
    }

    async fn run(&mut self, program: Arc<Program>, Runnable { pipeline, binds }: Runnable) -> Result<(), Stop> {
        let Context { session, values, config } = &mut self.context;
        let resolved = config.resolve_models(&program, pipeline, self.model.as_deref())?;
        resolved.notices.iter().for_each(|notice| console::labelled("note", notice));
        let args = Value::object(values.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let plan = Plan { pipeline, args, models: resolved.models };

        let mut ending = run_until_interrupted(self.services.clone(), program.clone(), plan).await;
        if let Ending::Completed(Completion { output: bound, .. }) = &ending {
            for variable in binds {
                values.insert(variable.name.clone(), bound.get(&variable.name).cloned().unwrap_or(Value::Null));
                session.variables.retain(|known| known.name != variable.name);
                session.variables.push(variable);
            }
            ending = Ending::Completed(values[LAST].clone().into());
            self.is_last_stale = false;
        }
        if let Ending::Paused(_) = ending {
            let message = format!("nobody is here to answer: {}", ending.reason().unwrap_or_default());
            return Err(Stop::failed(message).with_help("a run that can pause and resume needs `halo run`"));
        }
        self.has_failed |= matches!(ending, Ending::Failed(_));
        finish(&ending, None, &program.files, false).map(drop)
    }
}

async fn run_until_interrupted(services: Arc<Services>, program: Arc<Program>, plan: Plan) -> Ending {
    let display = Display::default();
    let stream = Stream::new(&new_run_id(), 0, Arc::new(move |record: &Record| display.show(record)));
    let context = RunContext { services, program: program.clone(), models: plan.models.clone(), stream };
    let cancellation = CancellationToken::new();
    let unanswered = Arc::new(AtomicUsize::new(0));
    let asker = task::asker().map(|asker| counting(asker, unanswered.clone()));
    let mut host = LiveHost::new(context, asker, cancellation.clone());
    let interrupts = async {
        while tokio::signal::ctrl_c().await.is_ok() {
            cancellation.cancel();
        }
    };
    let ending = tokio::select! {
        // Ctrl-C is listened for before anything starts.
        biased;
        ending = async { interrupts.await; std::future::pending().await } => ending,
        ending = drive(Machine::new(program, plan), &mut host) => ending,
    };
    host.shut_down().await;
    if unanswered.load(Ordering::Relaxed) > 0 {
        // The question's read cannot be called off, and would take keys from the editor.
        console::err("\nthe question was withdrawn; press Enter ");
        let _ = tokio::task::spawn_blocking(|| drop(std::io::stdin().lock())).await;
    }
    ending
}

fn counting(asker: Asker, unanswered: Arc<AtomicUsize>) -> Asker {
    Arc::new(move |key, question| {
        let (answer, unanswered) = (asker(key, question), unanswered.clone());
        Box::pin(async move {
            unanswered.fetch_add(1, Ordering::Relaxed);
            let answer = answer.await;
            unanswered.fetch_sub(1, Ordering::Relaxed);
            answer
        })
    })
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
