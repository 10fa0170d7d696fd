//! `halo explain`: why a diagnostic is given, with a wrong and a right example.

use halo_check::{EXPLANATIONS, Explanation, Severity};

use crate::{CliError, Exit, console};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  halo explain H0204")]
pub struct Args {
    /// The code in a diagnostic's first line. Without it, all codes are listed
    code: Option<String>,
}

pub fn main(args: Args) -> Exit {
    let text = match args.code {
        None => EXPLANATIONS.iter().map(heading).collect(),
        Some(code) => page(halo_check::explain(&code).ok_or_else(|| {
            CliError::usage(format!("there is no diagnostic `{code}`")).with_help("`halo explain` lists them all")
        })?),
    };
    console::out(&text)?;
    Ok(0)
}

fn heading(explanation: &Explanation) -> String {
    let severity = if explanation.severity == Severity::Error { "" } else { " (warning)" };
    format!("{}: {}{severity}\n", explanation.code, explanation.title)
}

pub fn page(explanation: &Explanation) -> String {
    let indented = |program: &str| {
        program.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect::<String>()
    };
    let (wrong, right) = (indented(explanation.wrong), indented(explanation.right));
    format!("{}\n{}\n\nWrong:\n\n{wrong}\nRight:\n\n{right}", heading(explanation), explanation.reason)
}
