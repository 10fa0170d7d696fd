//! `use`.

use crate::{check_files, codes, rendered};

const SHARED: &str =
    "schema Ticket { title: String }\npolicy Careful: MaxWords(9)\npipeline Triage(t: Ticket): t.title";

#[test]
fn names_are_imported_under_their_own_name_or_another() {
    let main = "use \"./shared.halo\" { Ticket, Triage as Sort }\npipeline Main(t: Ticket): t |> Sort()";
    let checked = check_files(&[("main.halo", main), ("shared.halo", SHARED)]);
    assert_eq!(rendered(&checked), "");
    let program = checked.program.unwrap();
    let names: Vec<_> = program.named_pipelines.iter().map(|(name, id)| (&**name, &*program[*id].name)).collect();
    assert_eq!(names, [("Sort", "Triage"), ("Main", "Main")]);
    assert_eq!(halo_check::recheck(&program.files).program.unwrap().files, program.files);
}

#[test]
fn a_file_reached_twice_is_one_file() {
    let checked = check_files(&[
        ("main.halo", "use \"a.halo\" { A }\nuse \"shared.halo\" { Ticket }\npipeline Main(t: Ticket): t |> A()"),
        ("a.halo", "use \"./shared.halo\" { Ticket }\npipeline A(t: Ticket): t"),
        ("shared.halo", SHARED),
    ]);
    assert_eq!((rendered(&checked).as_str(), checked.files.len()), ("", 3));
}

#[test]
fn a_failed_import_is_reported_once_however_often_its_names_are_used() {
    let uses = "pipeline Main(t: Tiket) -> Tiket: t.title";
    let misspelt =
        check_files(&[("main.halo", &format!("use \"shared.halo\" {{ Tiket }} {uses}")), ("shared.halo", SHARED)]);
    assert_eq!(codes(&misspelt), ["H0202"]);
    assert_eq!(misspelt.diagnostics[0].fixes[0].replacement, "Ticket");
    assert_eq!(codes(&check_files(&[("main.halo", &format!("use \"no.halo\" {{ Tiket }} {uses}"))])), ["H0206"]);
    assert_eq!(codes(&halo_check::check_text("use \"no.halo\" { A }")), ["H0206"]);
}

#[test]
fn a_cycle_is_reported_where_it_closes() {
    let checked = check_files(&[
        ("main.halo", "use \"a.halo\" { A }\nschema M { a: A }"),
        ("a.halo", "use \"main.halo\" { M }\nschema A { m: M? }"),
    ]);
    assert_eq!(codes(&checked), ["H0207"]);
    assert!(rendered(&checked).contains("a.halo:1:5"));
}

#[test]
fn what_is_not_imported_is_not_seen_and_what_is_not_used_is_reported() {
    let check = |main| codes(&check_files(&[("main.halo", main), ("shared.halo", SHARED)]));
    assert_eq!(check("use \"shared.halo\" { Triage } pipeline Main(t: Ticket): t"), ["H0202"]);
    assert_eq!(check("use \"shared.halo\" { Careful } pipeline Main(): 1"), ["H0901"]);
    assert_eq!(check("use \"shared.halo\" { Ticket } schema Ticket { a: String }"), ["H0205"]);
}
