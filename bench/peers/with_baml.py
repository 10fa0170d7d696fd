"""One validated profile from baml-py or, given a count, that many, 64 at once."""

import sys


def one() -> None:
    from baml_client.sync_client import b

    print(b.Extract("Ada is 36.").model_dump_json())


def many(count: int) -> None:
    import asyncio

    from baml_client.async_client import b

    rows = iter(range(count))

    async def work() -> None:
        for row in rows:
            print((await b.Extract(f"Ada is {row}.")).model_dump_json())

    async def all_workers() -> None:
        await asyncio.gather(*(work() for _ in range(64)))

    asyncio.run(all_workers())


if len(sys.argv) > 1:
    many(int(sys.argv[1]))
else:
    one()
