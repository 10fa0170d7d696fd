//! "Did you mean": the known name that a misspelt one is closest to.

/// Longer names are prose or data, and comparing them costs the product of their lengths.
const MAX_LENGTH: usize = 64;

/// The candidate that `name` is most likely a misspelling of, if any is close enough.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    if name.len() > MAX_LENGTH {
        return None;
    }
    let lowercase = name.to_lowercase();
    let length = name.chars().count();
    let allowed = if length < 2 { 0 } else { (length / 3).max(1) };
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let text = candidate.as_ref();
            if text == name || text.len().abs_diff(name.len()) > allowed * 2 {
                return None;
            }
            let distance = strsim::osa_distance(&lowercase, &text.to_lowercase());
            (distance <= allowed).then_some((distance, candidate))
        })
        .min_by(|(a, a_name), (b, b_name)| (a, a_name.as_ref()).cmp(&(b, b_name.as_ref())))
        .map(|(_, candidate)| candidate)
}
