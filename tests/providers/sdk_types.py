"""Checks recorded requests and scripted replies against the vendors' SDK types.

Reads a JSON list of samples from the file named on the command line, and prints a JSON list with
one complaint for each sample that does not fit.
"""

import copy
import functools
import json
import sys

import anthropic
import jsonschema
import ollama._types
import pydantic
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from openai.lib._pydantic import _ensure_strict_json_schema
from openai.types import chat, responses
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openrouter.components import ChatRequest

REPLIES = {
    "Chat": {"whole": chat.ChatCompletion, "event": chat.ChatCompletionChunk},
    "Responses": {"whole": responses.Response, "event": responses.ResponseStreamEvent},
    "Anthropic": {"whole": anthropic.types.Message, "event": anthropic.types.RawMessageStreamEvent},
    "Gemini": {"whole": gemini.GenerateContentResponse, "event": gemini.GenerateContentResponse},
    "Ollama": {"whole": ollama.ChatResponse, "event": ollama.ChatResponse},
}

adapter = functools.cache(pydantic.TypeAdapter)


@functools.cache
def closed_validator(params):
    """pydantic validates an `Iterable` lazily and lets unknown keys pass; a closed schema does neither."""
    schema = adapter(params).json_schema()
    for node in [schema, *schema.get("$defs", {}).values()]:
        if "properties" in node:
            node["additionalProperties"] = False
    return jsonschema.Draft202012Validator(schema)


def check_strict(spec):
    if spec.get("strict"):
        schema = copy.deepcopy(spec["schema"])
        assert _ensure_strict_json_schema(schema, path=(), root=schema) == spec["schema"], "not strict"


def check_chat(body, _version):
    for message in body["messages"]:
        # DeepSeek's field, sent only to a server that gave it.
        message.pop("reasoning_content", None)
    closed_validator(CompletionCreateParamsStreaming).validate(body)
    check_strict(body.get("response_format", {}).get("json_schema", {}))


def check_responses(body, _version):
    closed_validator(ResponseCreateParamsStreaming).validate(body)
    check_strict(body.get("text", {}).get("format", {}))


def without_enum_types(node):
    """The SDK leaves out the `type` beside an `enum`, which the API takes either way."""
    if isinstance(node, list):
        return [without_enum_types(item) for item in node]
    if isinstance(node, dict):
        return {key: without_enum_types(item) for key, item in node.items() if key != "type" or "enum" not in node}
    return node


def check_anthropic(body, version):
    if version == "2023-06-01":
        # The SDK has only the later version's parameters.
        del body["temperature"], body["top_p"]
    else:
        assert version == anthropic.Anthropic(api_key="unused").default_headers["anthropic-version"]
    closed_validator(MessageCreateParamsStreaming).validate(body)
    if "format" in body.get("output_config", {}):
        schema = body["output_config"]["format"]["schema"]
        assert anthropic.transform_schema(schema) == without_enum_types(schema), "the SDK would change the schema"


def check_gemini(body, _version):
    fields = {
        "contents": list[gemini.Content],
        "systemInstruction": gemini.Content,
        "tools": list[gemini.Tool],
        "generationConfig": gemini.GenerationConfig,
        "continuationToken": gemini.GenerateContentConfig.model_fields["continuation_token"].annotation,
    }
    for name, value in body.items():
        adapter(fields[name]).validate_json(json.dumps(value))


def check_ollama(body, _version):
    # The server has these two, and the Python client does not.
    del body["truncate"], body["shift"]
    body = copy.deepcopy(body)
    for message in body["messages"]:
        if "images" in message:
            # The client wraps each image, and sends only its base64.
            message["images"] = [ollama.Image(value=image) for image in message["images"]]
    ollama._types.ChatRequest.model_validate(body)
    assert set(body) <= set(ollama._types.ChatRequest.model_fields), "unknown field"
    ollama.Options.model_validate(body["options"], extra="forbid")
    for message in body["messages"]:
        ollama.Message.model_validate(message, extra="forbid")


def check_openrouter(body, _version):
    """The SDK drops what it does not know, so all that was sent has to survive being read and written again."""
    assert_within(body, ChatRequest.model_validate(body).model_dump(mode="json", by_alias=True))


def assert_within(part, whole):
    if isinstance(part, dict):
        for key, value in part.items():
            assert_within(value, whole[key])
    elif isinstance(part, list):
        for pair in zip(part, whole, strict=True):
            assert_within(*pair)
    else:
        assert part == whole, f"{part} became {whole}"


REQUESTS = {
    "OpenRouter": check_openrouter,
    "Chat": check_chat,
    "Responses": check_responses,
    "Anthropic": check_anthropic,
    "Gemini": check_gemini,
    "Ollama": check_ollama,
}


def complaints(samples):
    for sample in samples:
        api, kind, body = sample["api"], sample["kind"], sample["body"]
        try:
            if kind == "request":
                REQUESTS[api](body, sample["version"])
            else:
                adapter(REPLIES[api][kind]).validate_json(json.dumps(body))
        except (AssertionError, KeyError, ValueError, jsonschema.ValidationError) as error:
            yield f"{api} {kind}: {str(error)[:400]} in {json.dumps(body)}"


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        print(json.dumps(list(complaints(json.load(file)))))
