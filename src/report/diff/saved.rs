//! Reads a saved `ptxlint report --format json`.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Build;
use crate::report::wire;

#[derive(Deserialize)]
struct Header {
    schema: Option<u32>,
    kernels: Option<IgnoredAny>,
}

/// No other input is a JSON object.
pub fn is_saved_report(head: &str) -> bool {
    head.trim_start()
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
}

pub fn read_saved(text: &str) -> Result<Build, String> {
    let damaged = |error| format!("it is a damaged report: {error}");
    match serde_json::from_str(text).map_err(damaged)? {
        Header { schema: Some(wire::SCHEMA), kernels: Some(_) } => {
            let wire::Report { kernels, libraries, unchecked } =
                serde_json::from_str(text).map_err(damaged)?;
            Ok(Build { kernels, libraries, unchecked })
        }
        Header { schema: Some(other), .. } if other != wire::SCHEMA => {
            Err(format!("it has schema {other}, and this ptxlint reads schema {}", wire::SCHEMA))
        }
        _ => Err("it lists no kernels; save it with `ptxlint report --format json`".into()),
    }
}
