//! Tool declarations and the calls that a pipeline makes to them.

use halo_syntax::{FileId, Span};
use smol_str::SmolStr;

use super::{Expr, ModelId, Param, Retry, Screen, Segment, ToolId, TypeId};

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub doc: Option<String>,
    pub provider: ToolProvider,
    /// Relative paths start from this file's folder.
    pub file: FileId,
}

impl Tool {
    /// Empty unless the application that runs the program supplies this tool.
    pub fn host_methods(&self) -> &[HostMethod] {
        if let ToolProvider::Host(methods) = &self.provider { methods } else { &[] }
    }

    pub fn host_method(&self, name: &str) -> Option<&HostMethod> {
        self.host_methods().iter().find(|method| method.name == name)
    }
}

/// A function that the application supplies.
#[derive(Clone, Debug)]
pub struct HostMethod {
    pub name: String,
    pub doc: Option<String>,
    pub writes: bool,
    /// Their defaults are constants.
    pub params: Vec<Param>,
    pub returns: TypeId,
}

#[derive(Clone, Debug)]
pub enum ToolProvider {
    Signals(Vec<String>),
    Host(Vec<HostMethod>),
    McpStdio {
        command: Setting,
        env: Vec<(String, Setting)>,
    },
    McpHttp {
        url: Setting,
        api_key: Option<Setting>,
        headers: Vec<(String, Setting)>,
    },
    /// `REST`, or `POST` when `post` is set.
    Http {
        url: Setting,
        api_key: Option<Setting>,
        headers: Vec<(String, Setting)>,
        post: bool,
    },
    Bash {
        cwd: Option<Setting>,
        env: Vec<(String, Setting)>,
    },
    Workspace {
        dir: Setting,
        write: bool,
    },
    Sqlite {
        path: Setting,
        write: bool,
    },
    Postgres {
        url: Setting,
        write: bool,
    },
    Index {
        /// A file's path, or the URL of a PostgreSQL database.
        location: Setting,
        write: bool,
        /// No agent has this id, so `--model` and `fallback_model` can leave it alone.
        encoder: ModelId,
        table: Option<Setting>,
    },
}

/// A pipeline's call of an `Index`, or its offer of one to an agent.
#[derive(Clone, Copy, Debug)]
pub struct IndexUse {
    pub encoder: ModelId,
    /// From the policies of a pipeline's own call.
    pub max_spend: Option<f64>,
}

/// Text that may name environment variables. Only the live host ever reads them.
#[derive(Clone, Debug)]
pub struct Setting(pub Vec<SettingPart>);

#[derive(Clone, Debug)]
pub enum SettingPart {
    Text(String),
    /// `Env.NAME`, with the text after `??` if there is one.
    Env {
        name: String,
        default: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub tool: ToolId,
    /// Empty for `tool: T` on an MCP server, which then has to have exactly one tool.
    pub method: String,
    /// Names the call in events: the binding, else `Tool.method`.
    pub step: String,
    pub args: Vec<(SmolStr, Expr)>,
    /// Bash's `command:`, or the `path:` of an HTTP or workspace call, when it is a string
    /// literal. It stays in pieces so that the tool can quote what fills its placeholders.
    pub template: Option<Vec<Segment>>,
    /// The tool is given the flowing value too: `insert`, or a POST with no named arguments.
    pub takes_input: bool,
    /// The flowing value goes on in place of the tool's result, as after `insert`.
    pub passes_input: bool,
    /// What its result is validated against, so that a mock of it may leave out the fields that have defaults.
    pub result: Option<TypeId>,
    pub screen: Screen,
    pub log_violations: bool,
    pub retry: Option<Retry>,
    pub span: Span,
}
