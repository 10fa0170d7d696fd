"""Holds Halo's batches and the tests' batch service to the vendors' SDKs.

Reads a JSON object from the file named on the command line: the service's `url`, and the `batch` that Halo created with the
request `bodies` that it sent. It checks those against the SDK's types, and then takes a batch through its life with the
SDK's own client, which validates each response.
"""

import json
import pathlib
import sys

import anthropic
import openai
from anthropic.types.messages import batch_create_params
from openai.types import BatchCreateParams
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

sys.path.append(str(pathlib.Path(__file__).parent.parent))
from sdk_types import closed_validator


def use_openai(url, batch, bodies):
    closed_validator(BatchCreateParams).validate(batch)
    for body in bodies:
        for message in body["messages"]:
            # DeepSeek's field, sent only to a server that gave it.
            message.pop("reasoning_content", None)
        closed_validator(CompletionCreateParamsNonStreaming).validate(body)
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", _strict_response_validation=True)
    line = {"custom_id": "a", "method": "POST", "url": batch["endpoint"], "body": bodies[0]}
    upload = client.files.create(file=("a.jsonl", json.dumps(line).encode()), purpose="batch")
    created = client.batches.create(**batch | {"input_file_id": upload.id})
    assert len(list(client.batches.list(limit=100))) > 2
    assert upload.id in [file.id for file in client.files.list(purpose="batch")]
    client.batches.cancel(created.id)
    output = client.batches.retrieve(created.id).output_file_id
    ChatCompletion.model_validate(json.loads(client.files.content(output).text)["response"]["body"])
    assert client.files.delete(output).deleted


def use_anthropic(url, batch, bodies):
    closed_validator(batch_create_params.BatchCreateParams).validate(batch)
    requests = [{"custom_id": str(number), "params": body} for number, body in enumerate(bodies)]
    closed_validator(batch_create_params.BatchCreateParams).validate({"requests": requests})
    batches = anthropic.Anthropic(base_url=url, api_key="unused", _strict_response_validation=True).messages.batches
    created = [batches.create(requests=requests) for _ in range(3)][-1]
    assert len(list(batches.list(limit=100))) == 3
    batches.cancel(created.id)
    assert batches.retrieve(created.id).processing_status == "ended"
    assert [line.result.type for line in batches.results(created.id)] == ["succeeded"] * len(bodies)
    batches.delete(created.id)


with open(sys.argv[1], encoding="utf-8") as file:
    sample = json.load(file)
(use_anthropic if "requests" in sample["batch"] else use_openai)(**sample)
