//! Interprets what the prose around a value says about it.
//!
//! A fenced example or a shortened list appears in the same position as a real answer. Only the wording tells them
//! apart, and only English is recognised.

use crate::json::is_omission;

#[rustfmt::skip]
const INABILITY: &[&str] = &[
    "cannot", "can't", "can’t", "couldn't", "couldn’t", "won't", "won’t", "unable", "unfortunately", "sorry",
];
const NEGATIONS: &[&str] = &["no", "not", "none", "nothing", "nobody", "never", "without", "missing", "please"];

#[rustfmt::skip]
const EXAMPLES: &[&str] = &[
    "example", "instance", "sample", "template", "placeholder", "placeholders", "dummy", "fictional", "hypothetical",
    "illustration", "illustrative",
];
#[rustfmt::skip]
const CONDITIONS: &[&str] = &[
    "if", "would", "will", "might", "like", "such", "form", "format", "shape", "expected", "normally",
];
/// As a value's whole label, each of these marks it as not the answer, just as the words in `EXAMPLES` do.
const DISOWNING_LABELS: &[&str] =
    &["draft", "thinking", "thoughts", "scratchpad", "format", "schema", "wrong", "incorrect"];
const LABEL_FILLERS: &[&str] = &["for", "a", "an", "first", "expected", "output", "answer", "response"];
const CITATIONS: &[&str] = &["see", "source", "sources", "reference", "references", "citations", "footnotes"];

const ANSWER_NAMES: &[&str] = &["answer", "result", "output", "response", "json", "final", "input", "arguments"];

/// A sentence with none of these may be in another language, where a refusal would go unnoticed.
const COMMON_WORDS: &[&str] = &["the", "is", "are", "it", "i", "here", "this", "sure", "and"];

const QUANTITIES: &[&str] = &["many", "several", "dozens", "hundreds", "two", "three", "four", "five", "ten", "twenty"];
const REMAINDERS: &[&str] = &["more", "other", "others", "further", "additional", "remaining", "rest"];
const LEFT_OUT: &[&str] = &["omitted", "omitting", "skipped", "continue", "continues", "follow"];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|next: char| !next.is_alphanumeric() && !matches!(next, '\'' | '’')).filter(|word| !word.is_empty())
}

/// Each word with the one before it.
fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    words(text).scan("", |last, word| Some((std::mem::replace(last, word), word)))
}

fn is_in(list: &[&str], word: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn has(list: &[&str], text: &str) -> bool {
    words(text).any(|word| is_in(list, word))
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split(". ")).filter(|sentence| sentence.contains(char::is_alphanumeric))
}

/// The last sentence before a value. A short heading or a fence counts as a part of the sentence before it.
fn introduction(before: &str) -> &str {
    let before = before.rsplit(['}', ']']).next().unwrap_or(before);
    let Some(third_last) = before.split_whitespace().nth_back(2) else { return before };
    let earlier = &before[..third_last.as_ptr().addr() - before.as_ptr().addr()];
    &before[earlier.rfind('\n').max(earlier.rfind(". ")).unwrap_or(0)..]
}

/// Scores how much the text sounds like a refusal: 2 if it says that something cannot be done, 1 if it only denies or
/// asks for something, and otherwise 0.
fn refusal_score(text: &str) -> usize {
    let weight = |(last, word): (&str, &str)| match () {
        () if is_in(INABILITY, word) || (word == "not" && is_in(&["can", "could"], last)) => 2,
        () if word == "need" => usize::from(last == "I"),
        () => usize::from(is_in(NEGATIONS, word) || word.ends_with("n't") || word.ends_with("n’t")),
    };
    // `Sorry for the delay` and `Please find below` are only polite.
    let is_polite = |word: &str, next: &str| {
        is_in(&["sorry", "please"], word) && is_in(&["for", "about", "find", "see", "note", "let"], next)
    };
    let next_words = words(text).skip(1).chain([""]);
    let said = pairs(text).zip(next_words).filter(|((_, word), next)| !is_polite(word, next));
    said.map(|(pair, _)| weight(pair)).max().unwrap_or(0)
}

/// Scores how hypothetical the text is: 2 for each word that names an example, and 1 for each conditional word.
fn hedging(text: &str) -> usize {
    let weight = |(last, word): (&str, &str)| match (last, word) {
        ("e" | "E", "g") | ("look" | "looks" | "something", "like") => 2,
        ("JSON" | "json", "format") => 0,
        _ if is_in(EXAMPLES, word) => 2,
        _ => usize::from(is_in(CONDITIONS, word)),
    };
    pairs(text).map(weight).sum()
}

/// Whether the reply declines, and shows the value only as an example or a citation. Neither sign is enough alone,
/// because a prompt may ask for an example, and a true answer may say what it could not find.
pub(super) fn offer_an_example(before: &str, after: &str, may_be_citation: bool) -> bool {
    let (introduction, comment) = (introduction(before), sentences(after).next().unwrap_or_default());
    let is_same_sentence = after.trim_start_matches([' ', ',']).starts_with(char::is_lowercase);
    let is_disowned = pairs(comment).any(|(last, word)| is_in(EXAMPLES, word) && !last.eq_ignore_ascii_case("for"));
    let hedging = hedging(introduction)
        + if is_same_sentence { hedging(comment) } else { 2 * usize::from(is_disowned) }
        + 2 * usize::from(may_be_citation && has(CITATIONS, introduction));
    if hedging == 0 {
        return false;
    }
    let refusal_score =
        refusal_score(before).max(if is_same_sentence || is_disowned { refusal_score(comment) } else { 0 });
    let refusal_score = refusal_score.max(usize::from(before.contains('?')));
    let is_handed_over = has(&["here", "here's", "here’s"], introduction);
    refusal_score > 0 && refusal_score + hedging + usize::from(!is_handed_over) >= 3
}

/// Whether the value has a label such as `Example:` or `Draft:`, and the reply has other prose as well.
pub(super) fn label_as_no_answer(before: &str, after: &str, may_be_citation: bool) -> bool {
    let Some((lead, gap)) = before.rsplit_once(':') else { return false };
    let (earlier, label) = lead.rsplit_once(['\n', '.', '!', '?']).unwrap_or(("", lead));
    let disowns = |word: &str| {
        is_in(EXAMPLES, word) || is_in(DISOWNING_LABELS, word) || (may_be_citation && is_in(CITATIONS, word))
    };
    words(label).all(|word| disowns(word) || is_in(LABEL_FILLERS, word))
        && words(label).any(disowns)
        && words(gap).all(|word| word.eq_ignore_ascii_case("json"))
        && [earlier, after].iter().any(|prose| prose.contains(char::is_alphabetic))
}

/// Whether a value inside a sentence is simply stated, as in `The result is {…}.`: that sentence opens the reply,
/// and nothing in it or after it denies, supposes or takes back anything.
pub(super) fn state_plainly(before: &str, after: &str) -> bool {
    let before = before.trim_start();
    let rest = after.lines().next().and_then(|line| line.split(". ").next()).unwrap_or_default();
    let is_doubtful =
        |text| refusal_score(text) + hedging(text) > 0 || has(&["but", "maybe", "perhaps", "could"], text);
    !before.contains('\n')
        && !before.contains(". ")
        && (has(COMMON_WORDS, before) || has(COMMON_WORDS, rest) || names_the_answer(before))
        && !is_doubtful(before)
        && !is_doubtful(rest)
        && refusal_score(after) == 0
}

pub(super) fn names_the_answer(label: &str) -> bool {
    has(ANSWER_NAMES, label)
}

/// Whether a label such as `Not` or `Example` keeps what follows it from being the answer.
pub(super) fn disowns(label: &str) -> bool {
    refusal_score(label) + hedging(label) > 0
        || has(&["error", "warning", "wrong", "incorrect", "rejected", "draft", "maybe", "option", "step"], label)
}

/// Whether the prose says that items were left out, as `…and 40 more` and `only the first 10` do.
pub(super) fn admit_an_omission(before: &str, after: &str) -> bool {
    let is_remark = |sentence: &str| {
        is_omission(sentence.trim_start_matches(|first: char| first.is_whitespace() || "`,([/*#_".contains(first)))
    };
    let first_line = after.trim_start_matches(|first: char| first.is_whitespace() || first == '`').lines().next();
    first_line.is_some_and(is_remark)
        || sentences(after).any(|sentence| is_remark(sentence) || tells_of_more(sentence))
        || tells_of_more(introduction(before))
}

fn tells_of_more(sentence: &str) -> bool {
    let is_number = |word: &str| word.starts_with(|first: char| first.is_ascii_digit());
    let is_count = |word: &str| is_number(word) || is_in(QUANTITIES, word);
    let (mut names_a_rest, mut leaves_out, mut names_the_first, mut limits) = (false, false, false, false);
    let (mut counts_a_rest, is_about_a_list) = (false, has(&["list"], sentence));
    for (last, word) in pairs(sentence) {
        let is_rest = is_in(REMAINDERS, word);
        if is_in(&["brevity", "truncated", "abridged"], word)
            || matches!((last, word), ("so", "on" | "forth") | ("partial" | "Partial", "list") | ("goes", "on"))
            || (word == "incomplete" && is_about_a_list)
        {
            return true;
        }
        counts_a_rest |= is_rest && is_count(last);
        names_a_rest |= is_rest;
        leaves_out |= is_in(LEFT_OUT, word) || matches!((last, word), ("left", "out") | ("not", "shown" | "listed"));
        names_the_first |= last.eq_ignore_ascii_case("first") && (is_count(word) || word == "few");
        limits |= is_in(&["only", "showing"], word) || (last == "of" && is_number(word));
    }
    (counts_a_rest && !has(&["than"], sentence)) || (names_a_rest && leaves_out) || (names_the_first && limits)
}
