#![allow(unused)]
mod http;
use crate::{config::Config, effect::*, event::Reporter};
pub(crate) use http::{HttpClients, root_cause};
use std::sync::Arc;
pub(crate) struct Providers;
impl Providers {
    pub fn new(config: Arc<Config>) -> Self {
        Self
    }
    pub async fn complete(&self, request: &ModelRequest, reporter: &Reporter) -> Result<ModelReply, Fault> {
        todo!()
    }
    pub async fn shut_down(&self) {}
}
