//! The HTTP headers that a program or `halo.toml` may set.

/// They frame the request, so a value of the user's would break it or send it elsewhere.
const RESERVED: [&str; 4] = ["connection", "content-length", "host", "transfer-encoding"];

/// The error does not quote a malformed name, which may be a whole `name: value` with a secret in it.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    if name.is_empty() || !name.bytes().all(is_token) {
        return Err("a header's name is made of letters, digits and `-`, with no space or colon".into());
    }
    match RESERVED.iter().find(|reserved| reserved.eq_ignore_ascii_case(name)) {
        Some(reserved) => Err(format!("Halo sets the header `{reserved}` itself")),
        None => Ok(()),
    }
}
