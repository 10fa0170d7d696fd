//! What the page learns about a draft without running it.

use axum::extract::State;
use halo_check::Diagnostic;
use halo_check::ir::{self, Param, PipelineId, Type, TypeId, Types};
use halo_runtime::catalogue::entry_points;
use halo_runtime::{ErrorKind, Program};
use halo_syntax::{FileId, Span};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::library::Draft;
use super::offsets::Offsets;
use super::{Answer, Playground, Shared, parse, reply};
use crate::project::main_pipeline;
use crate::serve::body::JsonBody;
use crate::serve::refusal::HttpError;
use crate::serve::uploads::Files;

pub async fn check(State(playground): Shared, body: JsonBody) -> Answer {
    let draft: Draft = parse(&body)?;
    block_in_place(|| {
        let checked = playground.library.check(&draft, playground.runtime.config());
        let offsets = Offsets::of_bytes(&draft.source);
        let highlights = halo_syntax::highlight(&draft.source).into_iter();
        let highlights =
            highlights.map(|(range, kind)| (offsets.at(range.start), offsets.at(range.end), format!("{kind:?}")));
        reply(json!({
            "highlights": highlights.collect::<Vec<_>>(),
            "diagnostics": checked.diagnostics.iter().map(|it| diagnostic(it, &offsets, &checked.files)).collect::<Vec<_>>(),
            "outline": checked.program.map(|program| playground.outline(&draft, &Program::new(program, playground.runtime.clone()))),
        }))
    })
}

pub async fn format(body: JsonBody) -> Answer {
    let Draft { source, .. } = parse(&body)?;
    let formatted = block_in_place(|| halo_syntax::format(FileId(0), &source));
    reply(formatted.map_err(|_| HttpError::bad_request("the program has a syntax error, so it is left as it is"))?)
}

impl Playground {
    pub(super) fn compile(&self, draft: &Draft) -> Result<Program, HttpError> {
        let checked = block_in_place(|| self.library.check(draft, self.runtime.config()));
        let first = checked.diagnostics.iter().find(|it| it.is_error()).map_or("", |it| &it.message);
        let program =
            checked.program.ok_or_else(|| HttpError::bad_request(format!("the program has an error: {first}")))?;
        Ok(Program::new(program, self.runtime.clone()))
    }

    fn outline(&self, draft: &Draft, program: &Program) -> Value {
        let pipelines = entry_points(program.ir());
        let main = main_pipeline(program.ir()).ok();
        json!({
            "pipelines": pipelines.iter().map(|(name, id)| self.pipeline(draft, program, name, *id)).collect::<Vec<_>>(),
            "main": pipelines.iter().find(|(_, id)| Some(*id) == main).map(|(name, _)| name),
            "types": target_types(program.ir()).into_iter().map(|(name, _)| name).collect::<Vec<_>>(),
        })
    }

    fn pipeline(&self, draft: &Draft, program: &Program, name: &str, id: PipelineId) -> Value {
        let refusal = program.job_for(id, halo_runtime::Value::Null).err();
        let program = program.ir();
        let (config, types) = (self.runtime.config(), &program.types);
        let source =
            |span: Span| program.files.get(span.file.0 as usize)?.text.get(span.start as usize..span.end as usize);
        let param = |param: &Param| {
            json!({
                "name": param.name,
                "type": types.display(param.ty),
                "doc": param.doc,
                "choices": choices(types, param.ty),
                "files": Files::of(types, param.ty),
                "required": param.default.is_none() && !types.is_optional(param.ty),
                "default": param.default.as_ref().and_then(|default| source(default.span)),
                "sample": self.library.sample(draft, config, name, &param.name).map(|sample| sample.to_pretty_text()),
            })
        };
        json!({
            "name": name,
            "params": program[id].params.iter().map(param).collect::<Vec<_>>(),
            "returns": program[id].returns.map(|ty| types.display(ty)),
            "missing_key": refusal.filter(|it| it.kind == ErrorKind::ProviderError).map(|it| it.message),
        })
    }
}

/// What a reply can be held against, by the name that the page shows.
pub(super) fn target_types(program: &ir::Program) -> Vec<(String, TypeId)> {
    let mut targets = program.named_types.clone();
    let results = entry_points(program).into_iter().filter_map(|(_, id)| program[id].returns);
    for ty in results.chain([TypeId::ANY]) {
        let name = program.types.display(ty);
        if targets.iter().all(|(known, _)| *known != name) {
            targets.push((name, ty));
        }
    }
    targets
}

pub(super) fn choices(types: &Types, ty: TypeId) -> Vec<&str> {
    match &types[ty] {
        Type::Boolean => vec!["true", "false"],
        Type::Enum(members) => members.iter().map(|member| member.as_str()).collect(),
        Type::Optional(present) => choices(types, *present),
        _ => Vec::new(),
    }
}

fn diagnostic(diagnostic: &Diagnostic, offsets: &Offsets, files: &[ir::SourceFile]) -> Value {
    let range =
        |span: Span| (span.file.0 == 0).then(|| (offsets.at(span.start as usize), offsets.at(span.end as usize)));
    let fix =
        diagnostic.fixes.first().and_then(|fix| range(fix.span).map(|(start, end)| (start, end, &fix.replacement)));
    json!({
        "severity": format!("{:?}", diagnostic.severity),
        "code": diagnostic.code,
        "message": diagnostic.message,
        "help": diagnostic.help,
        "range": range(diagnostic.span),
        "elsewhere": place_in_import(diagnostic.span, files),
        "fix": fix,
    })
}

/// The page shows only the draft, so a place in any other file is given in words.
fn place_in_import(span: Span, files: &[ir::SourceFile]) -> Option<String> {
    let file = files.get(span.file.0 as usize).filter(|_| span.file.0 > 0)?;
    let line = file.text.get(..span.start as usize)?.split('\n').count();
    Some(format!("{}, line {line}", std::path::Path::new(&file.path).file_name()?.display()))
}
