// A backend that uses the generated client. Each `@ts-expect-error` proves that a type is not `any`.

import { HaloClient, HaloHalted, HaloPaused, InputError, SchemaValidationError } from "./halo.mjs";
import type { Awkward } from "./halo.mjs";

declare const process: { argv: string[] };
const [, , url = "", token = "", sample = ""] = process.argv;
const halo = new HaloClient(url, { token });

async function caught<T>(kind: new (...args: never[]) => T, call: Promise<unknown>): Promise<T> {
  const outcome = await call.catch((error: unknown) => error);
  if (outcome instanceof kind) return outcome;
  throw new Error(`expected ${kind.name}, got ${String(outcome)}`);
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
await halo.answerTask(paused.run ?? "", { approved: true });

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
