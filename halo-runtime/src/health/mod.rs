//! Which steps and models need attention.
#![allow(unused)]

use crate::store::{Result, Store};

#[derive(Clone, Debug)]
pub struct Query {
    /// With none, all that is stored.
    pub since_hours: Option<f64>,
    pub limit: usize,
    pub trend_buckets: usize,
    pub step: Option<String>,
    pub model: Option<String>,
}

impl Default for Query {
    fn default() -> Self {
        Self { since_hours: None, limit: 10, trend_buckets: 8, step: None, model: None }
    }
}

#[derive(serde::Serialize)]
pub struct Report {}

pub fn report(store: &Store, query: &Query) -> Result<Report> {
    todo!()
}
