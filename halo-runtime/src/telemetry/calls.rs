//! The spans of calls of models, CLI agents and tools, in the GenAI semantic conventions.

use halo_check::ir::ModelKind;
use halo_core::effect::{
    self, DriverReport, DriverRequest, EffectError, Model, ModelReply, ModelRequest, ToolRequest, Turn, Usage,
};
use serde_json::{Value, json};

use super::span::{Kind, Recording, Span};
use crate::config::{Api, Config};

impl Span {
    pub async fn model_call(
        mut self,
        request: &ModelRequest,
        config: &Config,
        call: impl Future<Output = Result<ModelReply, EffectError>>,
    ) -> Result<ModelReply, EffectError> {
        self.record(|span| span.describe_request(request, config));
        let result = self.enter(call).await;
        self.record(|span| {
            span.set_usage(result.as_ref().map_or_else(|fault| fault.usage, |reply| reply.usage));
            span.set_outcome(result.as_ref().err().map(|fault| &*fault.failure));
            if let Ok(ModelReply { turn, .. }) = &result {
                let reason = if turn.calls.is_empty() { "stop" } else { "tool_call" };
                span.set("gen_ai.response.finish_reasons", Some([reason]));
                let said = || Some(json!([{ "role": "assistant", "parts": parts(turn), "finish_reason": reason }]));
                span.capture("gen_ai.output.messages", said);
            }
        });
        result
    }

    pub async fn driver_call(
        mut self,
        request: &DriverRequest,
        call: impl Future<Output = Result<DriverReport, EffectError>>,
    ) -> Result<DriverReport, EffectError> {
        self.record(|span| {
            span.captures_content &= request.screen.is_empty();
            span.describe_model("invoke_agent", &request.model, &request.step);
            span.name = format!("invoke_agent {}", request.model.id);
        });
        let result = call.await;
        self.record(|span| {
            span.set_usage(result.as_ref().map_or_else(|fault| fault.usage, |report| report.usage));
            span.set_outcome(result.as_ref().err().map(|fault| &*fault.failure));
        });
        result
    }

    /// `tool` is the name under which the program declares it.
    pub async fn tool_call<T>(
        mut self,
        tool: &str,
        request: &ToolRequest,
        call: impl Future<Output = Result<T, EffectError>>,
    ) -> Result<T, EffectError> {
        self.record(|span| {
            let name = if request.method.is_empty() { tool.into() } else { format!("{tool}.{}", request.method) };
            span.captures_content &= request.screen.is_empty();
            span.name = format!("execute_tool {name}");
            span.set("gen_ai.operation.name", Some("execute_tool"));
            span.set("gen_ai.tool.name", Some(name.as_str()));
        });
        let result = self.enter(call).await;
        self.record(|span| span.set_outcome(result.as_ref().err().map(|fault| &*fault.failure)));
        result
    }
}

impl Recording {
    fn describe_model(&mut self, operation: &str, model: &Model, step: &str) {
        let provider = match model.provider.as_str() {
            "google" => "gcp.gemini",
            "vertex" => "gcp.vertex_ai",
            "azure" => "azure.ai.openai",
            "bedrock" => "aws.bedrock",
            other => other,
        };
        self.set("gen_ai.operation.name", Some(operation));
        self.set("gen_ai.provider.name", Some(provider));
        self.set("gen_ai.request.model", Some(model.name.as_str()).filter(|name| !name.is_empty()));
        self.set("halo.step", Some(step));
    }

    fn describe_request(&mut self, request: &ModelRequest, config: &Config) {
        let ModelRequest { model, settings, .. } = request;
        let endpoint = (model.kind == ModelKind::Api).then(|| config.endpoint(&model.provider).ok()).flatten();
        let is_gemini = endpoint.as_ref().is_some_and(|endpoint| endpoint.api == Api::Gemini);
        let operation = if is_gemini { "generate_content" } else { "chat" };
        self.name = format!("{operation} {}", model.name);
        // Never capture content under `Block` or `Redact`, because a span ends before its reply is screened.
        self.captures_content &= request.screen.is_empty();
        self.describe_model(operation, model, &request.step);
        self.set("gen_ai.request.temperature", settings.temperature);
        self.set("gen_ai.request.top_p", settings.top_p);
        self.set("gen_ai.request.max_tokens", settings.max_tokens.map(u64::from));
        self.set("gen_ai.request.seed", settings.seed);
        self.set("gen_ai.output.type", request.output.as_ref().map(|_| "json"));
        if let Some(endpoint) = endpoint {
            self.kind = Kind::Client;
            self.set("server.address", endpoint.url.host_str());
            self.set("server.port", endpoint.url.port_or_known_default().map(u64::from));
        }
        self.capture("gen_ai.system_instructions", || Some(json!([text_part(request.system.as_ref()?)])));
        self.capture("gen_ai.input.messages", || Some(request.messages.iter().map(message).collect()));
    }

    fn set_usage(&mut self, usage: Usage) {
        self.set("gen_ai.usage.input_tokens", Some(usage.input_tokens).filter(|count| *count > 0));
        self.set("gen_ai.usage.output_tokens", Some(usage.output_tokens).filter(|count| *count > 0));
        self.set("halo.usage.cost", usage.cost);
    }

    fn capture(&mut self, key: &str, content: impl FnOnce() -> Option<Value>) {
        let content = self.captures_content.then(content).flatten().map(|content| content.to_string());
        self.set(key, content.as_deref());
    }
}

fn message(message: &effect::Message) -> Value {
    match message {
        effect::Message::User(text) => json!({ "role": "user", "parts": [text_part(text)] }),
        effect::Message::Assistant(turn) => json!({ "role": "assistant", "parts": parts(turn) }),
        effect::Message::ToolResults(results) => {
            let part = |result: &effect::ToolResult| json!({ "type": "tool_call_response", "id": result.id, "response": result.content });
            json!({ "role": "tool", "parts": results.iter().map(part).collect::<Value>() })
        }
    }
}

fn parts(turn: &Turn) -> Value {
    let calls = turn.calls.iter();
    let calls =
        calls.map(|call| json!({ "type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments }));
    (!turn.text.is_empty()).then(|| text_part(&turn.text)).into_iter().chain(calls).collect()
}

fn text_part(text: &str) -> Value {
    json!({ "type": "text", "content": text })
}
