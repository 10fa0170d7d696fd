//! `Bash`: runs a command. A placeholder's value is passed to the shell in a variable, and is never
//! spliced into the script.

use std::io;
use std::os::unix::process::ExitStatusExt;

use halo_check::ir::Setting;
use halo_core::effect::Piece;
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::call::{Call, Outcome, ToolError};
use super::process::{LINGER, Pipes, Process};

pub(super) async fn run(call: &Call<'_>, cwd: &Option<Setting>, env: &[(String, Setting)]) -> Outcome<Value> {
    let (script, variables) = match call.template() {
        Some(pieces) => script(pieces),
        None if call.request.chosen_by_model => (call.text("command")?.to_owned(), Vec::new()),
        None => return Err("`command` has to be a string literal".into()),
    };
    if variables.iter().any(|(_, value)| value.contains('\0')) {
        return Err("a command cannot hold a NUL character; pass the text as `stdin:`".into());
    }
    let folder = cwd.as_ref().map_or_else(|| Ok(call.scope.folder().into()), |cwd| call.scope.path(cwd))?;
    let mut command = Command::new("bash");
    command.args(["-c", "--", &script]).current_dir(&folder);
    command.env_clear().envs(call.scope.child_environment(env)?).envs(variables);
    let (process, pipes) = Process::spawn(&mut command).map_err(|error| match error.kind() {
        io::ErrorKind::ArgumentListTooLong => "the command is too long for this system; pass text as `stdin:`".into(),
        _ if !folder.is_dir() => format!("its `cwd`, `{}`, is not a folder", folder.display()),
        _ => format!("cannot start `bash`: {error}"),
    })?;
    finish(process, pipes, call.argument("stdin").map(Value::to_text).unwrap_or_default()).await
}

fn script(pieces: &[Piece]) -> (String, Vec<(String, String)>) {
    let (mut preamble, mut script, mut variables) = (String::new(), String::new(), Vec::new());
    for piece in pieces {
        match piece {
            Piece::Literal(text) => script.push_str(text),
            Piece::Data(value) => {
                let name = format!("__halo_{}", variables.len());
                // Unexport the variable, so that programs started by the script do not inherit it.
                preamble.push_str(&format!("export -n {name}; "));
                script.push_str(&format!("\"${{{name}}}\""));
                variables.push((name, value.clone()));
            }
        }
    }
    (preamble + &script, variables)
}

async fn finish(mut process: Process, pipes: Pipes, input: String) -> Outcome<Value> {
    let Pipes { mut stdin, stdout, stderr } = pipes;
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let status = {
        let write = async move {
            // A command need not read its input.
            stdin.write_all(input.as_bytes()).await.ok();
            Ok(())
        };
        let mut exchange =
            std::pin::pin!(async { tokio::try_join!(write, read(stdout, &mut out), read(stderr, &mut err)) });
        tokio::select! {
            exchanged = &mut exchange => {
                exchanged?;
                process.child.wait().await
            }
            status = process.child.wait() => {
                // A background process that the command started may keep the pipes open forever.
                tokio::time::timeout(LINGER, exchange).await.ok().transpose()?;
                status
            }
        }
    };
    let status = status.map_err(|error| error.to_string())?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    let stdout = String::from_utf8(out).map_err(|_| "its output is not UTF-8 text; pipe it through `base64`")?;
    let stderr = String::from_utf8_lossy(&err).into_owned();
    Ok(Value::object([("stdout", stdout.into()), ("stderr", stderr.into()), ("exitCode", Value::Number(code.into()))]))
}

async fn read(pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> Outcome<()> {
    pipe.take(VALUE_BYTES as u64 + 1).read_to_end(bytes).await.map_err(|error| error.to_string())?;
    if bytes.len() > VALUE_BYTES { Err(ToolError::too_large()) } else { Ok(()) }
}
