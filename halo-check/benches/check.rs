//! How long a check takes, parsing included, by the number of lines.

use divan::Bencher;
use divan::counter::ItemsCount;

const LINES: [usize; 3] = [1_000, 10_000, 100_000];

/// `#` stands for a number that makes the names of each copy differ.
const UNIT: &str = r#"type Level# = "low" | "high"

schema Ticket# {
  /// One line.
  title: String @maxLength(80)
  level: Level#
  tags: Array<String>
}

policy Guard#: Require(JSON) & MaxWords(200)

agent Triager# [openai/gpt-4o, temp: 0]
  requires Guard#

pipeline Triage#(text: String) -> Ticket#:
  text
    |> Triager#.sort("Sort this: {{text}}") as ticket: Ticket#
    |? (ticket.level == "high" && size(ticket.tags) > 0)
    |> System.Print()

"#;

fn source(unit: &str, lines: usize) -> String {
    (0..lines / unit.lines().count()).map(|copy| unit.replace('#', &copy.to_string())).collect()
}

#[divan::bench(args = LINES, sample_count = 20)]
fn clean(bencher: Bencher, lines: usize) {
    let text = source(UNIT, lines);
    assert!(halo_check::check_text(&text).diagnostics.is_empty());
    bencher.counter(ItemsCount::new(lines)).bench(|| halo_check::check_text(&text));
}

/// One unknown name in every 20 lines.
#[divan::bench(args = LINES, sample_count = 10)]
fn misspelt_and_rendered(bencher: Bencher, lines: usize) {
    let text = source(&UNIT.replace("requires Guard", "requires Gaurd"), lines);
    bencher.counter(ItemsCount::new(lines)).bench(|| {
        let checked = halo_check::check_text(&text);
        halo_check::render_all(&checked.diagnostics, &checked.files, false)
    });
}

/// What an editor waits for after an edit.
#[divan::bench(args = LINES, sample_count = 10)]
fn indexed(bencher: Bencher, lines: usize) {
    struct NoImports;
    impl halo_check::Sources for NoImports {
        fn resolve(&self, _from: &str, import: &str) -> Result<String, String> {
            Err(import.into())
        }
        fn read(&self, path: &str) -> Result<String, String> {
            Err(path.into())
        }
    }
    let text = source(UNIT, lines);
    bencher
        .counter(ItemsCount::new(lines))
        .bench(|| halo_check::ide::Analyzer::default().analyze("main.halo", &text, &NoImports));
}

fn main() {
    divan::main();
}
