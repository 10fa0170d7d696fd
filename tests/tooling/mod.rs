//! `halo check`, `fmt`, `explain`, `init`, `prompt` and `lsp`.

mod check;
mod client;
mod completions;
mod expressions;
mod fmt;
mod init;
mod lsp;
mod outside;
mod prompt;

use crate::support::Sandbox;

const GOOD: &str = "pipeline Echo(text: String) -> String:\n  text\n";

#[test]
fn every_help_shows_an_example() {
    let sandbox = Sandbox::new();
    let mut commands = vec![Vec::<String>::new()];
    let mut seen = 0;
    while let Some(command) = commands.pop() {
        let args: Vec<_> = command.iter().map(String::as_str).chain(["--help"]).collect();
        let help = sandbox.halo(&args).exits(0).stdout;
        assert!(help.contains("Example"), "`halo {}` shows no example", args.join(" "));
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !matches!(*name, "" | "help"));
        commands.extend(names.map(|name| [command.clone(), vec![name.to_owned()]].concat()));
        seen += 1;
    }
    assert!(seen > 16, "the list of commands was not found");
}
