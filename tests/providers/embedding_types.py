"""Checks recorded requests for embeddings, and the scripted replies, against the vendors' SDKs.

Reads a JSON list of samples from the file named on the command line, and prints a JSON list with
one complaint for each sample that does not fit.
"""

import json
import sys

import httpx
import jsonschema
import ollama._types
from google import genai
from openai.types import CreateEmbeddingResponse, EmbeddingCreateParams
from sdk_types import closed_validator


def check_chat(sample):
    closed_validator(EmbeddingCreateParams).validate(sample["request"])
    CreateEmbeddingResponse.model_validate(sample["reply"])


def check_gemini(sample):
    """The SDK has no type for this request, so it is made to build its own, which goes no further than `answer`."""

    def answer(request):
        assert (request.url.path, json.loads(request.content)) == (sample["path"], sample["request"]), request.content
        return httpx.Response(200, json=sample["reply"])

    requests = sample["request"]["requests"]
    client_args = {"transport": httpx.MockTransport(answer)}
    options = {"base_url": "http://127.0.0.1", "api_version": "v1beta", "client_args": client_args}
    with genai.Client(api_key="unused", vertexai=False, http_options=options) as client:
        contents = [genai.types.Content(**request["content"]) for request in requests]
        reply = client.models.embed_content(model="m", contents=contents, config={"task_type": requests[0]["taskType"]})
    assert [bool(embedding.values) for embedding in reply.embeddings] == [True] * len(requests)


def check_ollama(sample):
    ollama._types.EmbedRequest.model_validate(sample["request"], extra="forbid")
    ollama.EmbedResponse.model_validate(sample["reply"], extra="forbid")


def complaints(samples):
    for sample in samples:
        try:
            {"chat": check_chat, "gemini": check_gemini, "ollama": check_ollama}[sample["api"]](sample)
        except (AssertionError, ValueError, jsonschema.ValidationError) as error:
            yield f"{sample['api']}: {str(error)[:400]}"


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        print(json.dumps(list(complaints(json.load(file)))))
