"""A backend that uses the generated client. Each `type: ignore` proves that a type is not `Any`."""

import json
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar

import halo_client as halo
import pydantic

Raised = TypeVar("Raised", bound=Exception)


def caught(kind: type[Raised], call: Callable[[], object]) -> Raised:
    try:
        outcome = call()
    except kind as error:
        return error
    raise AssertionError(f"expected {kind}, got {outcome}")


url, token, sample = sys.argv[1:]
client = halo.HaloClient(url, token=token)

person = client.parse_person(bio='{"name":"Ada","age":36}')
age: str = person.age  # type: ignore[assignment]

misfit = caught(halo.SchemaValidationError, lambda: client.parse_person(bio='{"name":"Ada","age":"36"}'))
wrong = caught(halo.InputError, lambda: client.parse_person(bio=1))  # type: ignore[arg-type]
caught(halo.InputError, halo.HaloClient(url).long)
caught(halo.HaloHalted, lambda: client.positive(n=0))
caught(pydantic.ValidationError, lambda: halo.Person(name="Ada", age=-1))
caught(pydantic.ValidationError, lambda: halo.Person(name="ada", age=1))
assert client.list_(from_=1, people=[person]) == [1, None, [{"name": "Ada", "age": 36}]]
assert client.parse_person(bio='{"name":"Ada","age":36.0}') == person

paused = caught(halo.HaloPaused, lambda: client.approve(idempotency_key="letter"))
run, [first] = paused.run or "", paused.questions
assert (first.text, first.attachments) == ("Send it?", [Decimal("0.10000000000000000001")])
client.answer_task(run, {"approved": True}, first.id)
[second] = caught(halo.HaloPaused, lambda: client.approve(idempotency_key="letter")).questions
caught(halo.InputError, lambda: client.answer_task(run, {"approved": True}, first.id))
caught(halo.InputError, lambda: client.answer_task(run, {"approved": True}))
client.answer_task(run, {"approved": True}, second.id)

wei = Decimal("1.123456789012345678")
assert client.wei() == wei
for digits in ["1.123456789012345678", "-1E-400", "1.50", "18446744073709551615"]:
    assert client.spell(n=Decimal(digits)) == digits
payment = halo.Payment(id=2**64 - 1, amount=wei, more={"list": [wei, 0.25, str(wei)]})
assert client.pay(payment=payment) == payment
short = client.pay(payment=halo.Payment(id=1, amount=Decimal("0.10"), more=None)).amount
assert isinstance(short, float) and short == 0.1
caught(pydantic.ValidationError, lambda: halo.Payment(id=1, amount=Decimal("0.09999999999999999999"), more=None))
caught(halo.InputError, lambda: client.spell(n=Decimal("NaN")))

found: list[halo.HaloEvidence] = []
assert client.cite(bio='{"name":"Zoë"}', on_evidence=found.extend).name == "Zoë"
assert found == [halo.HaloEvidence("quote", [], "$.name", "bio", 9, 12, "Zoë", 1)]

same = client.same(value=halo.Awkward.model_validate_json(sample))
report = {
    "age": age,
    "paths": [misfit.issues[0].path, wrong.issues[0].path],
    "same": same.model_dump(exclude_unset=True),
    "due": same.due_date_,
    "defaults": client.list_(),
    "kept": client.then().promise.kept,
    "long": client.long(),
    "approved": client.approve(idempotency_key="letter"),
}
print(json.dumps(report))
