// A backend that uses the generated client. Each `@ts-expect-error` proves that a type is not `any`.

import { HaloClient, HaloError, HaloHalted, HaloNumber, HaloPaused, InputError, SchemaValidationError } from "./halo.mjs";
import type { Awkward } from "./halo.mjs";

declare const process: { argv: string[] };
const [, , url = "", token = "", sample = ""] = process.argv;
const halo = new HaloClient(url, { token });

async function caught<T>(kind: new (...args: never[]) => T, call: Promise<unknown>): Promise<T> {
  const outcome = await call.catch((error: unknown) => error);
  if (outcome instanceof kind) return outcome;
  throw new Error(`expected ${kind.name}, got ${String(outcome)}`);
}

function equal(found: unknown, expected: unknown): void {
  const [one, other] = [found, expected].map((it) => JSON.stringify(it));
  if (one !== other) throw new Error(`expected ${other}, got ${one}`);
}

const person = await halo.parsePerson({ bio: '{"name":"Ada","age":36}' });
// @ts-expect-error: the age is a number.
const age: string = person.age;

const misfit = await caught(SchemaValidationError, halo.parsePerson({ bio: '{"name":"Ada","age":"36"}' }));
// @ts-expect-error: the bio is a string.
const wrong = await caught(InputError, halo.parsePerson({ bio: 1 }));
await caught(InputError, halo.list({ from: NaN }));
await caught(InputError, new HaloClient(url).long());
await caught(HaloHalted, halo.positive({ n: 0 }));

const paused = await caught(HaloPaused, halo.approve({}, { idempotencyKey: "letter" }));
const [run, first] = [paused.run ?? "", paused.questions[0]];
equal([first?.text, first?.attachments], ["Send it?", [new HaloNumber("0.10000000000000000001")]]);
await halo.answerTask(run, { approved: true }, first?.id);
const [second] = (await caught(HaloPaused, halo.approve({}, { idempotencyKey: "letter" }))).questions;
await caught(InputError, halo.answerTask(run, { approved: true }, first?.id));
await caught(InputError, halo.answerTask(run, { approved: true }));
await halo.answerTask(run, { approved: true }, second?.id);

const wei = new HaloNumber("1.123456789012345678");
equal((await caught(HaloError, halo.wei())).message, `${wei} does not fit a JavaScript number`);
// @ts-expect-error: an exact result may be a `HaloNumber`.
const exact: number = await halo.wei({}, { exact: true });
equal(exact, wei);
equal(await halo.spell({ n: wei }), wei.digits);
equal(await halo.spell({ n: 1e18 }), "1000000000000000000");
await caught(InputError, halo.spell({ n: 2 ** 53 + 1 }));
const more = { list: [new HaloNumber("-1e-400"), 0.25, wei.digits] };
equal(await halo.pay({ payment: { id: 2n ** 64n - 1n, amount: wei, more } }, { exact: true }), {
  id: new HaloNumber("18446744073709551615"),
  amount: wei,
  more,
});
for (const digits of ["1.50", "15E-1", "0.15e+1", "1.5000000000000000000000"]) {
  const amount: number = (await halo.pay({ payment: { id: 0, amount: new HaloNumber(digits), more: null } })).amount;
  equal(amount, 1.5);
}

let found: unknown;
await halo.cite({ bio: '{"name":"Zoë"}' }, { onEvidence: (evidence) => (found = evidence) });
equal(found, [{ step: "quote", path: "$.name", source: "bio", start: 9, end: 12, text: "Zoë" }]);

const same: Awkward = await halo.same({ value: JSON.parse(sample) });
console.log(
  JSON.stringify({
    age,
    paths: [misfit.issues[0]?.path, wrong.issues[0]?.path],
    same,
    due: same["due-date"],
    defaults: await halo.list(),
    kept: (await halo.then_()).promise.kept,
    long: (await caught(Error, halo.long())).message,
    approved: await halo.approve({}, { idempotencyKey: "letter" }),
  }),
);
