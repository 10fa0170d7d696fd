//! A model's reasoning comes back to it as its provider requires, also under `Block` and `Redact`.

use serde_json::{Value, json};

use super::apis::WITH_TOOL;
use super::on_openrouter;
use super::script::{APIS, Api, Says, sse};
use crate::support::{Reply, Server};

fn chunk(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

/// A streamed call of `Note`, after OpenRouter's fragments of two thinking blocks and one that is encrypted.
pub fn fragments() -> Reply {
    let details = [
        json!({ "type": "reasoning.text", "text": "Let", "format": "anthropic-claude-v1", "index": 0 }),
        json!({ "type": "reasoning.text", "text": " me see.", "signature": "", "index": 0 }),
        json!({ "type": "reasoning.text", "text": null, "signature": "ONE", "index": 0 }),
        json!({ "type": "reasoning.text", "text": "Next.", "index": 0 }),
        json!({ "type": "reasoning.text", "signature": "TWO", "index": 0 }),
        json!({ "type": "reasoning.encrypted", "data": "HIDDEN", "index": 0 }),
    ];
    let events = details.map(|detail| chunk(json!({ "reasoning_details": [detail] })));
    sse(Api::Chat.frame(&events) + &Api::Chat.stream_text(Says::ToolCall).replace("SIGNED", ""))
}

#[test]
fn openrouter_gets_each_thinking_block_back_in_one_piece() {
    let server = Server::script([fragments(), Reply::text("Done")]);
    assert_eq!(on_openrouter(WITH_TOOL, "anthropic/claude", &server).run(&[]).output(), "Done");
    let expected = json!([
        { "type": "reasoning.text", "text": "Let me see.", "format": "anthropic-claude-v1", "index": 0, "signature": "ONE" },
        { "type": "reasoning.text", "text": "Next.", "index": 0, "signature": "TWO" },
        { "type": "reasoning.encrypted", "data": "HIDDEN", "index": 0 },
    ]);
    assert_eq!(server.requests()[1].json()["messages"][1]["reasoning_details"], expected);
}

#[test]
fn google_gets_the_signature_of_a_call_back_on_chat_completions() {
    let extra = json!({ "google": { "thought_signature": "SIGNED" } });
    let function = json!({ "name": "Note", "arguments": "{\"amount\":1}" });
    let calls = [
        json!({ "id": "a", "function": function }),
        json!({ "id": "b", "function": function, "extra_content": extra }),
    ];
    let streamed = Api::Chat.frame(&calls.clone().map(|call| chunk(json!({ "tool_calls": [call] })))) + "data: [DONE]";
    for reply in [sse(streamed), Reply::completion(json!({ "tool_calls": calls }), "tool_calls")] {
        let (outcome, server, _) = Api::Chat.run(WITH_TOOL, [reply, Reply::text("Done")]);
        outcome.exits(0);
        let sent = server.requests()[1].json()["messages"][1]["tool_calls"].take();
        assert_eq!((sent[0].get("extra_content"), sent[1].get("extra_content")), (None, Some(&extra)));
    }
}

/// The second request of a tool loop under `rule`, after a first reply in which these texts are replaced.
fn sent_back(api: Api, rule: &str, replacements: &[(&str, &str)]) -> String {
    let first = replacements.iter().fold(api.stream_text(Says::ToolCall), |text, (old, new)| text.replace(old, new));
    let source = format!("policy P: {rule}\n{}", WITH_TOOL.replace("equips Note", "equips Note requires P"));
    let (outcome, server, _) = api.run(&source, [sse(first), api.streams(Says::Text("Done"))]);
    assert_eq!(outcome.output(), "Done", "{api:?}");
    String::from_utf8(server.requests()[1].body.clone()).unwrap()
}

#[test]
fn ciphertext_that_looks_like_a_key_is_neither_blocked_nor_redacted() {
    let by_chance = "gAAAAB-sk-proj-Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z-AKIAIOSFODNN7EXAMPLE";
    for api in [Api::Responses, Api::Anthropic, Api::Gemini] {
        for rule in ["Block(APIKey)", "Redact(APIKey)"] {
            assert!(sent_back(api, rule, &[("SIGNED", by_chance), ("HIDDEN", by_chance)]).contains(by_chance));
        }
    }
    // As reasoning that can be read, the same text is a key.
    assert!(!sent_back(Api::Chat, "Redact(APIKey)", &[("SIGNED", by_chance)]).contains(by_chance));
}

#[test]
fn a_redacted_call_keeps_its_signature() {
    for api in APIS {
        let sent =
            sent_back(api, "Redact(Email)", &[("amount", "ada@example.org"), ("{\\\"amo", "{\\\"ada@example.org ")]);
        assert!(!sent.contains("ada@") && sent.contains("[REDACTED:Email]"), "{api:?}: {sent}");
        assert!(sent.contains("SIGNED"), "{api:?}: {sent}");
    }
}

#[test]
fn a_turn_that_cannot_be_redacted_is_rebuilt_in_a_form_that_is_accepted() {
    let sent = sent_back(Api::Anthropic, "Redact(Email)", &[("Hm.", "ada@example.org")]);
    assert!(!sent.contains("thinking") && sent.contains("tool_use"), "{sent}");

    let halves = r#"{"text":"ada@exa"},{"text":"mple.org"}"#;
    let sent = sent_back(Api::Gemini, "Redact(Email)", &[(r#"{"text":"Hm.","thought":true}"#, halves)]);
    assert!(!sent.contains("ada@") && sent.contains(r#""thoughtSignature":"c2tpcF90"#), "{sent}");
}
