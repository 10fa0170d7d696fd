#![allow(unused)]
use crate::{effect::*, event::Reporter};
#[derive(Default)]
pub(crate) struct Engine {}
impl Engine {
    pub async fn complete(&self, request: &ModelRequest, reporter: &Reporter) -> Result<ModelReply, Fault> {
        todo!()
    }
}
