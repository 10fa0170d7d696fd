//! `halo playground`: one page for trying programs and reviewing their results. It runs source text that a browser sends, so
//! every call needs the launch token, and that source reaches nothing on this machine without `--allow-tools`.

mod analysis;
mod assets;
mod evaluations;
mod fields;
mod health;
mod library;
mod offsets;
mod replies;
mod review;
mod runs;
mod sources;

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{Stream, StreamExt};
use halo_runtime::review::Review;
use halo_runtime::store::Store;
use halo_runtime::{Failure, Runtime, files};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use self::library::{Draft, Library};
use crate::serve::body::JsonBody;
use crate::serve::guard::Guard;
use crate::serve::refusal::HttpError;
use crate::serve::{connections, listen};
use crate::{Exit, console, display, interrupt};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  halo playground\n  halo playground profile.halo --allow-tools")]
pub struct Args {
    /// A program to open first, which the page can save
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
    review: Mutex<Option<Review>>,
    evaluations: Mutex<Vec<evaluations::Kept>>,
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
        let (own_runs, review, evaluations) = Default::default();
        let playground = Playground { library, runtime: runtime.clone(), store, own_runs, review, evaluations };
        let api = Router::new()
            .route("/setup", get(setup))
            .route("/check", post(analysis::check))
            .route("/format", post(analysis::format))
            .route("/file", get(file).post(save))
            .route("/decode", post(replies::try_settings))
            .route("/text", post(sources::text_of))
            .route("/runs", get(runs::list).post(runs::start))
            .route("/runs/{id}", get(runs::read))
            .route("/runs/{id}/answer", post(runs::answer))
            .route("/runs/{id}/cancel", post(runs::cancel))
            .route("/runs/{id}/replies/{seq}", get(replies::read))
            .route("/runs/{id}/pictures/{source}/{page}", get(sources::picture))
            .route("/batches", get(review::batches))
            .route("/batches/{id}/rows", get(review::rows))
            .route("/batches/{id}/rows/{position}", get(review::row).post(review::label))
            .route("/evaluations", get(evaluations::list).post(evaluations::run))
            .route("/evaluations/saved", post(evaluations::open))
            .route("/evaluations/{index}", get(evaluations::export))
            .route("/evaluations/{index}/against/{other}", get(evaluations::compare))
            .route("/health", get(health::report))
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
    let documents = library.documents();
    reply(json!({ "documents": documents, "folder": library.folder(), "allows_tools": library.allows_tools }))
}

/// The page asks every few seconds, which is also how it learns that the server has stopped.
async fn file(State(playground): Shared) -> Answer {
    reply(playground.library.file())
}

#[derive(Deserialize)]
struct Saving {
    #[serde(flatten)]
    draft: Draft,
    /// The file's text when the edits began.
    base: String,
}

async fn save(State(playground): Shared, body: JsonBody) -> Answer {
    let Saving { draft, base } = parse(&body)?;
    reply(tokio::task::block_in_place(|| playground.library.save(&draft, &base, playground.runtime.config()))?)
}

fn parse<T: DeserializeOwned>(body: &JsonBody) -> Result<T, HttpError> {
    serde_json::from_str(&body.required()?.to_string()).map_err(|error| HttpError::bad_request(error.to_string()))
}

fn reply(value: impl serde::Serialize) -> Answer {
    Ok(Json(value).into_response())
}

fn json_lines(lines: impl Stream<Item = serde_json::Result<String>> + Send + 'static) -> Response {
    let body = Body::from_stream(lines.map(|line| line.map(|line| line + "\n")));
    ([(header::CONTENT_TYPE, "application/x-ndjson")], body).into_response()
}
