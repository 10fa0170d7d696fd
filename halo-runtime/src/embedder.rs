//! Turns texts into vectors for one call of an `Index`, on this machine or through a provider.

use std::sync::Mutex;

use halo_check::ir::ModelKind;
use halo_core::effect::{EffectError, Model, Usage};

use crate::mutex::lock;
use crate::providers::{Providers, Purpose};
use crate::stream::Reporter;

/// The most texts that are embedded in one go. Gemini takes up to 100, and a cancelled call stops between batches.
const BATCH_TEXTS: usize = 96;
/// A token has at least one byte, and OpenAI takes up to 300,000 tokens in a request.
const BATCH_BYTES: usize = 300_000;

pub(crate) struct Embedder<'a> {
    pub model: &'a Model,
    pub providers: &'a Providers,
    #[cfg(feature = "local")]
    pub local: &'a crate::local::Engine,
    pub reporter: Reporter,
    /// What the provider has charged so far, which counts even if the call then fails.
    pub usage: Mutex<Usage>,
}

/// Which encoder made an index's vectors.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Identity {
    pub name: String,
    /// Equal for encoders whose vectors can be compared.
    pub fingerprint: String,
}

impl Embedder<'_> {
    pub async fn identity(&self) -> Result<Identity, EffectError> {
        let Model { provider, name, kind, .. } = self.model;
        if *kind == ModelKind::Local {
            return self.local_identity().await;
        }
        let id = format!("{provider}/{name}");
        Ok(Identity { name: id.clone(), fingerprint: id })
    }

    /// A unit vector for each text.
    pub async fn embed(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>, EffectError> {
        let (mut vectors, mut rest) = (Vec::new(), texts);
        while !rest.is_empty() {
            let mut bytes = 0;
            let fitting = rest.iter().take(BATCH_TEXTS).take_while(|text| {
                bytes += text.len();
                bytes <= BATCH_BYTES
            });
            let batch;
            (batch, rest) = rest.split_at(fitting.count().max(1));
            vectors.extend(match self.model.kind {
                ModelKind::Local => self.embed_locally(batch).await?,
                _ => self.embed_remotely(batch, purpose).await?,
            });
        }
        Ok(vectors)
    }

    async fn embed_remotely(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>, EffectError> {
        let result = self.providers.embed(self.model, texts, purpose).await;
        *lock(&self.usage) += result.as_ref().map_or_else(|error| error.usage, |(_, usage)| *usage);
        result.map(|(vectors, _)| vectors)
    }
}

#[cfg(feature = "local")]
impl Embedder<'_> {
    async fn local_identity(&self) -> Result<Identity, EffectError> {
        let encoder = self.local.encoder(&self.model.name, &self.reporter).await?;
        let name = format!("local/{}", self.local.encoder_name(&self.model.name));
        Ok(Identity { name, fingerprint: encoder.fingerprint().into() })
    }

    async fn embed_locally(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, EffectError> {
        self.local.embed(&self.model.name, texts.iter().map(|text| (*text).into()).collect(), &self.reporter).await
    }
}

#[cfg(not(feature = "local"))]
impl Embedder<'_> {
    async fn local_identity(&self) -> Result<Identity, EffectError> {
        Err(self.left_out())
    }

    async fn embed_locally(&self, _texts: &[&str]) -> Result<Vec<Vec<f32>>, EffectError> {
        Err(self.left_out())
    }

    fn left_out(&self) -> EffectError {
        let message =
            format!("`{}` runs on this machine, and this build leaves out the `local` feature", self.model.id);
        EffectError::new(halo_core::ErrorKind::ProviderError, message)
    }
}
