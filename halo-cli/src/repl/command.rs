//! The commands that start with a colon.

use std::path::Path;

use halo_check::functions::{self, FUNCTIONS};

use super::state::State;
use crate::{CliError, console};

/// Each command, what follows it, and what it does.
pub const COMMANDS: &[(&str, &str, &str)] = &[
    (":load", "FILE", "add a file's declarations"),
    (":reload", "", "read the loaded files again"),
    (":open", "FILE [as NAME]", "read a file as a Document, which becomes `_`"),
    (":type", "ENTRY", "show the type of an entry without running it, or a declaration"),
    (":model", "[ID|off]", "run every agent on this model; `off` goes back to each one's own"),
    (":help", "[FUNCTION]", "show this, or what a function does"),
    (":quit", "", "leave; so does Ctrl-D"),
];

const INTRODUCTION: &str = "\
Type a declaration, an expression, a call or stages:

  schema Mood { happy: Boolean }          a newer declaration replaces an older one
  agent Judge [local/default]
  \"I love it\"                             the value is now `_`
  |> Judge.prompt(\"Happy?\") as m: Mood    a stage starts from `_`; `m` is kept
  m.happy

A pipeline that spans lines ends with a blank line. Tab completes; Ctrl-C cancels.

";

pub enum Next {
    Continue,
    Quit,
}

/// The command that the entry opens with, in full if it was shortened, and the rest of the entry.
pub fn split(entry: &str) -> Option<(&str, &str)> {
    let entry = Some(entry.trim_start()).filter(|entry| entry.starts_with(':'))?;
    let (word, rest) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
    let known = COMMANDS.iter().map(|(name, ..)| *name).find(|name| word.len() > 1 && name.starts_with(word));
    Some((known.unwrap_or(word), rest))
}

pub async fn obey(state: &mut State, entry: &str) -> Result<Next, CliError> {
    match split(entry).map(|(command, rest)| (command, rest.trim())) {
        None => state.enter(entry).await?,
        Some((":quit", "")) => return Ok(Next::Quit),
        Some((":help", "")) => {
            let row =
                |(name, operand, job): &(&str, &str, &str)| format!("  {:22}{job}\n", format!("{name} {operand}"));
            let commands: String = COMMANDS.iter().map(row).collect();
            console::out(&format!("{INTRODUCTION}{commands}\n{}", function_names()))?;
        }
        Some((":help", name)) => console::out(&function_help(name)?)?,
        Some((":reload", "")) => state.reload().await?,
        Some((":model", "")) => console::out(&format!("{}\n", state.model().unwrap_or("off")))?,
        Some((":model", id)) => {
            state.choose_model(Some(id.trim_matches('"').to_owned()).filter(|id| id != "off"))?;
            console::labelled("note", &format!("every agent runs on {}", state.model().unwrap_or("its own model")));
        }
        Some((":load", path)) if !path.is_empty() => state.load(Path::new(path.trim_matches('"'))).await?,
        Some((":open", rest)) if !rest.is_empty() => {
            // A path with ` as ` in it is written in quotes.
            let named = rest.rsplit_once(" as ").filter(|_| !rest.ends_with('"'));
            let (path, name) = named.map_or((rest, None), |(path, name)| (path, Some(name.trim())));
            state.open(path.trim().trim_matches('"'), name).await?;
        }
        Some((":type", entry)) if !entry.is_empty() => state.show_type(entry)?,
        Some((command, _)) => return Err(misused(command)),
    }
    Ok(Next::Continue)
}

fn function_names() -> String {
    let groups = FUNCTIONS.chunk_by(|one, next| one.group == next.group).map(|group| {
        let names: Vec<_> = group.iter().map(|function| function.name).collect();
        format!("{}: {}\n", group[0].group, names.join(" "))
    });
    groups.collect()
}

fn function_help(name: &str) -> Result<String, CliError> {
    let function = functions::find(name).ok_or_else(|| {
        let nearest = halo_check::nearest(name, FUNCTIONS.iter().map(|function| &function.name));
        let help = nearest.map_or_else(|| "`:help` lists them".into(), |nearest| format!("did you mean `{nearest}`?"));
        CliError::usage(format!("there is no function `{name}`")).with_help(help)
    })?;
    Ok(format!("{}\n\n{}\n", function.signature(), function.help()))
}

fn misused(command: &str) -> CliError {
    if let Some((name, operand, _)) = COMMANDS.iter().find(|(name, ..)| *name == command) {
        return CliError::usage(format!("write `{}`", format!("{name} {operand}").trim_end()));
    }
    let help = match halo_check::nearest(command, COMMANDS.iter().map(|(name, ..)| name)) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "`:help` lists them".into(),
    };
    CliError::usage(format!("there is no command `{command}`")).with_help(help)
}
