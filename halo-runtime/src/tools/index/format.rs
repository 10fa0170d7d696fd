//! The header that every index stores: the version of its format, and the encoder that made its vectors.

use serde::{Deserialize, Serialize};

use crate::embedder::Identity;
use crate::tools::call::Outcome;

/// Covers the tables, the form of the vectors, and `halo_core::search::keywords`.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    #[serde(rename = "halo_index")]
    version: u32,
    encoder: Identity,
    pub dimension: usize,
}

impl Header {
    pub fn new(encoder: Identity, dimension: usize) -> Self {
        Self { version: VERSION, encoder, dimension }
    }

    /// `None` if the text is not a header.
    pub fn parse(text: &str) -> Outcome<Option<Self>> {
        let json: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        match json["halo_index"].as_u64() {
            Some(version) if version > VERSION.into() => {
                Err(format!("a newer Halo wrote the index in format {version}, and this one reads format {VERSION}")
                    .into())
            }
            _ => Ok(serde_json::from_value(json).ok()),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn check_encoder(&self, encoder: &Identity) -> Outcome<()> {
        if self.encoder.fingerprint == encoder.fingerprint {
            return Ok(());
        }
        let (made, given) = (&self.encoder.name, &encoder.name);
        let other = if made == given { "its files have changed since".into() } else { format!("this is `{given}`") };
        Err(format!(
            "the index was made with the encoder `{made}`, and {other}, so their vectors cannot be compared; \
             use the first encoder, or add the texts to a new index"
        )
        .into())
    }

    pub fn check_dimension(&self, dimension: usize) -> Outcome<()> {
        if self.dimension == dimension {
            return Ok(());
        }
        let (name, expected) = (&self.encoder.name, self.dimension);
        Err(format!("`{name}` has given vectors of both {expected} and {dimension} numbers, which cannot be compared")
            .into())
    }

    /// Whether vectors that `other` describes can be compared with this index's.
    pub fn check(&self, other: &Self) -> Outcome<()> {
        self.check_encoder(&other.encoder).and_then(|()| self.check_dimension(other.dimension))
    }
}
