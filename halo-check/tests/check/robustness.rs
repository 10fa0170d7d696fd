//! Damaged and oversized programs end in a result. A test that took the square of its size, or
//! recursed along it, would not end here.

use halo_check::ide;

use crate::{Folder, check, check_files, codes, rendered};

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

#[test]
fn no_damage_to_a_program_causes_a_panic() {
    let tour = include_str!("tour.halo");
    let words: Vec<_> = halo_syntax::highlight(tour).into_iter().map(|(range, _)| range).collect();
    let mut state = 0x9E37_79B9_7F4A_7C15_u64;
    let mut word = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        words[(state >> 33) as usize % words.len()].clone()
    };
    for round in 0..300 {
        let (mut text, place) = (tour.to_owned(), word());
        match round % 3 {
            0 => text.replace_range(place.clone(), ""),
            1 => text.replace_range(place.clone(), &tour[word()]),
            _ => text.truncate(place.end),
        }
        let folder = Folder(Default::default());
        let mut analyzer = ide::Analyzer::default();
        let (checked, _) = analyzer.analyze("main.halo", &text, &folder);
        assert_eq!(rendered(&checked).is_empty(), checked.diagnostics.is_empty());
        if let Some(program) = checked.program {
            let lowered = format!("{:?}{:?}{:?}", program.pipelines, program.calls, program.tests);
            assert!(!lowered.contains(&format!("{:?}", halo_check::ir::TypeId::ERROR)), "{text}");
        }
        analyzer.complete("main.halo", &text, place.start as u32, &folder);
    }
}

#[test]
fn long_chains_need_no_stack() {
    let count = 20_000;
    let renames = repeated(count, |n| format!("type A{n} = A{}", n + 1));
    assert_eq!(codes(&check(&format!("{renames}type A{count} = String"))), [""; 0]);
    assert_eq!(codes(&check(&format!("{renames}type A{count} = A0"))), ["H0302"]);

    let chain =
        |name: &str| repeated(count / 4, |n| format!("schema {name}{n} {{ next: {name}{}? }}", (n + 1) % (count / 4)));
    assert_eq!(codes(&check(&format!("{}{}pipeline P(a: A0) -> B0: a", chain("A"), chain("B")))), [""; 0]);

    let stages = repeated(count / 4, |_| "|? { (true) => A.a() } |> System.Value({ a: [current], b: current })".into());
    assert_eq!(codes(&check(&format!("agent A [local/default] pipeline P() -> Object: 1 {stages}"))), [""; 0]);

    let files: Vec<_> = (0..count / 4).map(|n| (n.to_string(), format!("use \"{}\" {{ S }}", n + 1))).collect();
    let last = files.len().to_string();
    let files: Vec<_> =
        files.iter().map(|(path, text)| (&**path, &**text)).chain([(&*last, "type S = String")]).collect();
    assert_eq!(codes(&check_files(&files)), [""; 0]);
}

#[test]
fn what_would_grow_without_bound_is_refused_once() {
    let aliases = |body: &str| repeated(1000, |n| format!("type A{} = {}", n + 1, body.replace('@', &format!("A{n}"))));
    for body in ["Array<@>", "Array<@> | Map<String, @>", "@ | \"x\""] {
        assert_eq!(codes(&check(&format!("type A0 = String\n{}", aliases(body)))), ["H0106"], "{body}");
    }
    let helpers = repeated(100, |n| {
        let next = n + 1;
        format!(
            "policy P{n}: Consensus(A{next}) & Precheck(validator: A{next}) agent A{n} [local/default] requires P{n}"
        )
    });
    assert_eq!(codes(&check(&format!("{helpers}agent A100 [local/default] pipeline Q(): 1 |> A0.a()"))), ["H0106"]);
    let loops = repeated(1000, |_| "|<> loop(A, (true), max: 1)".into());
    assert_eq!(codes(&check(&format!("agent A [local/default] pipeline P(): 1 |> A.a() {loops}"))), ["H0106"]);
}

#[test]
fn thousands_of_mistakes_are_each_reported() {
    let checked = check(&repeated(5000, |n| format!("schema Record{n} {{ a: Recrod{n} }}")));
    assert_eq!(checked.diagnostics[0].fixes[0].replacement, "Record0");
    assert_eq!(rendered(&checked).matches("error[H0202]").count(), 5000);
}
