//! Each shell loads what `halo completions` prints, and is asked to complete some lines.

use std::process::Command;

use super::outside::run;
use crate::support::Sandbox;

const BASH: &str = r#"source ./_halo
read -ra COMP_WORDS <<< "$1"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_halo halo "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
echo "${COMPREPLY[@]}""#;

const FISH: &str = "source ./_halo; complete --do-complete $argv[1]";

/// zsh completes only on a terminal. After Tab, Ctrl-A and the typed words turn the line into a command that saves it.
const ZSH: &str = r#"zmodload zsh/zpty
zpty inner zsh -f -i
zpty -w inner 'bindkey -e; fpath=($PWD $fpath); autoload compinit; compinit -u -D; echo rea""dy'
zpty -r inner seen '*ready*'
zpty -w inner "$1"$'\t\C-a>line echo \C-e; exit'
zpty -r inner >/dev/null
cat line"#;

fn completes(shell: &str, driver: &str) {
    let script = Sandbox::new().halo(&["completions", shell]).exits(0).stdout;
    let sandbox = Sandbox::with("").file("_halo", script).file("driver", driver);
    for (line, word) in [
        ("halo hea", "health-check"),
        ("halo task resu", "resume"),
        ("halo run --retry-f", "--retry-failed"),
        ("halo check --format sar", "sarif"),
    ] {
        let offered = run(&sandbox, Command::new(shell).args(["driver", line])).exits(0).stdout;
        assert!(offered.split_whitespace().any(|it| it == word), "{shell} completes `{line}` with: {offered}");
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    completes("bash", BASH);
}

#[test]
#[ignore = "needs zsh"]
fn zsh_completes_commands_flags_and_values() {
    completes("zsh", ZSH);
}

#[test]
#[ignore = "needs fish"]
fn fish_completes_commands_flags_and_values() {
    completes("fish", FISH);
}
