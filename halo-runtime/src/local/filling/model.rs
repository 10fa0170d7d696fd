//! A loaded model, together with the calibration baselines that have been measured on it.

use std::ops::Deref;

use super::options::Baselines;

pub(in crate::local) struct Model {
    inner: halo_infer::Model,
    pub(super) baselines: Baselines,
}

impl From<halo_infer::Model> for Model {
    fn from(inner: halo_infer::Model) -> Self {
        Self { inner, baselines: Baselines::default() }
    }
}

impl Deref for Model {
    type Target = halo_infer::Model;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}
