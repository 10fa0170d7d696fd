//! A one-layer Llama with a token for each byte, saved as a Hugging Face checkpoint.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// One dimension for each token, so that a script can say what follows what.
const WIDTH: usize = 288;
const INNER: usize = 32;
/// `<|im_end|>`. It is not `<|endoftext|>`, which a tokenizer library would guess.
const END: usize = 258;

const TEMPLATE: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

pub struct Tiny {
    pub config: Value,
    /// The score of each token after each token. `None` makes every weight random.
    scores: Option<Vec<[f32; WIDTH]>>,
}

impl Tiny {
    /// Its choices depend on the whole conversation, and mean nothing.
    pub fn random() -> Self {
        let config = json!({
            "model_type": "llama", "num_hidden_layers": 1, "hidden_size": WIDTH, "intermediate_size": INNER,
            "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16, "vocab_size": WIDTH,
            "max_position_embeddings": 2048, "rms_norm_eps": 1e-9, "eos_token_id": END,
        });
        Self { config, scores: None }
    }

    /// It follows each byte of `text` with the next, starting from the line end that opens its turn.
    /// Where that says nothing, it ends whatever it can.
    pub fn saying(text: &str) -> Self {
        let mut ending = [0.0; WIDTH];
        ending[END] = 6.0;
        for byte in *b"\"]}" {
            ending[usize::from(byte)] = 5.0;
        }
        Self { scores: Some(vec![ending; WIDTH]), ..Self::random() }.then(&format!("\n{text}"), 30.0)
    }

    pub fn then(mut self, text: &str, score: f32) -> Self {
        for pair in text.as_bytes().windows(2) {
            self.scores.as_mut().unwrap()[usize::from(pair[0])][usize::from(pair[1])] = score;
        }
        self
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let tokenizer_config = json!({ "chat_template": TEMPLATE, "eos_token": { "content": "<|im_end|>" } });
        let texts = [
            ("config.json", &self.config),
            ("tokenizer.json", &tokenizer()),
            ("tokenizer_config.json", &tokenizer_config),
        ];
        let texts = texts.map(|(name, json)| (name.to_owned(), format!("{json:#}").into_bytes()));
        texts.into_iter().chain([("model.safetensors".into(), self.safetensors())]).collect()
    }

    /// A sandbox with `source`, and this model as `local/./model`.
    pub fn beside(&self, source: &str) -> Sandbox {
        self.files()
            .into_iter()
            .fold(Sandbox::with(source), |sandbox, (name, bytes)| sandbox.file(&format!("model/{name}"), bytes))
    }

    fn safetensors(&self) -> Vec<u8> {
        let mut random = random_numbers();
        let tensors: [(&str, &[usize]); 12] = [
            ("model.embed_tokens", &[WIDTH, WIDTH]),
            ("model.layers.0.input_layernorm", &[WIDTH]),
            ("model.layers.0.self_attn.q_proj", &[32, WIDTH]),
            ("model.layers.0.self_attn.k_proj", &[16, WIDTH]),
            ("model.layers.0.self_attn.v_proj", &[16, WIDTH]),
            ("model.layers.0.self_attn.o_proj", &[WIDTH, 32]),
            ("model.layers.0.post_attention_layernorm", &[WIDTH]),
            ("model.layers.0.mlp.gate_proj", &[INNER, WIDTH]),
            ("model.layers.0.mlp.up_proj", &[INNER, WIDTH]),
            ("model.layers.0.mlp.down_proj", &[WIDTH, INNER]),
            ("model.norm", &[WIDTH]),
            ("lm_head", &[WIDTH, WIDTH]),
        ];
        safetensors(tensors.map(|(name, shape)| {
            let weight = |index: usize| {
                let (row, column) = (index / WIDTH, index % WIDTH);
                match (&self.scores, name) {
                    _ if shape.len() == 1 => 1.0,
                    // Faint queries spread attention over the whole conversation, and a faint embedding lets it decide.
                    (None, "model.embed_tokens" | "model.layers.0.self_attn.q_proj") => random() / 20.0,
                    (None, _) if name.contains("mlp") => random() / 10.0,
                    (None, _) => random() / 2.0,
                    (Some(_), "model.embed_tokens") => f32::from(row == column),
                    (Some(scores), "lm_head") => scores[column][row] / (WIDTH as f32).sqrt(),
                    (Some(_), _) => 0.0,
                }
            };
            (format!("{name}.weight"), shape.to_vec(), (0..shape.iter().product()).map(weight).collect())
        }))
    }
}

/// The same numbers from -0.5 to 0.5 on every run.
pub(super) fn random_numbers() -> impl FnMut() -> f32 {
    let mut state = 1u32;
    move || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) as f32 / (1 << 24) as f32 - 0.5
    }
}

/// A file of tensors, each given by its name, shape and values.
pub(super) fn safetensors(tensors: impl IntoIterator<Item = (String, Vec<usize>, Vec<f32>)>) -> Vec<u8> {
    let (mut header, mut data) = (json!({}), Vec::new());
    for (name, shape, values) in tensors {
        let start = data.len();
        data.extend(values.into_iter().flat_map(f32::to_le_bytes));
        header[name] = json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] });
    }
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

fn tokenizer() -> Value {
    // Byte-level vocabularies spell the unprintable bytes with the characters from U+0100 on.
    let mut stand_ins = '\u{100}'..;
    let mut vocab = json!({});
    for byte in 0..=255u8 {
        let is_printable = matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..=0xff);
        vocab[if is_printable { byte.into() } else { stand_ins.next().unwrap() }.to_string()] = byte.into();
    }
    let controls = (256..).zip(["<|endoftext|>", "<|im_start|>", "<|im_end|>"]).map(|(id, content)| {
        json!({ "id": id, "content": content, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false })
    });
    let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true });
    json!({
        "added_tokens": controls.collect::<Vec<_>>(),
        "pre_tokenizer": { "type": "Sequence", "pretokenizers": [{ "type": "Digits", "individual_digits": true }, bytes] },
        "decoder": bytes,
        "model": { "type": "BPE", "vocab": vocab, "merges": [] },
    })
}
