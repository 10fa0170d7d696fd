//! `halo lsp`: a language server on stdio, with the parser and the checker of `halo check`.
//!
//! It has one thread. Edits are applied as they arrive and checked once no message is waiting, so
//! a burst of typing costs one check.

mod completion;
mod diagnostics;
mod document;
mod navigation;
mod outline;
mod workspace;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as notices, Notification as Notice};
use lsp_types::request::{self as requests, Request as Method};
use serde_json::{Value, json};

use self::diagnostics::Publisher;
use self::workspace::Workspace;
use crate::{CliError, Exit, console};

/// A result, or why there is none, in words for the user.
type Answer<T> = Result<Option<T>, String>;

#[derive(clap::Args)]
#[command(after_help = "Example, in Neovim's init.lua:\n  vim.filetype.add({ extension = { halo = 'halo' } })\n  \
                        vim.lsp.config('halo', { cmd = { 'halo', 'lsp' }, filetypes = { 'halo' } })\n  \
                        vim.lsp.enable('halo')")]
pub struct Args {
    /// Talk over stdin and stdout, as is the default; some editors pass this
    #[arg(long = "stdio")]
    _stdio: bool,
}

pub fn main(_: Args) -> Exit {
    let (connection, threads) = Connection::stdio();
    let served = serve(&connection);
    // The reading thread ends only with the input or with `exit`, so after a fault it is left behind.
    let code = served.map_err(|error| CliError::failed(format!("the language server stopped: {error}")))?;
    drop(connection);
    threads.join().map_err(|error| CliError::failed(format!("the language server stopped: {error}")))?;
    Ok(code)
}

/// The exit code is 0 only if the editor asked for a shutdown, as the protocol has it.
fn serve(connection: &Connection) -> Result<u8, Box<dyn std::error::Error>> {
    let (id, client) = connection.initialize_start()?;
    let server = json!({ "name": "halo", "version": env!("CARGO_PKG_VERSION") });
    connection.initialize_finish(id, json!({ "capabilities": capabilities(), "serverInfo": server }))?;
    if client["capabilities"]["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true {
        connection.sender.send(watch_files().into())?;
    }
    let mut workspace = Workspace::new(&client);
    let mut publisher = Publisher::default();
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => return Ok(0),
            Message::Request(request) => connection.sender.send(respond(&workspace, request).into())?,
            Message::Notification(notice) if notice.method == notices::Exit::METHOD => break,
            Message::Notification(notice) => {
                if let Err(error) = take_note(&mut workspace, notice) {
                    console::labelled("warning", &format!("a notification from the editor is malformed: {error}"));
                }
            }
            Message::Response(_) => {}
        }
        if connection.receiver.is_empty() {
            for update in publisher.updates(&mut workspace) {
                connection.sender.send(Notification::new(notices::PublishDiagnostics::METHOD.into(), update).into())?;
            }
        }
    }
    Ok(1)
}

fn capabilities() -> Value {
    json!({
        "textDocumentSync": { "openClose": true, "change": lsp_types::TextDocumentSyncKind::INCREMENTAL, "save": true },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "renameProvider": { "prepareProvider": true },
        "completionProvider": { "triggerCharacters": [".", "@", "{"] },
        "documentSymbolProvider": true,
        "semanticTokensProvider": { "legend": outline::legend(), "full": true },
        "documentFormattingProvider": true,
        "codeActionProvider": { "codeActionKinds": ["quickfix"] },
    })
}

/// Imported files and settings can change without being open.
fn watch_files() -> Request {
    let watchers = ["**/*.halo", "**/halo.toml", "**/*.{jsonl,ndjson,json}"].map(|glob| json!({ "globPattern": glob }));
    let method = notices::DidChangeWatchedFiles::METHOD;
    let registration = json!({ "id": "files", "method": method, "registerOptions": { "watchers": watchers } });
    Request::new(0.into(), requests::RegisterCapability::METHOD.into(), json!({ "registrations": [registration] }))
}

fn respond(workspace: &Workspace, request: Request) -> Response {
    fn answer<M: Method>(
        workspace: &Workspace,
        request: Request,
        handler: fn(&Workspace, M::Params) -> Result<M::Result, String>,
    ) -> Response {
        match serde_json::from_value(request.params).map(|params| handler(workspace, params)) {
            Ok(Ok(result)) => Response::new_ok(request.id, result),
            Ok(Err(reason)) => Response::new_err(request.id, ErrorCode::RequestFailed as i32, reason),
            Err(error) => Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string()),
        }
    }
    macro_rules! route {
        ($($method:ident => $handler:path),* $(,)?) => {
            match request.method.as_str() {
                $(requests::$method::METHOD => answer::<requests::$method>(workspace, request, $handler),)*
                other => Response::new_err(request.id, ErrorCode::MethodNotFound as i32, format!("`{other}` is not supported")),
            }
        };
    }
    route! {
        HoverRequest => navigation::hover,
        GotoDefinition => navigation::definition,
        References => navigation::references,
        PrepareRenameRequest => navigation::prepare_rename,
        Rename => navigation::rename,
        Completion => completion::complete,
        DocumentSymbolRequest => outline::symbols,
        SemanticTokensFullRequest => outline::semantic_tokens,
        Formatting => outline::format,
        CodeActionRequest => diagnostics::quick_fixes,
    }
}

fn take_note(workspace: &mut Workspace, Notification { method, params }: Notification) -> serde_json::Result<()> {
    match method.as_str() {
        notices::DidOpenTextDocument::METHOD => workspace.open(serde_json::from_value(params)?),
        notices::DidChangeTextDocument::METHOD => workspace.edit(serde_json::from_value(params)?),
        notices::DidCloseTextDocument::METHOD => workspace.close(serde_json::from_value(params)?),
        notices::DidSaveTextDocument::METHOD | notices::DidChangeWatchedFiles::METHOD => workspace.forget_all(),
        _ => {}
    }
    Ok(())
}
