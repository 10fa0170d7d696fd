// Exits with an error unless each way of giving a file makes the round trip.

import { HaloClient } from "./halo.mjs";

declare const process: {
  argv: string[];
  getBuiltinModule(name: "fs"): { readFileSync(path: string): Uint8Array<ArrayBuffer> };
};

function same(found: unknown, expected: unknown): void {
  if (JSON.stringify(found) !== JSON.stringify(expected)) throw new Error(JSON.stringify({ found, expected }));
}

const halo = new HaloClient(process.argv[2]);
const data = process.getBuiltinModule("fs").readFileSync("a.pdf");
const long = "word ".repeat(10_000).trim();
const claim = await halo.same({
  claim: {
    on: new Date("2026-01-31"),
    receipts: [new File([data], "a.pdf"), { name: "b.pdf", data }, { name: "c.pdf", data: new Blob([data]) }, new Blob([data])],
    byName: { note: { text: "Hello" } },
    data: new File([long], "long.txt"),
  },
});
same(claim.receipts.map((it) => [it.name, it.pages.length]), [["a.pdf", 2], ["b.pdf", 2], ["c.pdf", 2], ["", 2]]);
same([claim.on.getUTCDate(), claim.byName?.["note"]?.text, claim.data?.text.trim()], [31, "Hello", long]);

const pages: unknown[] = [];
await halo.find({ scan: new File(["To Zanzibar"], "a.txt") }, { onEvidence: ([first]) => pages.push(first?.page) });
same(pages, [1]);
