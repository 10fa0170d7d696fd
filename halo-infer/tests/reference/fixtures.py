"""What the scripts beside it share. No weights are stored: `tests/weights` makes the same ones from the same numbers."""

import itertools
import json
import pathlib

import torch

HERE = pathlib.Path(__file__).parent


def random_numbers():
    """Each run of 32 starts with the largest magnitude, so that Q8_0 holds the weights exactly."""
    state = 1
    for index in itertools.count():
        state = (state * 1664525 + 1013904223) % 2**32
        yield (127 if index % 32 == 0 else (state >> 16) % 255 - 127) / 512


def fill_with_random_weights(model):
    """Returns the name and shape of each tensor, in the order in which they were filled."""
    numbers, shapes = random_numbers(), []
    with torch.no_grad():
        for name, weights in model.named_parameters():
            values = torch.tensor([next(numbers) for _ in range(weights.numel())]).reshape(weights.shape)
            weights.copy_(values + (1 if weights.dim() == 1 and name.endswith("weight") else 0))
            shapes.append([name, list(weights.shape)])
    return shapes


def save(name, cases):
    (HERE / name).write_text("[\n" + ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases) + "\n]\n")
