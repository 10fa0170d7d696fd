"""Puts a recorded history on a Temporal server, by playing the worker that made it.

Usage: reenact.py ADDRESS QUEUE ID STEPS.json
"""

import asyncio
import json
import os
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.api.command.v1 import Command
from temporalio.api.enums.v1 import CommandType
from temporalio.api.workflowservice import v1 as api
from temporalio.client import Client

Json = dict[str, Any]


def payload(text: str) -> Json:
    return {"metadata": {"encoding": b"json/plain" if text else b"binary/null"}, "data": text.encode()}


def payloads(text: str) -> Json:
    return {"payloads": [payload(text)]}


def command(recorded: Json, queue: str) -> Command:
    match recorded:
        case {"activity": name, "input": text}:
            return Command(
                command_type=CommandType.COMMAND_TYPE_SCHEDULE_ACTIVITY_TASK,
                schedule_activity_task_command_attributes={
                    "activity_id": name,
                    "activity_type": {"name": "effect"},
                    "task_queue": {"name": queue},
                    "input": payloads(text),
                    "start_to_close_timeout": timedelta(hours=1),
                },
            )
        case {"timer": name, "seconds": seconds}:
            return Command(
                command_type=CommandType.COMMAND_TYPE_START_TIMER,
                start_timer_command_attributes={"timer_id": name, "start_to_fire_timeout": timedelta(seconds=seconds)},
            )
        case {"pause": text}:
            return Command(
                command_type=CommandType.COMMAND_TYPE_MODIFY_WORKFLOW_PROPERTIES,
                modify_workflow_properties_command_attributes={"upserted_memo": {"fields": {"pause": payload(text)}}},
            )
        case {"end": text}:
            return Command(
                command_type=CommandType.COMMAND_TYPE_COMPLETE_WORKFLOW_EXECUTION,
                complete_workflow_execution_command_attributes={"result": payloads(text)},
            )
    raise ValueError(f"not a command: {recorded}")


async def reenact(address: str, queue: str, workflow: str, steps: list[Json]) -> None:
    client = await Client.connect(address)
    service, namespace = client.workflow_service, {"namespace": client.namespace}
    on_queue = {**namespace, "task_queue": {"name": queue}}
    tokens: dict[str, bytes] = {}
    for step in steps:
        match step:
            case {"start": text}:
                await service.start_workflow_execution(
                    api.StartWorkflowExecutionRequest(
                        **on_queue, workflow_id=workflow, workflow_type={"name": "halo"}, input=payloads(text)
                    )
                )
            case {"task": commands, "flags": flags}:
                task = await service.poll_workflow_task_queue(api.PollWorkflowTaskQueueRequest(**on_queue))
                await service.respond_workflow_task_completed(
                    api.RespondWorkflowTaskCompletedRequest(
                        **namespace,
                        task_token=task.task_token,
                        commands=[command(recorded, queue) for recorded in commands],
                        sdk_metadata={"core_used_flags": flags},
                    )
                )
            case {"returned": name, "result": text}:
                while name not in tokens:
                    activity = await service.poll_activity_task_queue(api.PollActivityTaskQueueRequest(**on_queue))
                    tokens[activity.activity_id] = activity.task_token
                await service.respond_activity_task_completed(
                    api.RespondActivityTaskCompletedRequest(**namespace, task_token=tokens[name], result=payloads(text))
                )
            case {"signal": text}:
                await service.signal_workflow_execution(
                    api.SignalWorkflowExecutionRequest(
                        **namespace,
                        workflow_execution={"workflow_id": workflow},
                        signal_name="answer",
                        input=payloads(text),
                    )
                )
            case _:
                raise ValueError(f"not a step: {step}")


if __name__ == "__main__":
    address, queue, workflow, steps = sys.argv[1:]
    asyncio.run(reenact(address, queue, workflow, json.loads(Path(steps).read_text())))
    # The SDK's native threads can still call into Python while it shuts down, which crashes it.
    os._exit(0)
