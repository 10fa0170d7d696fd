"""Writes the fixtures beside it from transformers and llama.cpp's `gguf` package, which are the references.

pip install torch transformers gguf
python3 halo-infer/tests/reference/generate.py
"""

import json

import gguf
import numpy as np
import tokenizers
import torch
import transformers
from fixtures import HERE, fill_with_random_weights, save

FORMATS = ["F32", "F16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "BF16"]
LLAMA = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 264,
    "max_position_embeddings": 128,
    "rms_norm_eps": 1e-5,
    "eos_token_id": 256,
}
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
MODELS = [
    {**LLAMA, "tie_word_embeddings": False, "rope_theta": 1000.0},
    {**LLAMA, "tie_word_embeddings": True, "rope_theta": 100.0, "head_dim": 32, "rope_scaling": LLAMA_3_ROPE},
]
# The first token, one past the first page of the cache, and a partly filled third page.
PREFIXES = [1, 17, 40]


def reference_model(config):
    settings = json.loads(json.dumps(config))
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**settings)).eval()
    shapes = fill_with_random_weights(model)
    with torch.no_grad():
        tokens = [(index * 89 + 7) % 256 for index in range(max(PREFIXES))]
        scores = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
    prefixes = [{"tokens": tokens[:n], "next": [round(score, 3) for score in scores[n - 1].tolist()]} for n in PREFIXES]
    return {"config": config, "tensors": shapes, "prefixes": prefixes}


def reference_block(name):
    kind = gguf.GGMLQuantizationType[name]
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    random = np.random.default_rng(1)
    while True:
        # Plain floats get 20 values, which is one whole vector and a remainder.
        data = random.integers(0, 256, size * (20 if weights == 1 else 1), dtype=np.uint8)
        values = gguf.dequantize(data, kind)
        if np.isfinite(values).all():
            return {"ggml_type": int(kind), "bytes": data.tolist(), "values": [float(str(value)) for value in values]}


def byte_tokenizer():
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({byte: id for id, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|end|>"])
    return tokenizer.to_str()


save("logits.json", [reference_model(config) for config in MODELS])
save("blocks.json", [reference_block(name) for name in FORMATS])
(HERE / "tokenizer.json").write_text(byte_tokenizer() + "\n")
