"""Rewrites Halo's built-in price table from the data in the `genai-prices` package.

That package (https://github.com/pydantic/genai-prices, MIT licence) records the vendors' list prices, and the day on
which each starts. Run this from anywhere, and commit the change:

    pip install --upgrade genai-prices
    python scripts/refresh_prices.py
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path

from genai_prices.data import providers
from genai_prices.types import (
    ClauseEquals,
    ClauseOr,
    MatchLogic,
    ModelInfo,
    ModelPrice,
    Provider,
    StartDateConstraint,
    TieredPrices,
)

TABLE = Path(__file__).resolve().parent.parent / "halo-runtime/src/config/prices/table.rs"

# The source also lists other makers' models that these vendors host, which Halo cannot reach under these names.
OWN_MODELS = {"openai": r"gpt-(?!oss)|o\d|text-embedding-", "anthropic": "claude-", "google": "gemini-", "aws": ""}
# Halo's names for the source's providers, where they differ.
PROVIDER_NAMES = {"aws": "bedrock"}
NOT_FOR_TEXT = re.compile(r"audio|image|live|realtime|transcribe|tts|banana|[:@]|\.ft-")
SNAPSHOT_DATE = re.compile(r"-20(\d\d-\d\d-\d\d|\d{6})$")

HEADER = """\
//! List prices from genai-prices {version} (Pydantic, MIT licence), read on {today}.
//!
//! `scripts/refresh_prices.py` writes this file. Run it again rather than editing a row.

use jiff::civil::date;

use super::Price;

/// A model's rows are in the order in which they start.
#[rustfmt::skip]
pub(super) const PRICES: &[(&str, Price)] = &[
"""

Rate = Decimal | TieredPrices


def exact_names(clause: MatchLogic) -> Iterator[str]:
    if isinstance(clause, ClauseEquals):
        yield clause.equals
    elif isinstance(clause, ClauseOr):
        for branch in clause.or_:
            yield from exact_names(branch)


def models_by_name(provider: Provider) -> dict[str, ModelInfo]:
    if provider.id == "aws":
        # Halo itself finds the row of a regional profile or of another version, so each model needs only one.
        return {model.id: model for model in provider.models if "sonic" not in model.id}
    names = {name for model in provider.models for name in [model.id, *exact_names(model.match)]}
    wanted = [name for name in names if re.match(OWN_MODELS[provider.id], name) and not NOT_FOR_TEXT.search(name)]
    found = {name: model for name in wanted if (model := provider.find_model(name))}
    # Halo gives a snapshot the price of its family, so only one that has a price of its own needs a row.
    return {
        name: model
        for name, model in found.items()
        if not SNAPSHOT_DATE.search(name) or found.get(SNAPSHOT_DATE.sub("", name)) is not model
    }


def schedule(model: ModelInfo, today: date) -> list[tuple[date | None, ModelPrice]]:
    """Today's price, and then each later one with its first day."""
    if isinstance(model.prices, ModelPrice):
        return [(None, model.prices)]
    prices: dict[date | None, ModelPrice] = {}
    for entry in model.prices:
        if entry.constraint is None:
            prices[None] = entry.prices
        elif isinstance(entry.constraint, StartDateConstraint):
            start = entry.constraint.start_date
            prices[start if start > today else None] = entry.prices
        else:
            raise SystemExit(f"{model.id} has a price that Halo cannot express: {entry.constraint}")
    return sorted(prices.items(), key=lambda item: item[0] or date.min)


def rust_price(name: str, start: date | None, price: ModelPrice) -> str | None:
    """`None` for a model that is not billed by the tokens that go in and come out."""
    read, written = getattr(price, "input_mtok", None), getattr(price, "output_mtok", None)
    if "embedding" in name:
        written = Decimal(0)
    if read is None or written is None:
        return None
    cache = [getattr(price, key, None) for key in ("cache_read_mtok", "cache_write_mtok")]
    rates: list[Rate] = [read, *(read if rate is None else rate for rate in cache), written]
    limits = {tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers}
    if len(limits) > 1:
        raise SystemExit(f"{name} has more than one long-prompt tier, which Halo cannot express")

    short = [float(rate.base if isinstance(rate, TieredPrices) else rate) for rate in rates]
    long = [float(rate.tiers[0].price if isinstance(rate, TieredPrices) else rate) for rate in rates]
    text = f"Price::new({short})"
    if limits:
        text += f".above({limits.pop():_}, {long})"
    if start:
        text += f".starting(date({start.year}, {start.month}, {start.day}))"
    return text


def main() -> None:
    today = datetime.now(UTC).date()
    rows = [
        f'    ("{PROVIDER_NAMES.get(provider.id, provider.id)}/{name}", {text}),\n'
        for provider in providers
        if provider.id in OWN_MODELS
        for name, model in sorted(models_by_name(provider).items())
        for start, price in schedule(model, today)
        if (text := rust_price(name, start, price))
    ]
    header = HEADER.format(version=version("genai-prices"), today=today)
    if not any(".starting(" in row for row in rows):
        header = header.replace("use jiff::civil::date;\n\n", "")
    TABLE.write_text(header + "".join(rows) + "];\n")
    print(f"wrote {len(rows)} prices to {TABLE}")


if __name__ == "__main__":
    main()
