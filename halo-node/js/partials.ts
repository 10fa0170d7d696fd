// Turns the changes that a run sends into partial results.

/** What one call of a model has replied so far. Nothing has validated it. */
export type HaloPartial<Step extends string = string, Value = unknown> = {
  step: Step;
  /** The index of the item of each `each` that the step runs in. */
  item: number[];
  /** Tells calls apart that run at the same time. */
  call: string;
} & (
  | { reset: false; value: Value }
  /** The reply starts again, so forget this call's earlier values. */
  | { reset: true; value: undefined }
);

interface HaloChange {
  path: (string | number)[];
  set?: unknown;
  append?: string;
}

export interface HaloDelta {
  call: string;
  step: string;
  item: number[];
  reset: boolean;
  changes: HaloChange[];
}

/** A value is shown again once it has grown by one part in this many, so all its copies together take linear time. */
const haloGrowth = 256;

/** One call's value. A value that has been shown never changes, and shares its finished parts with later ones. */
class HaloDraft {
  private root: { [key: string]: unknown } = {};
  private readonly unshared = new Set<unknown>();
  private size = 0;
  private shownSize = 0;
  /** Set once the value has a number that the caller cannot take. */
  isHidden = false;

  add({ path, set, append }: HaloChange): void {
    let [parent, key]: [{ [key: string]: unknown }, string | number] = [this.root, "value"];
    for (const inner of path) {
      let child = parent[key] as object;
      if (!this.unshared.has(child)) {
        child = parent[key] = Array.isArray(child) ? child.slice() : { ...child };
        this.unshared.add(child);
      }
      [parent, key] = [child as typeof parent, inner];
    }
    const piece = append ?? set;
    this.size += 1 + (typeof piece === "string" ? piece.length : 0);
    // Assigning a new `__proto__` would set the prototype.
    if (append === undefined) Object.defineProperty(parent, key, { value: set, writable: true, enumerable: true, configurable: true });
    else parent[key] += append;
  }

  isDue(): boolean {
    return (this.size - this.shownSize) * haloGrowth >= this.size;
  }

  show(): unknown {
    this.unshared.clear();
    this.shownSize = this.size;
    return this.root["value"];
  }
}

/** The drafts of all of a run's calls. */
export class HaloDrafts {
  private readonly byCall = new Map<string, HaloDraft>();
  private readonly unshown = new Map<HaloDraft, HaloDelta>();

  /** A delta that is not `usable` hides its call until the next reset. */
  *add(delta: HaloDelta, usable: boolean): globalThis.Generator<HaloPartial> {
    const { call, step, item, reset, changes } = delta;
    let draft = this.byCall.get(call);
    if (reset || !draft) {
      if (draft) this.unshown.delete(draft);
      yield* this.flush();
      this.byCall.set(call, (draft = new HaloDraft()));
    }
    if (reset) yield { step, item, call, reset, value: undefined };
    draft.isHidden ||= !usable;
    if (draft.isHidden || changes.length === 0) return;
    for (const change of changes) draft.add(change);
    this.unshown.set(draft, delta);
    if (draft.isDue()) yield this.show(draft, delta);
  }

  flush(): HaloPartial[] {
    return [...this.unshown].map(([draft, delta]) => this.show(draft, delta));
  }

  private show(draft: HaloDraft, { step, item, call }: HaloDelta): HaloPartial {
    this.unshown.delete(draft);
    return { step, item, call, reset: false, value: draft.show() };
  }
}
