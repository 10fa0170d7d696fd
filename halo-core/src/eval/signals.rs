//! What guards can read about an agent call. It comes from what the agent did, never from its text.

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
    /// A name counts as called only if its result was no error and the agent then ended well.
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
