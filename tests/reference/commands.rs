//! The page of commands, from the definitions that also give `--help`.

use clap::{Arg, Command};

use super::page::{assert_current, code, table};

#[test]
fn the_page_of_commands_is_current() {
    let mut halo = halo_cli::command().disable_help_subcommand(true);
    halo.build();
    assert_current("reference/commands.md", &subcommands(&halo, "##"));
}

/// A table of a command's subcommands, and then a section for each.
fn subcommands(parent: &Command, level: &str) -> String {
    let rows = parent.get_subcommands().map(|command| {
        let name = command.get_bin_name().unwrap();
        [format!("[`{name}`](#{})", name.replace(' ', "-")), about(command)]
    });
    let sections = parent.get_subcommands().map(|command| section(command, level));
    table(["Command", "What it does"], rows) + &sections.collect::<String>()
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn section(command: &Command, level: &str) -> String {
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let name = command.get_bin_name().unwrap();
    let mut text = format!("\n{level} `{name}`\n\n{}.\n\n```text\n{usage}\n```\n", about(command));

    let mut arguments: Vec<_> = command.get_arguments().filter(|argument| argument.get_id() != "help").collect();
    arguments.sort_by_key(|argument| (argument.get_help_heading(), !argument.is_positional()));
    for group in arguments.chunk_by(|one, other| one.get_help_heading() == other.get_help_heading()) {
        let heading = group[0].get_help_heading().unwrap_or("Argument or flag");
        text += &table([heading, "Meaning"], group.iter().map(|argument| [spelling(argument), meaning(argument)]));
    }

    for paragraph in command.get_after_help().unwrap().to_string().split("\n\n") {
        text += &match paragraph.split_once(":\n  ") {
            Some((lead, lines)) if lead.starts_with("Example") => {
                format!("\n```sh\n{}\n```\n", lines.replace("\n  ", "\n"))
            }
            Some(_) => format!("\n```text\n{paragraph}\n```\n"),
            None => format!("\n{paragraph}\n"),
        };
    }
    if command.has_subcommands() {
        text += &subcommands(command, &format!("{level}#"));
    }
    text
}

fn spelling(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some());
    short.map(|letter| format!("`-{letter}`, ")).unwrap_or_default() + &code(&argument.to_string())
}

fn meaning(argument: &Arg) -> String {
    let Some(help) = argument.get_long_help().or(argument.get_help()) else { return String::new() };
    let mut text = help.to_string().replace('\n', " ");
    if !argument.get_action().takes_values() {
        return text;
    }
    let values: Vec<_> = (argument.get_possible_values().iter())
        .map(|value| code(value.get_name()) + &value.get_help().map(|help| format!(" ({help})")).unwrap_or_default())
        .collect();
    if !values.is_empty() {
        text += &format!(". One of {}", values.join(", "));
    }
    if let [default] = argument.get_default_values() {
        text += &format!(" [default: {}]", default.display());
    }
    text
}
