//! Lays out a list of texts so that a model reads them as they are, and not as escaped JSON.

use crate::value::Value;

/// Each text of the list, with what goes before it. `None` for any other value, and for an empty list.
pub(crate) fn listed(value: &Value) -> Option<Vec<(String, &str)>> {
    let texts: Vec<_> =
        value.as_array().filter(|items| !items.is_empty())?.iter().map(Value::as_str).collect::<Option<_>>()?;
    let has_lines = texts.iter().any(|text| text.contains('\n'));
    let lead = |number: usize| match (has_lines, number) {
        (true, 1) => "[1]\n".into(),
        (true, _) => format!("\n\n[{number}]\n"),
        (false, 1) => "- ".into(),
        (false, _) => "\n- ".into(),
    };
    Some((1..).map(lead).zip(texts).collect())
}

/// A value as an input of a prompt.
pub(crate) fn readable(value: &Value) -> String {
    let Some(texts) = listed(value) else { return value.to_text() };
    texts.iter().flat_map(|(lead, text)| [lead.as_str(), text]).collect()
}

/// Whether JSON would show one of a list's texts with escapes. If not, JSON reads well in the middle of a sentence.
pub(crate) fn needs_escapes(value: &Value) -> bool {
    let texts = value.as_array().unwrap_or_default().iter().filter_map(Value::as_str);
    texts.flat_map(str::bytes).any(|byte| byte < b' ' || byte == b'"' || byte == b'\\')
}
