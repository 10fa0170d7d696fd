"""The generated clients in process and over HTTP, and the package by itself. Each `type: ignore` proves a type."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import uuid
from datetime import date
from decimal import Decimal
from pathlib import Path

import halo_client as halo
import halo_lang
import pytest
from scripted import Scripted, say

Backend = str | halo_lang.Program
WEI = Decimal("1.123456789012345678")
BILL = f'{{"vendor": "Harbour Paper", "due-date": "2027-01-08", "lines": [{{"sku": "A4-80", "amount": {WEI}}}]}}'
TYPED_BILL = halo.Bill(vendor="Harbour Paper", due_date=date(2027, 1, 8), lines=[halo.Line(sku="A4-80", amount=WEI)])
WRONG_BILL = '{"vendor": "Wrong", "lines": [{"sku": "A", "amount": 1200}]}'


@pytest.fixture
def program() -> halo_lang.Program:
    return halo_lang.load("pipelines")


@pytest.fixture(params=["in process", "over HTTP"])
def backend(request: pytest.FixtureRequest, program: halo_lang.Program, server_url: str) -> Backend:
    return program if request.param == "in process" else server_url


def test_a_result_is_typed_and_exact_and_has_its_usage(backend: Backend) -> None:
    usage: list[halo.HaloUsage] = []
    assert halo.HaloClient(backend).with_options(on_usage=usage.append).read(script=say(WRONG_BILL, BILL)) == TYPED_BILL
    assert [(it.input_tokens, it.output_tokens, bool(it.cost)) for it in usage] == [(120, 60, True)]
    assert asyncio.run(halo.HaloAsyncClient(backend).same(bill=TYPED_BILL)) == TYPED_BILL


def test_errors_have_the_same_classes(backend: Backend) -> None:
    client = halo.HaloClient(backend)
    with pytest.raises(halo.SchemaValidationError) as invalid:
        client.read(script=say(WRONG_BILL))
    assert invalid.value.run and invalid.value.issues[0].path == "$.lines[0].sku"
    with pytest.raises(halo.InputError) as refused:
        client.read(script=1)  # type: ignore[arg-type]
    assert (refused.value.run, refused.value.issues[0].path) == (None, "$.script")
    assert refused.value.__notes__ == ["$.script: expected String, found the number 1"]
    with pytest.raises(halo.SchemaValidationError):
        list(client.read_stream(script=say(WRONG_BILL)))
    with pytest.raises(halo.InputError, match="no task"):
        client.cancel_task("missing")


def test_documents_evidence_and_flags(backend: Backend, tmp_path: Path) -> None:
    (scan := tmp_path / "note.txt").write_text("Off to Zanzibar.")
    evidence: list[halo.HaloEvidence] = []
    remarks: list[halo.HaloRemarks] = []
    script = say('{"word": "Zanzibar"}')
    asyncio.run(halo.HaloAsyncClient(backend).cite(script=script, scan=scan, on_evidence=evidence.extend))
    assert [(it.path, it.text) for it in evidence] == [("$.word", "Zanzibar")]
    with pytest.raises(halo.InputError, match="not a `Document`"):
        halo.HaloClient(backend).cite(script=script, scan=str(scan))  # type: ignore[arg-type]
    halo.HaloClient(backend).same(bill=halo.Bill(vendor="None", lines=[]), on_remarks=remarks.append)
    assert remarks == [halo.HaloRemarks(["has_lines"], 0, 0)]


def test_a_paused_run_goes_on_without_repeating_a_call(backend: Backend, provider: Scripted) -> None:
    client = halo.HaloClient(backend).with_options(idempotency_key=str(uuid.uuid4()))
    with pytest.raises(halo.HaloPaused) as paused:
        client.approve(script=say("Dear Ada"))
    [question], run = paused.value.questions, paused.value.run or ""
    client.answer_task(run, {"approved": True}, question.id)
    assert client.resume_task(run) == client.approve_stream(script=say("Dear Ada")).result() == "Dear Ada"
    assert len(provider.requests) == 1


def test_calls_that_share_a_key_share_a_run(backend: Backend, provider: Scripted) -> None:
    client = halo.HaloAsyncClient(backend).with_options(idempotency_key=str(uuid.uuid4()))

    async def three() -> list[halo.Bill]:
        return await asyncio.gather(*(client.read(script=say(BILL)) for _ in range(3)))

    assert (asyncio.run(three()), len(provider.requests)) == ([TYPED_BILL] * 3, 1)


def test_partials_are_typed_and_reset_and_never_change(backend: Backend) -> None:
    stream = halo.HaloClient(backend).read_stream(script=say(WRONG_BILL, BILL))
    partials = list(stream)
    [reset] = [index for index, it in enumerate(partials) if it.reset]
    before, after = ([it.value for it in part if it.value] for part in (partials[:reset], partials[reset:]))
    assert {it.step for it in partials} == {"bill"}
    assert all("Wrong".startswith(it.vendor or "") for it in before)
    assert len({it.vendor for it in after}) > 1
    assert {line.amount for it in before + after for line in it.lines or []} <= {None, 1200, WEI}
    last: halo.Bill = after[-1]  # type: ignore[assignment]
    assert not isinstance(last, halo.Bill) and last.model_dump() == TYPED_BILL.model_dump()
    assert stream.result() == TYPED_BILL


def test_partials_name_their_item(backend: Backend) -> None:
    words = ["the first of two replies", "and here is the second"]

    async def latest() -> dict[int, str | None]:
        stream = halo.HaloAsyncClient(backend).each_stream(scripts=[say(it) for it in words])
        return {partial.item[0]: partial.value async for partial in stream}

    assert asyncio.run(latest()) == dict(enumerate(words))


def test_cancelling_a_task_stops_its_request(backend: Backend, provider: Scripted) -> None:
    async def cancel() -> None:
        task = asyncio.create_task(halo.HaloAsyncClient(backend).read(script="STALL"))
        assert await asyncio.to_thread(provider.stalls.get, timeout=20) == "stalled"
        task.cancel()
        assert await asyncio.to_thread(provider.stalls.get, timeout=20) == "hung up"

    asyncio.run(cancel())


def test_a_cancelled_run_reports_its_usage(backend: Backend, provider: Scripted) -> None:
    usage: list[halo.HaloUsage] = []
    script = f"{say(WRONG_BILL)} STALL"

    async def cancel() -> None:
        task = asyncio.create_task(
            halo.HaloAsyncClient(backend).with_options(on_usage=usage.append).read(script=script)
        )
        assert await asyncio.to_thread(provider.stalls.get, timeout=20) == "stalled"
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    for partial in halo.HaloClient(backend).with_options(on_usage=usage.append).read_stream(script=script):
        if partial.value and partial.value.vendor == "Wait":
            break
    assert [it.input_tokens for it in usage] == [60, 60]


def test_only_the_call_that_started_a_task_halts_it(backend: Backend, provider: Scripted) -> None:
    client = halo.HaloAsyncClient(backend).with_options(idempotency_key=str(uuid.uuid4()))

    async def cancel() -> None:
        first = asyncio.create_task(client.read(script="STALL"))
        assert await asyncio.to_thread(provider.stalls.get, timeout=20) == "stalled"
        for second in (client.read(script="STALL"), client.read_stream(script="STALL").result()):
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(second, 0.3)
        await asyncio.sleep(0.3)
        assert not first.done() and provider.stalls.empty()
        first.cancel()
        assert await asyncio.to_thread(provider.stalls.get, timeout=20) == "hung up"
        with pytest.raises(halo.HaloHalted):
            await client.read(script="STALL")

    asyncio.run(cancel())


def test_leaving_a_stream_stops_its_request(backend: Backend, provider: Scripted) -> None:
    def news() -> list[str]:
        return [provider.stalls.get(timeout=20) for _ in range(2)]

    stream = halo.HaloClient(backend).read_stream(script="STALL")
    for _ in stream:
        break
    assert news() == ["stalled", "hung up"]
    with pytest.raises(halo.HaloHalted, match="cancelled"):
        stream.result()

    async def leave() -> list[str]:
        async for _ in halo.HaloAsyncClient(backend).read_stream(script="STALL"):
            break
        return await asyncio.to_thread(news)

    assert asyncio.run(leave()) == ["stalled", "hung up"]


def test_a_trace_reaches_the_provider(backend: Backend, provider: Scripted) -> None:
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    halo.HaloClient(backend).with_options(traceparent=f"00-{trace}-00f067aa0ba902b7-01").read(script=say(BILL))
    assert trace in provider.requests[0]["traceparent"]


def test_host_tools_are_typed_and_may_be_sync_or_async(program: halo_lang.Program) -> None:
    threads = []

    def bill(from_: date, limit: float | Decimal) -> halo.Bill:
        threads.append(threading.current_thread())
        return halo.Bill(vendor="Harbour Paper", due_date=from_, lines=[halo.Line(sku="A4-80", amount=limit)])

    async def later(from_: date, limit: float | Decimal) -> halo.Bill:
        await asyncio.sleep(0)
        return bill(from_, limit)

    both: list[halo.HaloTools] = [{"Ledger.bill": bill}, {"Ledger.bill": later}]
    for tools in both:
        assert halo.HaloClient(program).with_options(tools=tools).fetch(from_=date(2027, 1, 8), limit=WEI) == TYPED_BILL
        client = halo.HaloAsyncClient(program).with_options(tools=tools)
        assert asyncio.run(client.fetch(from_=date(2027, 1, 8), limit=WEI)) == TYPED_BILL
    # Only a function that blocks is moved off the event loop's thread.
    assert [it is threading.current_thread() for it in threads] == [True, False, False, True]
    halo.HaloClient(program).with_options(tools={"Ledger.bill": lambda: 1})  # type: ignore[arg-type]


def test_a_host_tool_that_is_missing_wrong_or_failing(program: halo_lang.Program, server_url: str) -> None:
    def fetch(tool: object) -> str:
        def bill(**_: object) -> object:
            if isinstance(tool, Exception):
                raise tool
            return tool

        with pytest.raises(halo_lang.ToolError) as failed:
            program.with_options(tools={"Ledger.bill": bill}).run("Fetch", **{"from": "2027-01-08", "limit": 1})
        return f"{failed.value} {failed.value.issues}"

    assert "vendor" in fetch({"lines": []})
    assert "closed today" in fetch(halo_lang.ToolError("closed today"))
    assert "closed today" in fetch(halo.ToolError("closed today"))
    hidden = fetch(OSError("password=hunter2"))
    assert "OSError" in hidden and "hunter2" not in hidden
    with pytest.raises(halo.ToolError, match="Ledger.bill") as missing:
        halo.HaloClient(program).fetch(from_=date(2027, 1, 8), limit=1)
    assert missing.value.run is None
    with pytest.raises(halo.InputError, match="cannot call host tools"):
        halo.HaloClient(server_url).with_options(tools={"Ledger.bill": lambda **_: TYPED_BILL}).same(bill=TYPED_BILL)


def test_an_async_call_survives_any_error_of_a_plain_tool(program: halo_lang.Program) -> None:
    def fetch(error: Exception) -> None:
        def bill(**_: object) -> halo.Bill:
            raise error

        client = halo.HaloAsyncClient(program).with_options(tools={"Ledger.bill": bill})
        asyncio.run(asyncio.wait_for(client.fetch(from_=date(2027, 1, 8), limit=1), 20))

    for error, told in [(StopIteration(), "it raised StopIteration"), (halo_lang.ToolError("closed"), "closed")]:
        with pytest.raises(halo.ToolError, match=told):
            fetch(error)


def test_a_uuid_is_text_and_a_refused_argument_is_named(program: halo_lang.Program) -> None:
    vendor = uuid.uuid4()
    assert program.run("Same", bill={"vendor": vendor, "lines": []})["vendor"] == str(vendor)
    scan = halo.HaloFile("note.txt", b"Off to Zanzibar.")
    assert program.run("Cite", script=say('{"word": "Zanzibar"}'), scan=scan) == {"word": "Zanzibar"}
    with pytest.raises(halo_lang.InputError, match="`script`: JSON cannot hold"):
        program.run("Cite", scan=scan, script={1})


def test_the_package_alone_gives_plain_values(program: halo_lang.Program) -> None:
    expected = {"vendor": "Harbour Paper", "due-date": "2027-01-08", "lines": [{"sku": "A4-80", "amount": WEI}]}
    assert program.run("Read", script=say(BILL)) == asyncio.run(program.arun("Same", bill=TYPED_BILL)) == expected
    values = [partial.value for partial in program.stream("Read", script=say(BILL))]
    assert values[-1] == expected and "lines" not in (values[0] or {})


def test_bad_input_is_an_input_error(program: halo_lang.Program, tmp_path: Path) -> None:
    for wrong in [float("nan"), b"bytes", {1}, "\ud800", 2**200]:
        with pytest.raises(halo_lang.InputError):
            program.run("Read", script=wrong)
    with pytest.raises(halo_lang.InputError, match="no pipeline `_Private`"):
        program.run("_Private")
    with pytest.raises(halo_lang.InputError, match="no pipeline"):
        halo_lang.load(tmp_path)
    (tmp_path / "bad.halo").write_text("pipeline P() -> Missing: 1")
    with pytest.raises(halo_lang.InputError, match="Missing"):
        halo_lang.load(tmp_path)
    with pytest.raises(halo_lang.HaloPaused) as paused:
        program.run("Approve", script=say("Dear Ada"))
    assert "idempotency key" in (paused.value.help or "")


def test_a_forked_child_runs_what_its_parent_has_used(tmp_path: Path) -> None:
    program = halo_lang.load("pipelines", store=tmp_path)
    expected = program.run("Read", script=say(BILL))
    if (child := os.fork()) == 0:
        signal.alarm(20)
        try:
            os._exit(asyncio.run(program.arun("Read", script=say(BILL))) != expected)
        finally:
            os._exit(2)
    assert (program.run("Read", script=say(BILL)), os.waitpid(child, 0)[1]) == (expected, 0)


def test_ctrl_c_ends_a_blocking_call(provider: Scripted) -> None:
    source = "import halo_lang; halo_lang.load('pipelines').run('Read', script='STALL')"
    with subprocess.Popen([sys.executable, "-c", source], stderr=subprocess.PIPE, text=True) as child:
        assert provider.stalls.get(timeout=20) == "stalled"
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=20)[1]


def test_importing_the_package_leaves_the_slow_modules_alone() -> None:
    source = "import sys, halo_lang; print(*{'asyncio', 'pydantic', 'logging', 'http'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", source], text=True).strip() == ""
