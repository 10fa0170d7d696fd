"""One side of `backends.py`: `backend.py SIDE WORK COUNT`. It prints its last result and its figures as JSON."""

import sys
import time

side, work, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
BIO = "Ada is 36."

if side == "baml-py":
    from baml_client.async_client import b as async_b
    from baml_client.sync_client import b

    def call() -> object:
        return b.Extract(BIO)

    async def acall() -> object:
        return await async_b.Extract(BIO)

    async def stream() -> tuple[int, object]:
        partials = async_b.stream.Extract(BIO)
        return len([len(it.tags) async for it in partials]), await partials.get_final_response()

elif side == "typed":
    import halo_lang
    from halo_client import HaloAsyncClient, HaloClient

    program = halo_lang.load("profile.halo")
    client = HaloAsyncClient(program)

    def call() -> object:
        return HaloClient(program).extract(bio=BIO)

    async def acall() -> object:
        return await client.extract(bio=BIO)

    async def stream() -> tuple[int, object]:
        partials = client.extract_stream(bio=BIO)
        return len([len(it.value.tags or []) async for it in partials]), await partials.result()

else:
    import halo_lang

    program = halo_lang.load("profile.halo")

    def call() -> object:
        return program.run("Extract", bio=BIO)

    async def acall() -> object:
        return await program.arun("Extract", bio=BIO)

    async def stream() -> tuple[int, object]:
        partials = program.astream("Extract", bio=BIO)
        return len([len(it.value.get("tags", [])) async for it in partials]), await partials.result()


def resident_mib() -> float:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS")) / 1024


async def calls(total: int) -> object:
    import asyncio

    rows, results = iter(range(total)), [await acall()]

    async def worker() -> None:
        for _ in rows:
            results[0] = await acall()

    await asyncio.gather(*(worker() for _ in range(64)))
    return results[0]


async def measure() -> dict[str, object]:
    """A warm-up comes first, so that imports and new connections count against neither side."""
    await (calls(count // 10) if work == "calls" else acall())
    before, started = resident_mib(), time.process_time()
    partials, result = (0, await calls(count)) if work == "calls" else await stream()
    cpu = time.process_time() - started
    return {"result": result, "cpu": cpu, "partials": partials, "mib": [before, resident_mib()]}


if work == "first":
    report = {"result": call()}
else:
    import asyncio

    report = asyncio.run(measure())

import json

print(json.dumps(report, default=lambda model: model.model_dump()))
