"""Exits with an error unless dates, defaults and remarks make the round trip."""

import sys
from datetime import date, datetime, timedelta, timezone

import halo_client as halo
import own
import pydantic

client = halo.HaloClient(sys.argv[1])
day = date(2026, 1, 31)
at = datetime(2026, 1, 31, 23, 30, tzinfo=timezone(timedelta(hours=-8)))
sent = halo.Plan(
    days=[day],
    byName={"a": day, "b": None},
    at=at,
    visits=[halo.Vague(kind="vague", on="2026-01-31"), halo.Booked(kind="booked", on=day)],
    loose=[day, at, "2026-02-30"],
)
assert (sent.start, sent.tags, sent.count) == (date(2026, 3, 1), [], 1)
sent.tags.append("new")
heard: list[halo.HaloRemarks] = []
plan = client.same(plan=sent, on_remarks=heard.append)
assert plan.model_dump() == sent.model_dump(), plan
assert plan.at.utcoffset() == timedelta(hours=-8)
assert heard == [halo.HaloRemarks(["has_days"], 0, 0)]
assert client.spell(day=day) == "2026-01-31 a"
try:
    halo.Plan.model_validate(sent.model_dump() | {"tags": ["long"]})
except pydantic.ValidationError as error:
    assert [it["loc"] for it in error.errors()] == [("tags", 0)]
else:
    sys.exit("a tag that is too long was taken")

message = own.Message(date=own.Date(year=1), time=own.DateTime(hour=2), booked=own.Booked(kind="booked", on=day))
assert own.HaloClient(sys.argv[2]).same(message=message) == message
