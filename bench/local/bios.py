"""Checks that embedded models still read 40 invented, model-labelled bios, field by field.

Halo's prompts were chosen with these bios in view, so the counts show a regression and are no measure of accuracy.
Prints a line of JSON for each model. A row that fails counts as wrong in every field.
"""

import argparse
import json
from pathlib import Path

from runner import Json, extract_profiles, labelled_bios


def marks(profile: Json, label: Json) -> dict[str, bool]:
    tags = json.dumps(profile["tags"], ensure_ascii=False).lower()
    return {
        "valid": True,
        "name": profile["name"].lower().removeprefix("dr. ") == label["name"].lower(),
        "age": profile["age"] == label["age"],
        "isActive": profile["isActive"] == label["isActive"],
        "tags": any(topic in tags for topic in label["topics"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halo", type=Path, help="a release build of halo")
    parser.add_argument("models", nargs="*", default=["local/default"])
    parser.add_argument("--at-least", type=int, default=0, help="fail if a field is right on fewer bios")
    args = parser.parse_args()
    labels = labelled_bios()
    for model in args.models:
        batch = extract_profiles(args.halo, model, [label["bio"] for label in labels])
        rows = [marks(profile, label) for profile, label in zip(batch.profiles, labels, strict=True) if profile]
        right = {field: sum(row[field] for row in rows) for field in rows[0]}
        costs = {"seconds": round(batch.seconds, 1), "peak_mib": batch.peak_mib}
        print(json.dumps({"model": model, "bios": len(labels), **right, **costs}), flush=True)
        if min(right.values()) < args.at_least:
            raise SystemExit(f"{model} is right on fewer than {args.at_least} bios in some field")


if __name__ == "__main__":
    main()
