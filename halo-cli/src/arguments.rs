//! A pipeline's arguments, from flags, sample values and the keyboard.

use std::io::ErrorKind;
use std::path::Path;

use halo_check::ir::{self, Param, Pipeline, PipelineId, Type, TypeId, Types};
use halo_runtime::data::{read_json, validate};
use halo_runtime::documents::{Unreadable, read_text, upload};
use halo_runtime::{Access, Config, Failure, Program, Value};

use crate::project::block_on;
use crate::{CliError, console};

#[derive(clap::Args, Default)]
pub struct Flags {
    /// An argument, read by its parameter's type; `@FILE` reads a file, `@-` stdin, and `@@` is a literal `@`
    #[arg(long = "arg", value_name = "NAME=VALUE")]
    pub pairs: Vec<String>,
    /// Arguments as one JSON object, or `@FILE`
    #[arg(long = "args", value_name = "JSON")]
    pub object: Option<String>,
}

/// Arguments by name, in the order given.
#[derive(Clone, Default)]
pub struct Given(pub Vec<(String, Value)>);

impl Flags {
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty() && self.object.is_none()
    }

    pub fn read(&self, program: &ir::Program, pipeline: &Pipeline) -> Result<Given, CliError> {
        let mut given = Given::default();
        let mut stdin_is_read = false;
        if let Some(text) = &self.object {
            let object = read_json(&expand(text, &mut stdin_is_read)?);
            let object = object.map_err(|error| CliError::usage(format!("--args is not JSON: {error}")))?;
            let not_object = || CliError::usage(format!("--args takes a JSON object, not {}", object.describe()));
            let entries = object.as_object().ok_or_else(not_object)?.entries();
            given.0.extend(entries.iter().map(|(name, value)| (name.to_string(), value.clone())));
        }
        let (types, in_object) = (&program.types, given.0.len());
        for pair in &self.pairs {
            let (name, text) =
                pair.split_once('=').ok_or_else(|| CliError::usage(format!("--arg takes NAME=VALUE, not `{pair}`")))?;
            // An unknown name is refused with all the other faults, once the arguments are complete.
            let ty = pipeline.params.iter().find(|param| param.name == name).map_or(TypeId::STRING, |param| param.ty);
            let is_item = matches!(types[types.without_null(ty)], Type::Array(item) if types.is_document(item))
                && !read_json(text).is_ok_and(|json| json.as_array().is_some() || json.is_null());
            let earlier = given.0.iter().position(|(given, _)| given == name);
            if earlier.is_some_and(|index| index < in_object || !is_item) {
                return Err(CliError::usage(format!("the argument `{name}` is given twice")));
            }
            let value = if is_item {
                let items = earlier.map(|index| given.0.remove(index).1).unwrap_or_default();
                let item = document(text, &mut stdin_is_read)?;
                items.as_array().into_iter().flatten().cloned().chain([item]).collect()
            } else if types.is_document(ty) {
                document(text, &mut stdin_is_read)?
            } else {
                from_text(types, ty, &expand(text, &mut stdin_is_read)?)
            };
            given.0.push((name.into(), value));
        }
        Ok(given)
    }
}

impl Given {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(given, _)| given == name)
    }

    pub fn to_value(&self) -> Value {
        Value::object(self.0.iter().map(|(name, value)| (name.as_str(), value.clone())))
    }

    /// Fills each argument that was left out and has no default from the samples, or else by asking.
    pub fn complete(mut self, program: &Program, id: PipelineId, samples: Option<&Config>) -> Result<Value, CliError> {
        let (types, pipeline) = (&program.ir().types, &program.ir()[id]);
        // A misspelt name must be reported, not papered over.
        if self.0.iter().any(|(name, _)| pipeline.params.iter().all(|param| param.name != name)) {
            return Ok(self.to_value());
        }
        for param in &pipeline.params {
            if self.has(&param.name) || param.default.is_some() {
                continue;
            }
            let value = match samples.and_then(|config| config.sample_argument(&pipeline.name, &param.name)) {
                Some(sample) => {
                    console::labelled(
                        "note",
                        &format!("using the sample argument in halo.toml for `{}`: {sample}", param.name),
                    );
                    let folder = samples.and_then(Config::path).and_then(Path::parent).unwrap_or(Path::new(""));
                    open_argument(program, id, param, sample, folder)?
                }
                None if console::is_interactive() && !types.is_optional(param.ty) => ask(program, id, param)?,
                None => continue,
            };
            self.0.push((param.name.to_string(), value));
        }
        Ok(self.to_value())
    }
}

/// Reads what a person typed as a value of the type. What fits no reading is left for validation to refuse.
pub fn from_text(types: &Types, ty: TypeId, text: &str) -> Value {
    let as_text = Value::from(text);
    if types.plain(ty) == TypeId::STRING {
        return as_text;
    }
    if types.is_document(ty) {
        return path_or_json(text);
    }
    let fits = |value: &Value| validate(types, ty, value).is_ok();
    let word = text.trim();
    let parsed = read_json(word).ok();
    // Spreadsheets write `TRUE`.
    let flag = word.to_ascii_lowercase().parse().ok().map(Value::Bool);
    let readings = parsed.clone().into_iter().chain([as_text.clone(), word.into()]).chain(flag);
    readings.into_iter().find(fits).or_else(|| option_in_any_case(types, ty, word)).or(parsed).unwrap_or(as_text)
}

/// The one option of an enum that differs from the word only in letter case.
fn option_in_any_case(types: &Types, ty: TypeId, word: &str) -> Option<Value> {
    let Type::Enum(options) = &types[types.plain(ty)] else { return None };
    let word = word.to_lowercase();
    let mut same = options.iter().filter(|option| option.to_lowercase() == word);
    same.next().filter(|_| same.next().is_none()).map(|option| option.as_str().into())
}

/// A file may be named like a number, so only an object or `null` is taken for JSON.
fn path_or_json(text: &str) -> Value {
    read_json(text).ok().filter(|json| json.as_object().is_some() || json.is_null()).unwrap_or_else(|| text.into())
}

enum Source<'a> {
    Literal(&'a str),
    File(&'a str),
    Stdin,
}

fn source<'a>(text: &'a str, stdin_is_read: &mut bool) -> Result<Source<'a>, CliError> {
    match text.strip_prefix('@') {
        None => Ok(Source::Literal(text)),
        Some(literal) if literal.starts_with('@') => Ok(Source::Literal(literal)),
        Some("-") if std::mem::replace(stdin_is_read, true) => Err(CliError::usage("only one argument can read stdin")),
        Some("-") => Ok(Source::Stdin),
        Some(path) => Ok(Source::File(path)),
    }
}

fn unreadable(name: &str, Unreadable { cause, help, io }: Unreadable) -> CliError {
    let escape = (io == Some(ErrorKind::NotFound)).then(|| "write `@@` for a value that starts with `@`".into());
    CliError { help: help.or(escape), ..CliError::usage(format!("cannot read {name}: {cause}")) }
}

fn expand(text: &str, stdin_is_read: &mut bool) -> Result<String, CliError> {
    match source(text, stdin_is_read)? {
        Source::Literal(text) => Ok(text.into()),
        Source::Stdin => read_text(std::io::stdin()).map_err(|error| unreadable("stdin", error)),
        Source::File(path) => {
            let text = std::fs::File::open(path).map_err(Unreadable::from).and_then(read_text);
            text.map_err(|error| unreadable(&format!("`{path}`"), error))
        }
    }
}

/// What stands for a document until [`open_documents`] reads it.
fn document(text: &str, stdin_is_read: &mut bool) -> Result<Value, CliError> {
    match source(text, stdin_is_read)? {
        Source::Literal(text) => Ok(path_or_json(text)),
        Source::File(path) => Ok(path.into()),
        Source::Stdin => upload("stdin", std::io::stdin()).map_err(|error| unreadable("stdin", error)),
    }
}

/// Reads the documents among the arguments, with paths from `folder`. The inner error is a document's.
pub fn open_documents(
    program: &Program,
    pipeline: PipelineId,
    args: &Value,
    folder: &Path,
) -> Result<Result<Value, Failure>, CliError> {
    let ir = program.ir();
    if !ir[pipeline].params.iter().any(|param| ir.types.holds_document(param.ty)) {
        return Ok(Ok(args.clone()));
    }
    // Some commands are on tokio by now and some are not, and a thread of its own serves both.
    let open = || block_on(async { Ok(program.open_documents(pipeline, args, Access::Files(folder)).await) });
    let opened = std::thread::scope(|scope| scope.spawn(open).join());
    opened.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn open_argument(
    program: &Program,
    pipeline: PipelineId,
    param: &Param,
    value: Value,
    folder: &Path,
) -> Result<Value, CliError> {
    let opened = open_documents(program, pipeline, &Value::object([(param.name.as_str(), value)]), folder)?;
    let opened = opened.map_err(|failure| CliError { code: 2, ..failure.into() })?;
    Ok(opened.get(&param.name).cloned().unwrap_or_default())
}

fn ask(program: &Program, pipeline: PipelineId, param: &Param) -> Result<Value, CliError> {
    let types = &program.ir().types;
    loop {
        console::err(&console::printable(&format!("{} ({}): ", param.name, types.display(param.ty))));
        let Some(Ok(line)) = std::io::stdin().lines().next() else {
            console::err("\n");
            return Err(CliError::usage(format!("no value was given for `{}`", param.name)));
        };
        let value = match open_argument(program, pipeline, param, from_text(types, param.ty, &line), Path::new("")) {
            Ok(value) => value,
            Err(stop) => {
                stop.report();
                continue;
            }
        };
        match validate(types, param.ty, &value) {
            Ok(_) => return Ok(value),
            Err(issues) => issues.iter().for_each(|issue| console::labelled("error", &issue.to_string())),
        }
    }
}
