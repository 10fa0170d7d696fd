//! The Health tab: the report of `halo health-check`, with no list cut short.

use axum::extract::{Query, State};
use halo_runtime::store::{Filter, Status};
use halo_runtime::{files, health};
use serde::Deserialize;
use serde_json::json;

use super::runs::bare;
use super::{Answer, Shared, reply};

const TREND_BUCKETS: usize = 16;

#[derive(Deserialize)]
pub struct Period {
    since_hours: Option<u32>,
}

pub async fn report(State(playground): Shared, Query(Period { since_hours }): Query<Period>) -> Answer {
    let since_hours = since_hours.map(f64::from);
    let query = health::Query { since_hours, limit: usize::MAX, trend_buckets: TREND_BUCKETS, ..<_>::default() };
    tokio::task::block_in_place(|| {
        let mut report = health::report(&playground.store, &query)?;
        let steps = report.steps.iter_mut().map(|step| &mut step.file);
        let advice = report.recommendations.iter_mut().map(|advice| &mut advice.file);
        steps.chain(advice).for_each(|file| *file = files::shown(file));
        let failed = playground.store.list(&Filter { status: Some(Status::Failed), file: None, limit: Some(1) })?;
        let latest_failure = failed.first().filter(|_| report.totals.failed > 0).map(bare);
        reply(json!({ "report": report, "latest_failure": latest_failure }))
    })
}
