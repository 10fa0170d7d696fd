//! The facts about an agent call that conditions can read. They come from what the agent did, never from its text.

use std::collections::BTreeMap;

use crate::effect::Artifact;

#[derive(Clone, Debug, Default)]
pub(crate) struct Signals {
    pub tools_called: Vec<String>,
    pub tool_error_count: usize,
    pub num_tool_calls: usize,
    pub agent_reported_error: bool,
}

impl Signals {
    /// A tool is listed in `tools_called` only if its call succeeded and the agent then finished successfully.
    pub fn fold(artifacts: &[Artifact]) -> Self {
        let mut signals = Self { agent_reported_error: true, ..Self::default() };
        let mut open = BTreeMap::new();
        for artifact in artifacts {
            match artifact {
                Artifact::ToolCall { call_id, name } => {
                    signals.num_tool_calls += 1;
                    open.insert(call_id, name);
                }
                Artifact::ToolResult { call_id, is_error } => match open.remove(call_id) {
                    _ if *is_error => signals.tool_error_count += 1,
                    Some(name) if !signals.tools_called.contains(name) => signals.tools_called.push(name.clone()),
                    _ => {}
                },
                Artifact::Terminal { success } => signals.agent_reported_error = !success,
            }
        }
        if signals.agent_reported_error {
            signals.tools_called.clear();
        }
        signals
    }
}
