//! The page's own files, from the binary.

use std::collections::HashMap;

use axum::Router;
use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use crate::serve::guard::is_same_secret;

/// No inline script, nothing foreign, no framing, and no way to turn a string into markup. The editor writes a style
/// sheet of its own, for which the page has a nonce, and a browser sets `style` on text that is typed into it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-NONCE'; \
    style-src-attr 'unsafe-inline'; img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($kind:literal in $folder:literal at $url:literal: $($name:literal)*;)*) => {
        &[$($((concat!($url, $name), concat!($kind, "; charset=utf-8"), include_str!(concat!($folder, $name))),)*)*]
    };
}

/// Each one's path, content type and text.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml" in "page/" at "/page/": "icon.svg";
    "text/css" in "page/" at "/page/": "base.css" "editor.css" "fields.css" "panels.css" "review.css";
    "text/javascript" in "page/" at "/page/": "api.js" "chart.js" "compare.js" "dom.js" "editor.js" "evaluate.js"
        "fields.js" "form.js" "health.js" "history.js" "main.js" "memory.js" "program.js" "question.js" "repair.js"
        "review.js" "row.js" "run.js" "scores.js" "sources.js" "streams.js" "tabs.js" "timeline.js";
    "text/javascript" in "../../codemirror/" at "/codemirror/": "bundle.js";
    "text/plain" in "../../codemirror/" at "/codemirror/": "LICENSES.txt";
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
        let nonce = uuid::Uuid::new_v4().simple().to_string();
        let [policy, html] = [POLICY, include_str!("page/index.html")].map(|text| text.replace("NONCE", &nonce));
        let headers = [
            (header::CONTENT_TYPE, "text/html; charset=utf-8"),
            (header::CONTENT_SECURITY_POLICY, &policy),
            (header::REFERRER_POLICY, "same-origin"),
        ];
        (headers, html).into_response()
    };
    FILES.iter().fold(Router::new().route("/", get(page)), |routes, &(path, kind, text)| {
        routes.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    })
}
