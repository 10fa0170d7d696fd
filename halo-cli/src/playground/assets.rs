//! The page's own files, from the binary.

use std::collections::HashMap;

use axum::Router;
use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use crate::serve::guard::is_same_secret;

/// Nothing inline, nothing foreign, no framing, and no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($kind:literal: $($name:literal)*;)*) => {
        &[$($((concat!("/page/", $name), concat!($kind, "; charset=utf-8"), include_str!(concat!("page/", $name))),)*)*]
    };
}

/// Each one's path, content type and text.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css": "base.css" "editor.css" "panels.css";
    "text/javascript": "api.js" "chart.js" "compare.js" "dom.js" "editor.js" "form.js" "health.js" "history.js"
        "locate.js" "main.js" "repair.js" "run.js" "tabs.js" "timeline.js";
};

/// A browser fetches these with no `Authorization`. The page itself has the token in its link.
pub fn has(path: &str) -> bool {
    path == "/" || FILES.iter().any(|(own, ..)| *own == path)
}

pub fn routes(token: String) -> Router {
    let page = async move |Query(query): Query<HashMap<String, String>>| {
        if !query.get("token").is_some_and(|given| is_same_secret(given, &token)) {
            let advice = "Open the whole link that `halo playground` printed. Its token changes at each launch.";
            return (StatusCode::UNAUTHORIZED, advice).into_response();
        }
        let headers = [
            (header::CONTENT_TYPE, "text/html; charset=utf-8"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "same-origin"),
        ];
        (headers, include_str!("page/index.html")).into_response()
    };
    FILES.iter().fold(Router::new().route("/", get(page)), |routes, &(path, kind, text)| {
        routes.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    })
}
