"""Exits with an error unless each way of giving a file makes the round trip."""

import io
import sys
from datetime import date
from pathlib import Path

import halo_client as halo

client = halo.HaloClient(sys.argv[1])
path = Path("a.pdf").resolve()
with path.open("rb") as file:
    sent = halo.ClaimInput(
        on=date(2026, 1, 31),
        receipts=[path, file, halo.HaloFile("b.pdf", path.read_bytes()), io.BytesIO(path.read_bytes())],
        byName={"note": halo.HaloText("Hello")},
    )
    claim = client.same(claim=sent)
assert [it.name for it in claim.receipts] == ["a.pdf", "a.pdf", "b.pdf", ""]
assert all(len(it.pages) == 2 and it.digest == claim.receipts[0].digest for it in claim.receipts)
assert claim.byName and claim.byName["note"].text == "Hello"

evidence: list[halo.HaloEvidence] = []
client.find(scan=halo.HaloFile("a.txt", b"To Zanzibar"), on_evidence=evidence.extend)
assert [it.page for it in evidence] == [1]
