//! What an evaluation may not do unasked: write, or wait for a person.

use halo_check::ir::{
    AgentCall, Call, Equipment, FirstTool, Mock, MockTarget, PipelineId, Program, Stage, StageKind, ToolId,
    ToolProvider,
};

use crate::failure::{ErrorKind, Failure};
use crate::plan::reachable;
use crate::tool::{http_route, known_methods};

/// The tools of CLI agents that only read.
const READING_TOOLS: [&str; 7] = ["Read", "Glob", "Grep", "WebSearch", "WebFetch", "web_search", "view_image"];

/// Nothing tells what a command, an MCP server or the SQL of a writable database does, so each counts as a write.
pub fn may_write(program: &Program, tool: ToolId, method: &str) -> bool {
    match &program[tool].provider {
        ToolProvider::Signals(_) => false,
        ToolProvider::Host(_) => program[tool].host_method(method).is_some_and(|method| method.writes),
        ToolProvider::McpStdio { .. } | ToolProvider::McpHttp { .. } | ToolProvider::Bash { .. } => true,
        ToolProvider::Http { post, .. } => http_route(method, *post).0 != "GET",
        ToolProvider::Workspace { write, .. } => *write && method == "write",
        ToolProvider::Sqlite { write, .. } | ToolProvider::Postgres { write, .. } => *write,
        ToolProvider::Index { write, .. } => *write && method != "search",
    }
}

/// `target` is written as in a `mock` line.
pub fn refused_write(target: &str) -> Failure {
    let target = target.trim_end_matches('.');
    Failure::new(ErrorKind::InputError, format!("`{target}` can write, and an evaluation would call it for every row"))
        .with_help(format!("add `mock {target} => …` to an `eval` block, or pass --allow-writes"))
}

pub fn refused_pause(target: &str) -> Failure {
    Failure::new(
        ErrorKind::InputError,
        format!("the pipeline waits at `{target}`, and nobody answers in an evaluation"),
    )
    .with_help(format!("add `mock {target} => …` to an `eval` block"))
}

/// Refuses the writes and pauses that the program's text shows. Others show only when a model chooses them.
pub fn check(program: &Program, entry: PipelineId, mocks: &[Mock], allows_writes: bool) -> Result<(), Failure> {
    let guard = Guard { program, mocks, allows_writes };
    for pipeline in reachable(program, entry).into_iter().map(|id| &program[id]) {
        pipeline.stages.iter().try_for_each(|stage| guard.stage(stage))?;
        pipeline.agent_calls.iter().try_for_each(|call| guard.agent_call(&program[*call]))?;
    }
    Ok(())
}

struct Guard<'a> {
    program: &'a Program,
    mocks: &'a [Mock],
    allows_writes: bool,
}

impl Guard<'_> {
    fn has_mock(&self, targets: &[MockTarget]) -> bool {
        self.mocks.iter().any(|mock| targets.contains(&mock.target))
    }

    fn stage(&self, stage: &Stage) -> Result<(), Failure> {
        match &stage.kind {
            StageKind::Yield(_) if !self.has_mock(&[MockTarget::Yield]) => Err(refused_pause("yield")),
            StageKind::Listen(event) if !self.has_mock(&[Some(event.clone()), None].map(MockTarget::Listen)) => {
                Err(refused_pause(event))
            }
            _ => stage.calls().try_for_each(|call| match call {
                Call::Tool(call) => self.tool(call.tool, &call.method),
                _ => Ok(()),
            }),
        }
    }

    fn tool(&self, tool: ToolId, method: &str) -> Result<(), Failure> {
        let is_mocked = self.has_mock(&[Some(method.to_owned()), None].map(|method| MockTarget::Tool(tool, method)));
        match self.allows_writes || is_mocked || !may_write(self.program, tool, method) {
            true => Ok(()),
            false => Err(refused_write(&format!("{}.{method}", self.program[tool].name))),
        }
    }

    fn agent_call(&self, call: &AgentCall) -> Result<(), Failure> {
        if let Some(FirstTool::Tool(first)) = &call.first_tool {
            self.tool(first.tool, &first.method)?;
        }
        // A mocked agent calls only what its mock says, which is guarded when it happens.
        if self.allows_writes || self.has_mock(&[MockTarget::Agent(call.agent)]) {
            return Ok(());
        }
        let reads = |rule: &&String| READING_TOOLS.iter().any(|name| rule.split('(').next() == Some(*name));
        if call.builtin_tools.iter().any(|rule| !reads(&rule)) {
            return Err(refused_write(&self.program[call.agent].name));
        }
        call.offered.iter().try_for_each(|offer| match offer.target {
            Equipment::Tool(tool) => self.offered(tool),
            Equipment::Pipeline(_) => Ok(()),
        })
    }

    fn offered(&self, tool: ToolId) -> Result<(), Failure> {
        let is_named = |mock: &Mock| matches!(mock.target, MockTarget::Tool(mocked, _) if mocked == tool);
        match (&self.program[tool].provider, known_methods(self.program, tool)) {
            // An agent with a REST tool may well only read.
            (ToolProvider::Http { post: false, .. }, _) => Ok(()),
            (_, Some(methods)) => methods.iter().try_for_each(|method| self.tool(tool, &method.name)),
            (_, None) if self.mocks.iter().any(is_named) => Ok(()),
            (_, None) => self.tool(tool, ""),
        }
    }
}
