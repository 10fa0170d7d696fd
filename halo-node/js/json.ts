// Writes and reads JSON without rounding a number.

import { haloInputError } from "./errors.js";
import { type HaloBytes, haloEncodeBytes, haloIsBytes, haloWriteBytes } from "./uploads.js";

/** A number with more digits than JavaScript's own can hold. `Number(it)` gives the nearest of those. */
export class HaloNumber {
  /** The package and each generated module have a class of their own, and know each other's by a mark. */
  static [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === "object" && value !== null && Symbol.for("halo.number") in value;
  }

  static {
    Object.defineProperty(this.prototype, Symbol.for("halo.number"), {});
  }

  readonly digits: string;

  /** Takes a number as JSON spells it, such as `"1.123456789012345678"`. */
  constructor(digits: string) {
    if (!/^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(digits)) {
      throw haloInputError(`${JSON.stringify(digits)} is not a number`);
    }
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }
}

/** `T`, where any number may also be a `Long`. */
export type HaloExact<T, Long = HaloNumber> = T extends number
  ? number | Long
  : T extends globalThis.Date | HaloBytes
    ? T
    : T extends object
      ? { [Key in keyof T]: HaloExact<T[Key], Long> }
      : T;

export type HaloInput<T> = HaloExact<T, HaloNumber | bigint>;
export type HaloOutput<T, Exact extends boolean> = Exact extends true ? HaloExact<T> : T;

export function haloIsObject(value: unknown): value is { [key: string]: unknown } {
  const isSpecial = Array.isArray(value) || value instanceof globalThis.Date || value instanceof HaloNumber;
  return typeof value === "object" && value !== null && !isSpecial && !haloIsBytes(value);
}

/** A number's significant digits and its exponent, which are the same for each of its spellings. */
function haloSignificant(number: string): [digits: string, exponent: number] {
  const [, whole = "", fraction = "", exponent = "0"] = /(\d+)\.?(\d*)(?:e(.+))?/i.exec(number) ?? [];
  const padded = (whole + fraction).replace(/^0+/, "");
  const digits = padded.replace(/0+$/, "");
  return [digits, digits ? Number(exponent) - fraction.length + padded.length : 0];
}

/** `JSON.stringify` cannot write a long number, so each goes in as a marked string that then loses its quotes. */
export async function haloWrite(value: unknown): Promise<string> {
  const [mark, encoded] = [crypto.randomUUID(), await haloEncodeBytes(value)];
  const text = JSON.stringify(value ?? null, function (this: { [key: string]: unknown }, key, part: unknown) {
    // For Node's `Buffer`, `part` is already what its `toJSON` made of it.
    const data = encoded.get(this[key]);
    if (data !== undefined) return haloWriteBytes(this, key, this[key], data);
    if (part instanceof HaloNumber || typeof part === "bigint") return mark + part.toString();
    // It would be sent as `{}`.
    if (part instanceof Map || part instanceof Set) throw haloInputError(`\`${key}\` is a Map or a Set, which JSON cannot hold`);
    if (typeof part !== "number") return part;
    // It would be sent as `null`.
    if (!Number.isFinite(part)) throw haloInputError(`\`${key}\` is ${part}, which JSON cannot hold`);
    // Past 2^53 a number stands for several integers. A round one, such as 1e18, is taken at its word.
    if (Math.abs(part) >= 2 ** 53 && Math.abs(part) < 1e21 && haloSignificant(String(part))[0].length > 15) {
      throw haloInputError(`\`${key}\` is ${part}, which JavaScript may have rounded; pass a bigint`);
    }
    return part;
  });
  const [first = "", ...rest] = text.split(`"${mark}`);
  return first + rest.map((part) => part.replace('"', "")).join("");
}

/**
 * `JSON.parse` would round a long number, so each is first turned into a marked string. `long` is the first one that had to
 * become a `HaloNumber`.
 */
export function haloRead(text: string): { value: unknown; long: HaloNumber | undefined } {
  let mark = "";
  let long: HaloNumber | undefined;
  const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) => {
    if (token.startsWith('"') || token === String(Number(token))) return token;
    if (haloSignificant(token).join() === haloSignificant(String(Number(token))).join()) return token;
    long ??= new HaloNumber(token);
    mark ||= crypto.randomUUID();
    return `"${mark}${token}"`;
  });
  const revive = (_: string, part: unknown): unknown =>
    typeof part === "string" && part.startsWith(mark) ? new HaloNumber(part.slice(mark.length)) : part;
  return { value: JSON.parse(marked, long && revive), long };
}
