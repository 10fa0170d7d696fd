//! `halo playground`: one page for trying programs. It runs source text that a browser sends, so
//! every call needs the launch token, and that source reaches nothing on this machine without `--allow-tools`.

mod analysis;
mod assets;
mod library;
mod runs;

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use halo_runtime::store::Store;
use halo_runtime::{Failure, Runtime, files, health};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use self::library::Library;
use crate::serve::body::JsonBody;
use crate::serve::guard::Guard;
use crate::serve::refusal::HttpError;
use crate::serve::{connections, listen};
use crate::{Exit, console, display, interrupt};

const TREND_BUCKETS: usize = 16;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  halo playground\n  halo playground profile.halo --allow-tools")]
pub struct Args {
    /// A program to open first; the page never writes to it
    file: Option<PathBuf>,
    /// The port, on loopback; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Let programs in the page run real tools and CLI agents, and import any file
    #[arg(long)]
    allow_tools: bool,
}

struct Playground {
    library: Library,
    /// It records its runs in `store`.
    runtime: Runtime,
    store: Store,
    /// The runs that were started here. The store's others may use tools, so they are only shown.
    own_runs: Mutex<HashSet<String>>,
}

type Shared = State<Arc<Playground>>;
type Answer = Result<Response, HttpError>;

pub fn main(args: Args) -> Exit {
    let library = Library::new(args.file, args.allow_tools)?;
    let runtime = Runtime::new(files::config_for(&library.path_for(""))?);
    let token = uuid::Uuid::new_v4().simple().to_string();
    listen::run(async {
        let store = Store::open().map_err(Failure::from)?;
        let runtime = runtime.with_store(store.clone());
        let playground = Playground { library, runtime: runtime.clone(), store, own_runs: Mutex::default() };
        let api = Router::new()
            .route("/setup", get(setup))
            .route("/check", post(analysis::check))
            .route("/format", post(analysis::format))
            .route("/decode", post(analysis::decode))
            .route("/runs", get(runs::list).post(runs::start))
            .route("/runs/{id}", get(runs::read))
            .route("/runs/{id}/answer", post(runs::answer))
            .route("/runs/{id}/cancel", post(runs::cancel))
            .route("/health", get(report))
            .with_state(Arc::new(playground));
        let routes = assets::routes(token.clone()).nest("/api", api);
        let guard = Guard { token: Some(token.clone()), is_public: assets::has, is_exposed: false, names: Vec::new() };

        let closing = interrupt::on_signal();
        let (listener, address) = listen::bind((Ipv4Addr::LOCALHOST, args.port).into())?;
        console::labelled("note", &format!("the playground is at http://{address}/?token={token}"));
        // An open page must not keep the process, and a run that is cut short can be resumed.
        let serving = connections::serve(listener, guard.protect(routes), closing.clone());
        closing.run_until_cancelled(serving).await;
        display::close(&runtime).await;
        Ok(0)
    })
}

async fn setup(State(playground): Shared) -> Answer {
    let library = &playground.library;
    reply(json!({ "documents": library.documents()?, "allows_tools": library.allows_tools }))
}

#[derive(Deserialize)]
struct Period {
    since_hours: Option<u32>,
}

async fn report(State(playground): Shared, Query(Period { since_hours }): Query<Period>) -> Answer {
    let query =
        health::Query { since_hours: since_hours.map(f64::from), trend_buckets: TREND_BUCKETS, ..<_>::default() };
    reply(tokio::task::block_in_place(|| health::report(&playground.store, &query))?)
}

fn parse<T: DeserializeOwned>(body: &JsonBody) -> Result<T, HttpError> {
    serde_json::from_str(&body.required()?.to_string()).map_err(|error| HttpError::bad_request(error.to_string()))
}

fn reply(value: impl serde::Serialize) -> Answer {
    Ok(Json(value).into_response())
}
