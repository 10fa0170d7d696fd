//! Words that stand in for data: a type's name, a blank to fill in, or a remark that more was left out.

/// Unquoted, these words describe a value or its absence, so they are not read as strings.
#[rustfmt::skip]
const TYPE_NAMES: &[&str] = &[
    "string", "str", "text", "number", "integer", "int", "float", "double", "boolean", "bool", "array", "list",
    "object", "dict", "any", "undefined", "nil", "none", "todo",
];

/// What joins the names of types, as in `list of strings or null`.
#[rustfmt::skip]
const TYPE_FILLERS: &[&str] = &[
    "a", "an", "of", "or", "null", "optional", "required", "value", "strings", "numbers", "integers", "objects",
];

/// The first words of a blank to fill in, as in `your name here`.
const BLANK_OPENERS: &[&str] = &["your", "insert", "enter", "put", "name", "value", "text"];

/// Each says by itself that something was left out.
const OMISSIONS: &[&str] = &["omitted", "truncated", "elided", "snip", "snipped", "etc", "etcetera", "brevity"];

/// These signal an omission in a remark, but on their own they may be data.
#[rustfmt::skip]
const REMAINDERS: &[&str] = &[
    "more", "rest", "remaining", "remainder", "other", "others", "additional", "continued", "continues", "skipped",
];

#[rustfmt::skip]
const OMISSION_FILLERS: &[&str] = &[
    "and", "plus", "the", "of", "for", "are", "is", "were", "many", "several", "some", "a", "few", "all", "so", "on",
    "forth", "not", "shown", "here", "go", "goes", "follow", "as", "needed", "add", "list", "array", "data", "output",
    "items", "item", "entries", "elements", "rows", "records", "results", "values", "fields", "lines",
];

/// A text with more words is taken for an ordinary sentence, not a placeholder.
const MOST_WORDS: usize = 12;

fn is_in(vocabulary: &[&str], word: &str) -> bool {
    vocabulary.contains(&word)
}

fn words(text: &str) -> Vec<String> {
    let all = text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<_> = all.take(MOST_WORDS + 1).map(str::to_lowercase).collect();
    if words.len() > MOST_WORDS { Vec::new() } else { words }
}

/// Whether a comment says that data was left out, as `rest omitted` and `and 40 more` do.
pub(crate) fn is_omission(remark: &str) -> bool {
    remark.starts_with("...") || remark.starts_with('…') || tell_of_omission(&words(remark))
}

fn tell_of_omission(words: &[String]) -> bool {
    let is_count = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let is_sign = |word: &str| is_in(OMISSIONS, word) || is_in(REMAINDERS, word);
    let phrases = words.windows(2).filter(|pair| match (&*pair[0], &*pair[1]) {
        ("so", "on" | "forth") | ("not", "shown") | ("for", "brevity") => true,
        (first, "more" | "other" | "others") => is_count(first) || matches!(first, "and" | "add" | "many"),
        _ => false,
    });
    let signs = phrases.count() + words.iter().filter(|word| is_sign(word)).count();
    let unknown = words.iter().filter(|word| !is_sign(word) && !is_count(word) && !is_in(OMISSION_FILLERS, word));
    // `40 more cities` names what is missing, while `remaining balance` is about something else.
    signs > unknown.count()
}

/// Whether text without quotes stands in for a value. Among quoted items, a bare `more` does too.
pub(crate) fn is_placeholder(text: &str, among_quoted: bool) -> bool {
    let words = words(text);
    let words_are_apart = text.contains(' ');
    text.ends_with("..")
        || match &words[..] {
            [] => false,
            [word] => is_in(TYPE_NAMES, word) || is_in(OMISSIONS, word) || (among_quoted && is_in(REMAINDERS, word)),
            _ if !words_are_apart => false,
            [.., or, null] if or == "or" && null == "null" => true,
            [first, .., last] if last == "here" && is_in(BLANK_OPENERS, first) => true,
            [.., goes, last] if last == "here" && goes == "goes" => true,
            _ => {
                let names_a_type = words.iter().any(|word| is_in(TYPE_NAMES, word))
                    && words.iter().all(|word| is_in(TYPE_NAMES, word) || is_in(TYPE_FILLERS, word));
                names_a_type || tell_of_omission(&words)
            }
        }
}
