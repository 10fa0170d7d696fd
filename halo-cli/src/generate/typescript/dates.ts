// Turns dates into text and back.

/** A type, as far as finding its dates needs. A number is an index in `haloShapes`. */
export type HaloShape =
  | "any"
  | "null"
  | "boolean"
  | "number"
  | "string"
  | "date"
  | "time"
  | "document"
  | { among: string[] }
  | { list: number }
  | { map: number }
  | { optional: number }
  | { union: number[] }
  | { fields: [name: string, shape: number, required: boolean][]; open: boolean };

function haloIsMidnight(date: globalThis.Date): boolean {
  return date.getTime() % 86_400_000 === 0;
}

/** Whether the value has the shape, with its dates as objects or as text. It picks the branch of a union. */
function haloFits(index: number, value: unknown): boolean {
  const shape = haloShapes[index] ?? "any";
  if (shape === "any") return true;
  if (shape === "document") return haloIsDocument(value);
  if (shape === "null") return value === null;
  if (shape === "boolean" || shape === "string") return typeof value === shape;
  if (shape === "number") return typeof value === "number" || typeof value === "bigint" || value instanceof HaloNumber;
  if (shape === "date" || shape === "time") {
    if (value instanceof globalThis.Date) return shape === "time" || haloIsMidnight(value);
    const pattern = shape === "date" ? /^\d{4}-\d\d-\d\d$/ : /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+(Z|[+-]\d\d:\d\d)$/i;
    if (typeof value !== "string" || !pattern.test(value)) return false;
    // JavaScript reads the 30th of February as a day in March.
    const day = value.slice(0, 10);
    return new globalThis.Date(day).toJSON()?.startsWith(day) === true;
  }
  if ("among" in shape) return typeof value === "string" && shape.among.includes(value);
  if ("optional" in shape) return value === null || haloFits(shape.optional, value);
  if ("union" in shape) return shape.union.some((branch) => haloFits(branch, value));
  if ("list" in shape) return Array.isArray(value) && value.every((item) => haloFits(shape.list, item));
  if (!haloIsObject(value)) return false;
  const given = new Map(Object.entries(value).filter(([, member]) => member !== undefined));
  if ("map" in shape) return [...given.values()].every((member) => haloFits(shape.map, member));
  if (!shape.open && shape.fields.filter(([name]) => given.has(name)).length < given.size) return false;
  return shape.fields.every(([name, field, required]) => (given.has(name) ? haloFits(field, given.get(name)) : !required));
}

/** A copy of the value in which each date has been through `convert`. */
function haloMapDates(index: number, value: unknown, convert: (date: unknown, isDay: boolean) => unknown): unknown {
  const shape = haloShapes[index] ?? "any";
  const inner = (part: number | undefined, member: unknown): unknown =>
    part === undefined ? member : haloMapDates(part, member, convert);
  if (shape === "date" || shape === "time") return convert(value, shape === "date");
  if (typeof shape === "string" || "among" in shape) return value;
  if ("optional" in shape) return inner(shape.optional, value);
  if ("union" in shape) return inner(shape.union.find((branch) => haloFits(branch, value)), value);
  if ("list" in shape) return Array.isArray(value) ? value.map((item) => inner(shape.list, item)) : value;
  if (!haloIsObject(value)) return value;
  const partOf = (key: string) => ("map" in shape ? shape.map : shape.fields.find(([name]) => name === key)?.[1]);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, inner(partOf(key), member)]));
}

function haloWriteDate(date: unknown, isDay: boolean): unknown {
  if (!(date instanceof globalThis.Date)) return date;
  if (Number.isNaN(date.getTime())) throw haloInputError("an argument has an invalid Date");
  if (!isDay) return date.toISOString();
  // Any other moment is on different days in different time zones.
  if (!haloIsMidnight(date)) {
    throw haloInputError(`${date.toISOString()} is not at midnight UTC; write a day as new Date("2026-01-31")`);
  }
  return date.toISOString().replace(/T.*/, "");
}

function haloReadDate(text: unknown): unknown {
  if (typeof text !== "string") return text;
  const date = new globalThis.Date(text);
  if (Number.isNaN(date.getTime())) throw new HaloError({ message: `${text} does not fit a JavaScript Date` });
  return date;
}

export function haloConvertDates(place: string, value: unknown, isSent: boolean): unknown {
  const shape = haloPlaces.get(place);
  return shape === undefined ? value : haloMapDates(shape, value, isSent ? haloWriteDate : haloReadDate);
}
