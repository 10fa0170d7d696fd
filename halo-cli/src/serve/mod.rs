//! `halo serve`: pipelines over HTTP, and workers for the queue. It never accepts source text.

pub mod body;
pub mod catalogue;
pub mod connections;
mod daily_cap;
pub mod guard;
pub mod listen;
mod metrics;
mod multipart;
mod openapi;
mod partials;
pub mod refusal;
mod routes;
pub mod uploads;
pub mod view;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use halo_runtime::Failure;
use halo_runtime::store::Store;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::catalogue::Catalogue;
use self::guard::Guard;
use self::routes::Api;
use crate::{CliError, Exit, console, interrupt};

const TOKEN_VARIABLE: &str = "HALO_SERVE_TOKEN";
/// After the time to drain is up, for telling the callers that still wait where their tasks are.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "Example:
  halo serve profile.halo --port 8787
  curl localhost:8787/pipelines/ParseProfile -d '{\"bio\": \"Ada is 36.\"}'")]
pub struct Args {
    /// Programs, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The address to listen on; any but loopback needs HALO_SERVE_TOKEN
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS", value_parser = address)]
    host: IpAddr,
    /// The port; 0 picks a free one
    #[arg(long, default_value_t = 8787)]
    port: u16,
    /// A name that callers may use for this server, besides its address and `localhost`
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How many tasks run at once; 0 leaves them to other processes
    #[arg(long, default_value_t = 64, value_name = "N")]
    workers: usize,
    /// How many tasks may wait before requests are refused
    #[arg(long, default_value = "10000", value_name = "N")]
    max_queue: NonZeroUsize,
    /// How long tasks get to finish after SIGTERM or Ctrl-C
    #[arg(long, default_value_t = 25, value_name = "SECONDS")]
    drain_seconds: u32,
    /// Run every agent of a request on this model
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// Make no more paid calls once this much has been spent since midnight UTC
    #[arg(long, value_name = "USD", value_parser = crate::batch::dollars)]
    max_daily_spend: Option<f64>,
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    if text == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { text.parse().or(Err("expected an IP address")) }
}

/// Each project may have its own `.env`, but one token opens all that is served.
fn token(catalogue: &Catalogue) -> Result<Option<String>, CliError> {
    let tokens = catalogue.programs.iter().filter_map(|program| program.runtime().config().env(TOKEN_VARIABLE));
    let mut tokens = tokens.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
    let first = tokens.next();
    if tokens.any(|other| Some(other) != first) {
        return Err(CliError::usage(format!("the `.env` files of these programs differ in {TOKEN_VARIABLE}"))
            .with_help("one token opens every pipeline of a server: give them the same one, or serve them apart"));
    }
    Ok(first)
}

pub fn main(args: Args) -> Exit {
    let mut catalogue = Catalogue::load(&args.paths, args.model.as_deref())?;
    let token = token(&catalogue)?;
    let is_exposed = !args.host.is_loopback();
    if is_exposed && token.is_none() {
        return Err(CliError::usage(format!(
            "other machines can reach {}, so {TOKEN_VARIABLE} has to be set",
            args.host
        ))
        .with_help("set it to a long random text, which callers send as `Authorization: Bearer …`"));
    }
    let has_token = token.is_some();
    let guard = Guard { token, is_public: |path| path == "/health", is_exposed, names: args.allow_host.clone() };
    listen::run(async {
        let store = Store::open().map_err(Failure::from)?;
        let cap = args.max_daily_spend.map(|dollars| daily_cap::impose(&mut catalogue, &store, dollars)).transpose()?;
        let api = Arc::new(Api::new(catalogue, store, cap, args.max_queue.get(), interrupt::on_signal()));
        let (listener, address) = listen::bind(SocketAddr::new(args.host, args.port))?;
        let routes = api.metrics.clone().count_responses(guard.protect(routes::routes(api.clone(), has_token)));
        let pipelines = console::count(api.catalogue.entries.len(), "pipeline");
        console::labelled("note", &format!("{pipelines}, listening on http://{address}"));
        let served = serve(&api, listener, routes, &args).await;
        api.catalogue.shut_down().await;
        served.map(|()| 0)
    })
}

/// Returns once a signal has come and the work in hand is done, or the time for it is up.
async fn serve(api: &Api, listener: TcpListener, routes: axum::Router, args: &Args) -> Result<(), CliError> {
    // The workers go on while a caller is waiting, since its task may still be in the queue.
    let answered = CancellationToken::new();
    let http = async {
        let _on_return = answered.clone().drop_guard();
        connections::serve(listener, routes, api.closing.clone()).await;
        Ok(())
    };
    let workers = async {
        if args.workers == 0 {
            return Ok(());
        }
        let worked = api.store.work(&api.catalogue.programs, args.workers, answered.clone()).await;
        worked.map_err(|error| CliError::from(Failure::from(error)))
    };
    let time_is_up = async {
        api.closing.cancelled().await;
        console::labelled("note", "finishing the work in hand; a second signal stops at once");
        tokio::time::sleep(Duration::from_secs(args.drain_seconds.into())).await;
    };
    let mut both = pin!(async { tokio::try_join!(http, workers).map(drop) });
    tokio::select! {
        ended = &mut both => return ended,
        () = time_is_up => api.overdue.cancel(),
    }
    console::labelled("note", "the time to drain is up; unfinished tasks resume at the next start");
    tokio::time::timeout(FAREWELL, both).await.unwrap_or(Ok(()))
}
