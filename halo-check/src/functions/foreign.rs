//! What other languages call the functions.

/// Names in lower case and without underscores, and the function that Halo has for them.
const SPELLINGS: &[(&str, &str)] = &[
    ("len length count", "size"),
    ("where select", "filter"),
    ("flat", "flatten"),
    ("sorted sortby orderby", "sort"),
    ("distinct uniq dedup uniqueby", "unique"),
    ("groupby", "group"),
    ("head", "first"),
    ("substring substr", "slice"),
    ("reversed", "reverse"),
    ("some", "any"),
    ("every", "all"),
    ("avg average", "mean"),
    ("strip", "trim"),
    ("splitlines", "lines"),
    ("tolowercase lowercase tolower downcase", "lower"),
    ("touppercase uppercase toupper upcase", "upper"),
    ("replaceall", "replace"),
    ("match test", "matches"),
    ("loads fromjson", "parse_json"),
    ("dumps stringify", "to_json"),
    ("ceiling", "ceil"),
    ("items", "entries"),
    ("iif ifelse", "if"),
];

/// Those that are no function in Halo, and what to write.
const ADVICE: &[(&str, &str)] = &[
    ("contains includes has", "write `part in whole`"),
    ("str string tostring format", "put the value in a string, as in `\"{{value}}\"`"),
    ("int float number parseint parsefloat tonumber", "`parse_json(text)` reads a number, and `floor` makes one whole"),
    ("now today", "the clock is read in a stage: write `|> System.Now() as now`"),
    ("concat append", "`+` joins two lists or two strings"),
    ("coalesce default", "write `value ?? default`"),
    ("find", "write `first(filter(list, item => …))`"),
    ("flatmap", "write `flatten(map(list, item => …))`"),
    ("examples history", "it is an argument of an agent call, as in `Support.answer(history(turns))`"),
];

/// The function that is meant by a name from elsewhere, or else advice, if the name is a known one.
pub(crate) fn foreign_function(name: &str) -> (Option<&'static str>, Option<&'static str>) {
    let word = name.to_lowercase().replace('_', "");
    let among = |table: &[(&str, &'static str)]| {
        table.iter().find(|(words, _)| words.split(' ').any(|known| known == word)).map(|(_, meant)| *meant)
    };
    let respelled = super::FUNCTIONS.iter().map(|known| known.name).find(|known| known.replace('_', "") == word);
    (respelled.or(among(SPELLINGS)), among(ADVICE))
}
