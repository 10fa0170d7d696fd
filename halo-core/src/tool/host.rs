//! Finds the functions that an application has to supply for a run.

use std::collections::BTreeSet;

use halo_check::ir::{Call, Equipment, FirstTool, HostMethod, PipelineId, Program, Stage, Tool};

use crate::plan::reachable;

/// The methods of `Host` tools that a run of `entry` can call, itself or through an agent.
pub fn host_methods(program: &Program, entry: PipelineId) -> Vec<(&Tool, &HostMethod)> {
    let mut called = BTreeSet::new();
    for pipeline in reachable(program, entry).into_iter().map(|id| &program[id]) {
        for call in pipeline.stages.iter().flat_map(Stage::calls) {
            if let Call::Tool(call) = call {
                called.insert((call.tool, &call.method));
            }
        }
        for call in pipeline.agent_calls.iter().map(|id| &program[*id]) {
            if let Some(FirstTool::Tool(first)) = &call.first_tool {
                called.insert((first.tool, &first.method));
            }
            for offer in &call.offered {
                let Equipment::Tool(id) = offer.target else { continue };
                let names = program[id].host_methods().iter().map(|method| &method.name);
                let permitted =
                    |name: &&String| call.rules.tools.permits(&[&offer.name, &program[id].name], Some(name));
                called.extend(names.filter(permitted).map(|name| (id, name)));
            }
        }
    }
    called.into_iter().filter_map(|(id, name)| Some((&program[id], program[id].host_method(name)?))).collect()
}
