//! The typed program. Every name is an index, every expression has a type, every policy is
//! resolved, and every passage from dynamic to typed is an explicit validation.

mod agent;
mod choices;
mod constraint;
mod eval;
mod expr;
mod pipeline;
mod rules;
mod test;
mod tool;
mod types;

use std::ops::Index;

use serde::{Deserialize, Serialize};

pub use agent::*;
pub use choices::*;
pub use constraint::*;
pub use eval::*;
pub use expr::*;
pub use pipeline::*;
pub use rules::*;
pub use test::*;
pub use tool::*;
pub use types::*;

/// A checked program with everything that it imports. Only the checker can build one.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Program {
    /// Indexed by `FileId`. The first is the file that was checked.
    pub files: Vec<SourceFile>,
    pub types: Types,
    pub agents: Vec<Agent>,
    pub calls: Vec<AgentCall>,
    /// The encoder of each `Index`, and each distinct model id of the agents, as written.
    pub models: Vec<String>,
    pub pipelines: Vec<Pipeline>,
    pub tools: Vec<Tool>,
    /// The tests of the first file.
    pub tests: Vec<Test>,
    /// The evaluations of the first file.
    pub evals: Vec<Eval>,
    /// What the first file declares or imports, in source order, by the name it has there.
    pub named_pipelines: Vec<(String, PipelineId)>,
    pub named_types: Vec<(String, TypeId)>,
    pub named_policies: Vec<(String, Rules)>,
}

/// Enough to check a program again without the file system.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
    /// Each `use` as written, and the `path` of the file it led to.
    pub imports: Vec<(String, String)>,
    /// Left out where it is the first, because Temporal histories hold a digest of this JSON.
    #[serde(default, skip_serializing_if = "Edition::is_first")]
    pub edition: Edition,
}

impl SourceFile {
    /// Whether it holds a call's examples as JSON, and not Halo.
    pub fn is_data(&self) -> bool {
        crate::examples::is_data_file(&self.path)
    }
}

/// The meaning that stored sources had when their task began, and keep so that it replays. No
/// program can choose one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edition {
    /// That of release 0.1.0, which stored none.
    #[default]
    First,
    Second,
}

impl Edition {
    pub const CURRENT: Self = Self::Second;

    pub fn is_first(&self) -> bool {
        *self == Self::First
    }
}

macro_rules! ids {
    ($($id:ident $(=> $table:ident: $item:ty)?),* $(,)?) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $id(pub u32);

        impl $id {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        $(impl Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.index()]
            }
        })?
    )*};
}

ids! {
    AgentId => agents: Agent,
    CallId => calls: AgentCall,
    ModelId => models: String,
    PipelineId => pipelines: Pipeline,
    ToolId => tools: Tool,
    TypeId,
    SchemaId,
    SlotId,
}

/// The `type` of a run's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value does not have its type, a quoted value is not in the input, or an `@expect` does not hold.
    SchemaValidationError,
    /// A rule of a policy was broken.
    PolicyViolation,
    /// A model's API failed, a key is missing, the model refused, its reply was cut off, or the cache had no reply
    /// under `--offline`.
    ProviderError,
    /// A CLI agent failed, or an agent reached `max_steps`.
    DriverError,
    /// A tool failed.
    ToolError,
    /// A `@timeout` ran out.
    TimeoutError,
    /// A `loop` went past its `max`.
    LoopLimitError,
    /// An expression failed, `System.Fail` was called, or calls were nested too deeply.
    EvaluationError,
    /// The run's arguments, a batch's row or a setting cannot be used.
    InputError,
}

impl ErrorKind {
    pub const ALL: &[Self] = &[
        Self::SchemaValidationError,
        Self::PolicyViolation,
        Self::ProviderError,
        Self::DriverError,
        Self::ToolError,
        Self::TimeoutError,
        Self::LoopLimitError,
        Self::EvaluationError,
        Self::InputError,
    ];
}

impl std::fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}
