"""Writes the encoders' fixtures beside it from sentence-transformers.

    pip install torch sentence-transformers
    python3 halo-infer/tests/reference/encoders.py

`encoders.json` has small models with random weights, and `real_encoders.json` has the vectors of two published ones.
"""

import json
import pathlib
import string
import tempfile

import tokenizers
import transformers
from fixtures import fill_with_random_weights, save
from sentence_transformers import SentenceTransformer, models

SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
VOCABULARY = SPECIAL + ["the", "card", ".", *string.ascii_lowercase, *(f"##{it}" for it in string.ascii_lowercase)]
SHAPE = {
    "num_hidden_layers": 2,
    "hidden_size": 96,
    "intermediate_size": 160,
    "vocab_size": len(VOCABULARY),
    "max_position_embeddings": 48,
    "pad_token_id": 1,
}
# The configuration, the pooling, and whether sentence-transformers lowercases the text itself.
MODELS = [
    (transformers.BertConfig(**SHAPE, num_attention_heads=3), "mean", False),
    (transformers.XLMRobertaConfig(**SHAPE, num_attention_heads=6, type_vocab_size=1), "cls", False),
    (transformers.RobertaConfig(**SHAPE, num_attention_heads=2, layer_norm_eps=1e-5), "max", True),
]
TEXTS = ["", "  The card was lost in Zürich. ", "the quick brown fox jumps over the dog."]
READ = [
    "config.json",
    "tokenizer.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
]
REAL_MODELS = ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"]
REAL_TEXTS = [
    "",
    "I still have not received my new card.",
    " Où est ma carte ?\tÇa coûte 12,50 € 🙂\r\n",
    "我的银行卡丢了。 Моя карта потеряна.",
    "The parcel left our warehouse on Monday, and the courier should have brought it within three working days. " * 4,
]


def rounded(vector):
    return [round(value, 4) for value in vector.tolist()]


def case(model, text):
    """The last of the text's own tokens stands for them all."""
    tokens = model.encode(text, output_value="token_embeddings")[1:-1]
    sentence = rounded(model.encode(text, normalize_embeddings=True))
    last = rounded(tokens[-1]) if len(tokens) else []
    return {"text": text, "sentence": sentence, "tokens": len(tokens), "last_token": last}


def word_pieces():
    vocabulary = {token: id for id, token in enumerate(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    names = {"cls_token": "[CLS]", "pad_token": "[PAD]", "sep_token": "[SEP]", "unk_token": "[UNK]"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names)


def small_model(config, pooling, lowercase):
    network = transformers.AutoModel.from_config(config)
    tensors = fill_with_random_weights(network)
    with tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        word_pieces().save_pretrained(folder)
        transformer = models.Transformer(folder, max_seq_length=40, do_lower_case=lowercase)
        model = SentenceTransformer(modules=[transformer, models.Pooling(config.hidden_size, pooling)], device="cpu")
        saved = pathlib.Path(folder, "saved")
        model.save(str(saved), create_model_card=False)
        files = {name: json.loads((saved / name).read_text()) for name in READ}
    return {"files": files, "tensors": tensors, "cases": [case(model, text) for text in TEXTS]}


def real_model(name):
    model = SentenceTransformer(f"sentence-transformers/{name}", device="cpu")
    return {"name": name, "cases": [case(model, text) for text in REAL_TEXTS]}


save("encoders.json", [small_model(*model) for model in MODELS])
save("real_encoders.json", [real_model(name) for name in REAL_MODELS])
