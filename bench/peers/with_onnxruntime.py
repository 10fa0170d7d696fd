"""Embeds texts as `halo-infer/examples/embed.rs` does, with onnxruntime and the model's usual ONNX export."""

import json
import sys
import time

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

# As in sentence-transformers, texts of like length are padded into batches of this size.
BATCH = 32

folder, threads = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(threads)
session = onnxruntime.InferenceSession(f"{folder}/onnx/model.onnx", options, ["CPUExecutionProvider"])
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
tokenizer.no_truncation()
tokenizer.enable_padding()


def embed(texts: list[str]) -> list[list[float]]:
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    vectors: dict[int, list[float]] = {}
    for first in range(0, len(order), BATCH):
        indexes = order[first : first + BATCH]
        encodings = tokenizer.encode_batch([texts[index] for index in indexes])
        ids, mask = np.array([it.ids for it in encodings]), np.array([it.attention_mask for it in encodings])
        states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        sums = (mask[:, None, :].astype(np.float32) @ states)[:, 0]
        vectors.update(zip(indexes, (sums / np.linalg.norm(sums, axis=1, keepdims=True)).tolist(), strict=True))
    return [vectors[index] for index in range(len(texts))]


for line in sys.stdin:
    texts = json.loads(line)
    started = time.perf_counter()
    vectors = embed(texts)
    print(json.dumps({"seconds": time.perf_counter() - started, "vectors": vectors}), flush=True)
