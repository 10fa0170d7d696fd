// Exits with an error unless dates, defaults and remarks make the round trip.

import { HaloClient, type HaloRemarks, InputError } from "./halo.mjs";
import * as own from "./own.mjs";

declare const process: { argv: string[] };

function same(found: unknown, expected: unknown): void {
  if (JSON.stringify(found) !== JSON.stringify(expected)) throw new Error(JSON.stringify({ found, expected }));
}

const halo = new HaloClient(process.argv[2]);
const [day, at] = [new Date("2026-01-31"), new Date("2026-01-31T23:30:00-08:00")];
const heard: HaloRemarks[] = [];
const plan = await halo.same(
  {
    plan: {
      days: [day],
      byName: { a: day, b: null },
      at,
      visits: [{ kind: "vague", on: "2026-01-31" }, { kind: "booked", on: day }],
      loose: [day, at, "2026-02-30"],
    },
  },
  { onRemarks: (remarks) => heard.push(remarks) },
);
const dates = [plan.days[0], plan.byName["a"], plan.at, plan.visits[1]?.on, plan.loose[0], plan.loose[1]];
same(dates.map((it) => it instanceof Date && it.getTime()), [day, day, at, day, day, at].map(Number));
same([plan.byName["b"], plan.visits[0]?.on, plan.loose[2]], [null, "2026-01-31", "2026-02-30"]);
same([plan.start.getUTCDate(), plan.tags.length, plan.count + 1], [1, 0, 2]);
same(heard, [{ flags: ["has_days"], corrections: 0, repairs: 0 }]);
same(await halo.spell({ day }), "2026-01-31 a");
same(await halo.spell({ day: new Date(2026, 0, 31) }).catch((error) => error instanceof InputError), true);

const message = { date: { year: 1 }, time: { hour: 2 }, booked: { kind: "booked", on: day } } satisfies own.Message;
const echoed = await new own.HaloClient(process.argv[3]).same({ message });
same([echoed.date.year, echoed.booked.on.getTime()], [1, day.getTime()]);
