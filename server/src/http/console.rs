//! The console's files, from `server/ui`. They are the same for everybody, so they need no
//! credentials; what the console shows, it asks the API for with its user's.

use axum::body::Body;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use insula_apis::ApiError;

use super::reply::respond;
use super::resources::method_not_allowed;
use crate::verbs::no_such_resource;

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../ui/", $name)))),*] };
}

const PAGE: &str = include_str!("../../ui/index.html");
const FILES: &[(&str, &str)] = embedded! {
    "api.js" "dom.js" "fold.js" "graph.js" "icon.svg" "layout.js" "live.js" "main.js" "notice.js"
    "picture.js" "quantity.js" "quota.js" "route.js" "search.js" "session.js" "slices.js" "style.css"
    "tree.js" "views.css" "workspace.js"
};

/// With Trusted Types and no policy, the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// `None` if the path is not the console's.
pub fn serve(method: &Method, path: &str) -> Option<Result<Response, ApiError>> {
    let rest = path.strip_prefix("/ui").filter(|it| it.is_empty() || it.starts_with('/'))?;
    Some(match *method {
        Method::GET | Method::HEAD => find(rest).map(protect).ok_or_else(no_such_resource),
        _ => Err(method_not_allowed("")),
    })
}

fn find(rest: &str) -> Option<Response> {
    const HTML: &str = "text/html; charset=utf-8";
    let (content_type, body): (_, Body) = match rest.strip_prefix('/') {
        // The page's links are relative, since an embedder's prefix is not known here.
        None => (HTML, PAGE.replace("\"./", "\"./ui/").into()),
        Some("") => (HTML, PAGE.into()),
        Some(wanted) => {
            let (_, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
            let content_type = match wanted.rsplit('.').next() {
                Some("css") => "text/css; charset=utf-8",
                Some("svg") => "image/svg+xml",
                _ => "text/javascript; charset=utf-8",
            };
            (content_type, (*text).into())
        }
    };
    Some(respond(StatusCode::OK, content_type, body))
}

fn protect(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
