//! `halo mcp`: each pipeline is a tool, on stdio.

mod input;
mod output;
mod tool;

use std::path::PathBuf;
use std::sync::Arc;

use halo_runtime::store::Store;
use halo_runtime::{Access, Ending, Failure};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio_util::sync::CancellationToken;

use crate::serve::catalogue::{Catalogue, Entry};
use crate::serve::listen;
use crate::{CliError, Exit, interrupt};

#[derive(clap::Args)]
#[command(after_help = "Example, in an MCP client's settings:
  {\"mcpServers\": {\"halo\": {\"command\": \"halo\", \"args\": [\"mcp\", \"/path/to/profile.halo\"]}}}")]
pub struct Args {
    /// Programs, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run every agent on this model
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// Let a call give a document by its path, if it lies in this folder
    #[arg(long, value_name = "FOLDER", value_parser = folder)]
    allow_files: Option<PathBuf>,
}

fn folder(text: &str) -> Result<PathBuf, String> {
    let path = std::fs::canonicalize(text).map_err(|error| error.to_string())?;
    if path.is_dir() { Ok(path) } else { Err("it is not a folder".into()) }
}

pub fn main(args: Args) -> Exit {
    let catalogue = Arc::new(Catalogue::load(&args.paths, args.model.as_deref())?);
    listen::run(async {
        let store = Store::open().map_err(Failure::from)?;
        let server = Server { catalogue: catalogue.clone(), store, files: args.allow_files };
        let stdin = input::exact_stdin(catalogue.entries.iter().map(Entry::request_limit).max().unwrap_or_default());
        let (stdout, written) = output::exact_stdout();
        let ended = match server.serve_with_ct((stdin, stdout), interrupt::on_signal()).await {
            Ok(session) => session.waiting().await.map(drop).map_err(|error| error.to_string()),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
        catalogue.shut_down().await;
        // A client that has gone away is no fault.
        written.await.ok();
        ended.map(|()| 0).map_err(|error| CliError::failed(format!("the MCP session broke off: {error}")))
    })
}

struct Server {
    catalogue: Arc<Catalogue>,
    store: Store,
    /// A model chooses the arguments, and what it has read can steer it. So it names no file outside this folder.
    files: Option<PathBuf>,
}

impl Server {
    /// Gives the run's id and ending, or why it never started.
    async fn run(
        &self,
        entry: &Entry,
        request: &CallToolRequestParams,
        cancellation: CancellationToken,
    ) -> Result<(String, Ending), Failure> {
        let access = self.files.as_deref().map_or(Access::Uploads, Access::Within);
        let (job, uploaded) = entry.job(input::arguments(request)?, access).await?;
        let runtime = entry.program.runtime().clone().with_store(self.store.clone()).with_cancellation(cancellation);
        uploaded.leave_to_task();
        Ok((job.id().to_owned(), runtime.run(job).await?))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("halo", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.catalogue.entries.iter().map(|entry| tool::describe(entry, self.files.is_some()));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let entry = self.catalogue.find(&request.name).map_err(|it| ErrorData::invalid_params(it.message, None))?;
        let result = match self.run(entry, &request, context.ct).await {
            Ok((_, Ending::Completed(completion))) => tool::success(entry, &completion),
            Ok((id, ending)) => tool::error(Some(&id), &ending),
            Err(failure) => tool::error(None, &Ending::Failed(failure)),
        };
        Ok(result.into())
    }
}
