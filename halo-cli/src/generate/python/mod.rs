//! A Python module: Pydantic models and two clients. It needs `halo_lang` only to run in process.

mod types;

use std::collections::{BTreeSet, HashSet};

use halo_check::ir::{HostMethod, Program, TypeId};

use self::types::{BUILT_IN_TYPES, KEYWORDS, Writer, docstring, legal};
use super::describe::{holds_upload, notes, written_default};
use super::names::{Callable, Names, Scope, Variant, words};
use super::{NOTICE, quoted};
use crate::CliError;

/// The first ones are modules of the package, so that a call behaves the same in both. The names that they declare
/// start with `_`, which no generated name does, or with `Halo`, or are errors.
const RUNTIME: [&str; 10] = [
    include_str!("../../../../halo-python/python/halo_lang/errors.py"),
    include_str!("../../../../halo-python/python/halo_lang/reports.py"),
    include_str!("../../../../halo-python/python/halo_lang/values.py"),
    include_str!("../../../../halo-python/python/halo_lang/partials.py"),
    include_str!("../../../../halo-python/python/halo_lang/tools.py"),
    include_str!("../../../../halo-python/python/halo_lang/calls.py"),
    include_str!("../../../../halo-python/python/halo_lang/streams.py"),
    include_str!("models.py"),
    include_str!("server.py"),
    include_str!("clients.py"),
];
/// The built-in names that the runtime uses, and those of the generated part.
const RESERVED: &str = "all annotations bytes callable getattr hasattr id isinstance len next object open property range set \
    super tuple type BaseException Exception OSError RecursionError TypeError ValueError HaloClient HaloAsyncClient HaloTools";
const CLIENT_MEMBERS: &str = "answer_task cancel_task resume_task with_options";
const CALL_OPTIONS: [(&str, &str); 3] =
    [("idempotency_key", "str"), ("on_evidence", "_OnEvidence"), ("on_remarks", "_OnRemarks")];

pub fn module(programs: &[halo_runtime::Program]) -> Result<String, CliError> {
    let runtime = runtime();
    let scope = Scope::new(&[KEYWORDS, BUILT_IN_TYPES, RESERVED]).beside(&runtime);
    let has_input = |program: &Program, id| holds_upload(&program.types, &program.types[id]);
    let names = Names::new(programs, scope, |name| legal(name, "Type"), has_input)?;
    let outer = type_names(&names);
    let writers = names.units.iter();
    let writers: Vec<_> = writers
        .map(|unit| Writer { unit, types: &unit.program.types, outer: &outer, variant: Variant::Result })
        .collect();

    let mut parts = vec![format!("# {NOTICE}\n# It needs Python 3.10 and pydantic 2.11, or later ones.\n\n{runtime}")];
    let mut written = HashSet::new();
    for writer in &writers {
        let new = writer.unit.variants().filter(|(name, ..)| written.insert(*name));
        parts.extend(new.map(|(name, id, variant)| writer.with(variant).model(name, &writer.types[id])));
    }
    let mut aliases = String::new();
    for writer in &writers {
        for (name, ty) in writer.unit.aliases.iter().filter(|(name, _)| written.insert(name)) {
            aliases += &alias(name, &writer.spelled(*ty, &[]));
            aliases += &docstring("", &notes(writer.types, *ty).join("\n"));
        }
        aliases.extend(writer.unit.pipelines.iter().map(|callable| callable_aliases(writer, callable)));
    }
    parts.extend([aliases, tools(&writers), clients(&writers, &outer)]);
    Ok(parts.join("\n\n"))
}

/// The modules as one, with their imports of each other left out and the rest at the top.
fn runtime() -> String {
    let (mut imports, mut bodies) = (BTreeSet::new(), Vec::new());
    for (title, source) in RUNTIME.iter().filter_map(|source| source.split_once('\n')) {
        imports.extend(source.lines().filter(|line| line.starts_with("import ")));
        let body: Vec<_> =
            source.lines().filter(|line| !line.starts_with("import ") && !line.starts_with("from ")).collect();
        bodies.push(format!("# {}\n\n{}\n", title.trim_matches('"'), body.join("\n").trim()));
    }
    let imports: Vec<_> = imports.into_iter().collect();
    format!("from __future__ import annotations\n\n{}\n\n{}", imports.join("\n"), bodies.join("\n\n"))
}

/// A member or a parameter with one of these names would hide it from the annotations.
fn type_names(names: &Names) -> Scope {
    let mut all = vec![KEYWORDS, BUILT_IN_TYPES, "HaloUpload HaloStream HaloAsyncStream"];
    for unit in &names.units {
        all.extend(unit.variants().map(|(name, ..)| name.as_str()));
        all.extend(unit.aliases.iter().map(|(name, _)| name.as_str()));
        all.extend(unit.pipelines.iter().flat_map(|it| [it.result.as_str(), &it.item]));
    }
    Scope::new(&all)
}

fn alias(name: &str, ty: &str) -> String {
    format!("{name}: _typing.TypeAlias = {ty}\n")
}

/// Each step's name as a literal, and the type of its partial values.
fn steps<'a>(writer: &'a Writer, callable: &'a Callable) -> impl Iterator<Item = (String, String)> {
    let union = |types: &[TypeId]| types.iter().map(|ty| writer.with(Variant::Partial).of(*ty)).collect::<Vec<_>>();
    callable.steps.iter().map(move |(step, types)| (quoted(step), union(types).join(" | ")))
}

fn callable_aliases(writer: &Writer, callable: &Callable) -> String {
    let items: Vec<_> =
        steps(writer, callable).map(|(step, ty)| format!("HaloPartial[_typing.Literal[{step}], {ty}]")).collect();
    let item = if items.is_empty() { "HaloPartial[str, None]".into() } else { items.join(" | ") };
    alias(&callable.result, &writer.of(callable.pipeline.returns.unwrap_or(TypeId::ANY)))
        + &alias(&callable.item, &item)
}

/// A protocol for each host tool, `HaloTools`, and the table by which a tool's arguments are read.
fn tools(writers: &[Writer]) -> String {
    let (mut parts, mut entries, mut table) = (Vec::new(), String::new(), String::new());
    let mut scope = Scope::new(&[]);
    for (writer, (name, method)) in writers.iter().flat_map(|it| it.unit.tools.iter().map(move |tool| (it, tool))) {
        let HostMethod { params, returns, doc, .. } = method;
        let protocol = scope.claim(&format!("_Tool_{}", legal(name, "")));
        let (mut declared, mut readers) = (String::new(), Vec::new());
        for (param, name) in params.iter().zip(writer.members(params.iter().map(|it| it.name.as_str()), "self")) {
            let ty = writer.of(param.ty);
            declared += &format!("{}, {name}: {ty}", if declared.is_empty() { ", *" } else { "" });
            readers.push(format!("{}: ({}, _Reader({}))", quoted(&param.name), quoted(&name), quoted(&ty)));
        }
        let (doc, returns) = (docstring("    ", doc.as_deref().unwrap_or_default()), writer.of(*returns));
        parts.push(format!(
            "class {protocol}(_typing.Protocol):\n{doc}    \
             def __call__(self{declared}) -> {returns} | _typing.Awaitable[{returns}]: ...\n"
        ));
        entries += &format!("    {}: {protocol},\n", quoted(name));
        table += &format!("    {}: {{{}}},\n", quoted(name), readers.join(", "));
    }
    parts.push(format!(
        "HaloTools = _typing.TypedDict(\"HaloTools\", {{\n{entries}}}, total=False)\n_TOOLS: _ToolParameters = {{\n{table}}}\n"
    ));
    parts.join("\n\n")
}

fn clients(writers: &[Writer], outer: &Scope) -> String {
    let callables: Vec<_> = writers.iter().flat_map(|it| it.unit.pipelines.iter().map(move |own| (it, own))).collect();
    let mut members = outer.clone();
    CLIENT_MEMBERS.split(' ').for_each(|member| drop(members.claim(member)));
    // Every pipeline has its own name before any stream takes one.
    let methods: Vec<_> =
        callables.iter().map(|(_, it)| members.claim(&legal(&words(it.name).join("_"), "run_"))).collect();
    let (mut signatures, mut blocking, mut asynchronous) = (String::new(), String::new(), String::new());
    for ((writer, callable), method) in callables.into_iter().zip(methods) {
        let Callable { name, result, item, .. } = callable;
        let steps: Vec<_> = steps(writer, callable).map(|(step, ty)| format!("{step}: {}", quoted(&ty))).collect();
        signatures +=
            &format!("    {}: _TypedSignature({}, {{{}}}, _TOOLS),\n", quoted(name), quoted(result), steps.join(", "));

        let (head, doc, arguments) = signature(&writer.with(Variant::Input), callable);
        let stream = members.claim(&format!("{method}_stream"));
        let options: String = CALL_OPTIONS.iter().map(|(option, _)| format!(", {option}={option}")).collect();
        let call =
            |stream| format!("self._run({0}, _SIGNATURES[{0}], {{{arguments}}}, {stream}{options})", quoted(name));
        let plain = |prefix, value: String| {
            format!(
                "\n    {prefix}def {method}{head} -> {result}:\n{doc}        _result: {result} = {value}\n        return _result\n"
            )
        };
        let streamed = |class| {
            format!(
                "\n    def {stream}{head} -> {class}[{item}, {result}]:\n{doc}        return {class}({})\n",
                call("True")
            )
        };
        blocking += &(plain("", format!("{}.wait()", call("False"))) + &streamed("HaloStream"));
        asynchronous +=
            &(plain("async ", format!("await {}.await_result()", call("False"))) + &streamed("HaloAsyncStream"));
    }
    format!(
        "_SIGNATURES: dict[str, _Signature] = {{\n{signatures}}}\n\n\n\
         class HaloClient(_SyncConnection[HaloTools]):\n    \"\"\"Runs pipelines in this process, or calls `halo serve`.\"\"\"\n{blocking}\n\n\
         class HaloAsyncClient(_AsyncConnection[HaloTools]):\n    \"\"\"`HaloClient` for asyncio.\"\"\"\n{asynchronous}"
    )
}

/// A method's list of parameters, its docstring, and the entries of its arguments.
fn signature(writer: &Writer, Callable { pipeline, .. }: &Callable) -> (String, String, String) {
    let reserved = format!("self {}", CALL_OPTIONS.map(|(option, _)| option).join(" "));
    let names = writer.members(pipeline.params.iter().map(|param| param.name.as_str()), &reserved);
    let (mut params, mut arguments) = (String::new(), Vec::new());
    let mut doc: Vec<_> = pipeline.doc.iter().cloned().collect();
    for (param, name) in pipeline.params.iter().zip(&names) {
        doc.extend(written_default(writer.unit.program, param).map(|it| format!("`{name}` defaults to `{it}`.")));
        let may_be_left_out = param.default.is_some() || writer.types.is_optional(param.ty);
        let default = if may_be_left_out { " | _types.EllipsisType = ..." } else { "" };
        params += &format!("        {name}: {}{default},\n", writer.of(param.ty));
        arguments.push(format!("{}: {name}", quoted(&param.name)));
    }
    params.extend(CALL_OPTIONS.iter().map(|(option, ty)| format!("        {option}: {ty} | None = None,\n")));
    (
        format!("(\n        self,\n        *,\n{params}    )"),
        docstring("        ", &doc.join("\n")),
        arguments.join(", "),
    )
}
