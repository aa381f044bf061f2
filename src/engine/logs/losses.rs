//! What ptxas calls a "potential performance loss", and prints as information.

use super::parse::message;
use crate::model::{Dropped, Feature};
use crate::source::{SourceFile, Span};
use crate::text::clipped;

pub const MARK: &str = "Potential Performance Loss: ";
const SERIALIZED: &str = "wgmma.mma_async instructions are serialized ";
const IGNORED: &str = "'setmaxnreg' ignored";
const MAX_CAUSE_CHARACTERS: usize = 200;

/// The feature, the function if it is named, and the cause.
fn loss(line: &str) -> Option<(Feature, Option<&str>, &str)> {
    let (_, text) = message(line)?.split_once(MARK)?;
    if let Some(cause) = text.strip_prefix(IGNORED) {
        return Some((Feature::Setmaxnreg, None, cause.trim_matches([';', ' ', '.'])));
    }
    let (cause, function) = text.strip_prefix(SERIALIZED)?.rsplit_once(" the function '")?;
    let cause = cause.trim_end_matches(" in").trim_end_matches(" for");
    Some((Feature::WgmmaPipeline, function.split('\'').next(), cause))
}

pub fn is_loss(line: &str) -> bool {
    loss(line).is_some()
}

pub fn losses(log: &SourceFile) -> Vec<Dropped> {
    let text = log.text();
    let dropped = |line: &str| {
        let (feature, function, cause) = loss(line)?;
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        Some(Dropped {
            feature,
            location: log.locate(Span::new(start, start + line.len())),
            function: function.map(Into::into),
            cause: Some(clipped(cause, MAX_CAUSE_CHARACTERS).into()),
        })
    };
    text.split(['\n', '\r']).filter_map(dropped).collect()
}
