// Turns bytes into uploads.

import { haloIsObject } from "./json.js";

export type HaloBytes = globalThis.Blob | globalThis.ArrayBuffer | globalThis.Uint8Array;

/**
 * A document: a `File`, a name with bytes, or only text. The name's extension gives the format, and Halo judges a
 * `Blob` with no name by its content.
 */
export type HaloUpload = globalThis.Blob | { name: string; data: HaloBytes } | { name?: string; text: string };

export function haloIsBytes(value: unknown): value is HaloBytes {
  return [globalThis.Blob, globalThis.ArrayBuffer, globalThis.Uint8Array].some((kind) => value instanceof kind);
}

/** Whether the value is an upload, or a result's document. */
export function haloIsDocument(value: unknown): boolean {
  if (!haloIsObject(value)) return value instanceof globalThis.Blob;
  const keys = Object.keys(value).filter((key) => key !== "name");
  return value["$type"] === "Document" || ["data", "text"].includes(keys.join());
}

/** Reads all bytes in the value, which `JSON.stringify` cannot wait for, and gives each in base64. */
export async function haloEncodeBytes(value: unknown): Promise<globalThis.Map<unknown, string>> {
  const [encoded, seen] = [new globalThis.Map<unknown, string>(), new globalThis.Set([value])];
  for (const part of seen) {
    if (haloIsBytes(part)) encoded.set(part, await haloBase64(part));
    else if (typeof part === "object" && part !== null) Object.values(part).forEach((member) => seen.add(member));
  }
  return encoded;
}

async function haloBase64(source: HaloBytes): Promise<string> {
  const bytes = new globalThis.Uint8Array(source instanceof globalThis.Blob ? await source.arrayBuffer() : source);
  // A multiple of 3 needs no padding, and a call takes only so many arguments.
  const step = 3 * 4096;
  let text = "";
  for (let start = 0; start < bytes.length; start += step) {
    text += btoa(String.fromCharCode(...bytes.subarray(start, start + step)));
  }
  return text;
}

/** The JSON for the bytes under this key: only their base64 beside a name, and else a whole upload. */
export function haloWriteBytes(holder: object, key: string, bytes: unknown, data: string): unknown {
  if (key === "data" && "name" in holder && haloIsDocument(holder)) return data;
  return { name: (bytes as { name?: string }).name ?? "", data };
}
