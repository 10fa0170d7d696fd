"""A chat backend that streams its replies as lines of JSON.

pip install halo-lang fastapi uvicorn
halo gen chat.halo --lang python > halo_client.py
uvicorn app:app
curl -N localhost:8000/chat --json '{"message": "Where is order A-17?", "turns": []}'
"""

import json
from collections.abc import AsyncIterator
from datetime import date
from pathlib import Path

import halo_lang
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from halo_client import HaloAsyncClient, HaloError, Message, Order
from pydantic import BaseModel

# A real backend takes the customer from its session, and the orders from its database.
CUSTOMER = "ada"
ORDERS = {("ada", "A-17"): Order(id="A-17", state="shipped", arrives=date(2027, 1, 8))}


async def find_order(id: str, customer: str) -> Order | None:
    return ORDERS.get((customer, id))


app = FastAPI()
program = halo_lang.load(Path(__file__).with_name("chat.halo"))
halo = HaloAsyncClient(program).with_options(tools={"Orders.find": find_order})


class Turn(BaseModel):
    message: str
    turns: list[Message]


async def events(turn: Turn) -> AsyncIterator[dict[str, object]]:
    stream = halo.chat_stream(customer=CUSTOMER, message=turn.message, turns=turn.turns)
    sent = 0
    try:
        async for partial in stream:
            if partial.reset:
                sent = 0
                yield {"reset": True}
            elif partial.value and partial.value.text and len(partial.value.text) > sent:
                yield {"append": partial.value.text[sent:]}
                sent = len(partial.value.text)
        reply = await stream.result()
    except HaloError as error:
        yield {"error": type(error).__name__}
        return
    turns = [*turn.turns, Message(role="user", content=turn.message), Message(role="assistant", content=reply.text)]
    yield {"reply": reply.model_dump(), "turns": [it.model_dump() for it in turns]}


@app.post("/chat")
async def chat(turn: Turn) -> StreamingResponse:
    """The last line has the `turns` to send with the next message. If the caller hangs up, the run is cancelled."""
    lines = (json.dumps(event) + "\n" async for event in events(turn))
    return StreamingResponse(lines, media_type="application/x-ndjson")
