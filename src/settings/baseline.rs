//! The file of findings that a project has accepted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::paths;
use crate::model::Severity;

/// The format's version. Keys may be added within a version, so unknown ones are passed over.
const VERSION: u64 = 1;

/// One finding, told by what survives an edit elsewhere: it has no line and no mangled name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub file: String,
    /// In a wheel, the member that holds the kernel, without versions in its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    pub rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub severity: Grade,
    /// The figure that must not grow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figure: Option<u64>,
    /// The line of source, which only tells apart findings that are otherwise alike.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The architectures that were named when it was found. A run without them does not judge it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// The same for `--exact`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
}

impl Entry {
    /// Makes it accept whatever `other` did.
    pub fn absorb(&mut self, other: &Self) {
        self.severity = self.severity.max(other.severity);
        self.figure = self.figure.max(other.figure);
        self.exact |= other.exact;
        self.targets.extend_from_slice(&other.targets);
        self.targets.sort();
        self.targets.dedup();
    }
}

/// A severity as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Note,
    Warning,
    Error,
}

impl From<Severity> for Grade {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Note => Self::Note,
            Severity::Warning => Self::Warning,
            Severity::Error => Self::Error,
        }
    }
}

impl From<Grade> for Severity {
    fn from(grade: Grade) -> Self {
        match grade {
            Grade::Note => Self::Note,
            Grade::Warning => Self::Warning,
            Grade::Error => Self::Error,
        }
    }
}

#[derive(Deserialize)]
struct Header {
    #[serde(rename = "ptxlint-baseline")]
    version: u64,
}

#[derive(Deserialize)]
struct Body {
    findings: Vec<Entry>,
}

/// Whether a file that starts so is a baseline, even one that a merge has damaged.
pub fn is_baseline(head: &str) -> bool {
    head.contains("\"ptxlint-baseline\"")
}

pub fn parse(text: &str) -> Result<Vec<Entry>, String> {
    if !is_baseline(text) {
        return Err("it is not a baseline; `--write-baseline` makes one".into());
    }
    let damaged = |error| format!("it is damaged ({error}); `--write-baseline` writes it anew");
    match serde_json::from_str::<Header>(text).map_err(damaged)?.version {
        VERSION => Ok(serde_json::from_str::<Body>(text).map_err(damaged)?.findings),
        other => Err(format!("it has version {other}, and this ptxlint reads version {VERSION}")),
    }
}

/// The entries of a baseline that is about to be written anew. Of one that a merge has damaged,
/// they are those of the lines that are whole.
pub fn salvage(text: &str) -> Result<Vec<Entry>, String> {
    if serde_json::from_str::<Header>(text).is_ok_and(|header| header.version != VERSION) {
        return parse(text);
    }
    let entry = |line: &str| serde_json::from_str(line.trim_end().trim_end_matches(',')).ok();
    Ok(parse(text).unwrap_or_else(|_| text.lines().filter_map(entry).collect()))
}

/// Sorted and with one finding on each line, so that a change reads well in a review.
pub fn write(out: &mut dyn std::io::Write, mut entries: Vec<Entry>) -> std::io::Result<()> {
    entries.sort();
    write!(out, "{{\n  \"ptxlint-baseline\": {VERSION},\n  \"findings\": [")?;
    for (index, entry) in entries.iter().enumerate() {
        write!(out, "{}\n    ", if index == 0 { "" } else { "," })?;
        serde_json::to_writer(&mut *out, entry)?;
    }
    writeln!(out, "\n  ]\n}}")
}

/// The absolute folders that stored paths are relative to: the baseline's own, the working folder,
/// then those of the inputs. The first that holds a file is used.
#[derive(Clone, Debug, Default)]
pub struct Anchors(pub Vec<PathBuf>);

impl Anchors {
    pub fn stored(&self, absolute: &Path) -> String {
        let inside = self.0.iter().find_map(|anchor| absolute.strip_prefix(anchor).ok());
        paths::portable(inside.unwrap_or(absolute))
    }
}

/// A baseline as read for one run.
#[derive(Clone, Debug)]
pub struct Anchored {
    /// Absolute.
    pub path: Arc<Path>,
    pub entries: Vec<Entry>,
    pub anchors: Anchors,
    /// Each file that the entries name.
    pub files: BTreeMap<String, StoredFile>,
    /// The run takes in all of the baseline's folder, or of the working folder.
    pub is_whole: bool,
    /// The run is to write it anew.
    pub is_rewritten: bool,
}

#[derive(Clone, Debug)]
pub struct StoredFile {
    /// Absolute.
    pub path: PathBuf,
    pub presence: Presence,
}

/// What has become of a file since the baseline was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The run takes it in, under this configuration.
    Input { config: Option<PathBuf> },
    /// It exists, and the run does not take it in.
    Present,
    /// Source that is gone from among the source that the run takes in.
    Deleted,
    /// Compiled code that the run would take in, if it were there.
    Missed,
    /// It does not exist, and the run does not look there.
    Gone,
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_VERSION: &str = r#"{
  "ptxlint-baseline": 1,
  "findings": [
    {"file":"a.cu","rule":"invalid-free","severity":"error","code":"cudaFree(p);"},
    {"file":"k.ptx","kernel":"k(float*)","rule":"local-array","subject":"t","severity":"warning","figure":96}
  ]
}
"#;

    #[test]
    fn the_first_version_is_read_and_written_back_sorted() {
        let mut entries = parse(FIRST_VERSION).unwrap();
        entries.reverse();
        let mut written = Vec::new();
        write(&mut written, entries).unwrap();
        assert_eq!(String::from_utf8(written).unwrap(), FIRST_VERSION);
    }

    #[test]
    fn a_cut_or_newer_file_is_refused() {
        for end in 0..FIRST_VERSION.len() - 1 {
            assert!(parse(&FIRST_VERSION[..end]).is_err());
        }
        assert!(parse(r#"{"ptxlint-baseline": 2}"#).unwrap_err().contains("version 2"));
    }
}
