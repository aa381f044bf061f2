//! Holds a sample's results against its comments.
//!
//! | Comment | Means |
//! |---|---|
//! | `// ptxlint-test: FLAGS` | The flags to check it with |
//! | `// expect: SEVERITY RULE` | One such finding on this line, or on the file as a whole |
//! | `// expect-next: SEVERITY RULE` | The same for the next line |
//! | `// expect-in: FILE[:LINE] SEVERITY RULE` | The same for another file |
//! | `// expect-unchecked:` | One entry under "not checked" |
//!
//! A sample with a trace of its name beside it is replayed instead of checked.
//!
//! In a script, `#` may open them. Each `expect` may end with `"text"` that the message, help or reason must hold, and answers for
//! one result only. Any other error, warning or unchecked entry is a failure. Notes are free,
//! except for more of a rule whose notes the sample expects.

use std::cmp::Reverse;
use std::path::Path;

use serde_json::Value;

use super::{json, list};

struct Expectation<'a> {
    /// The line of the comment.
    line: usize,
    written: &'a str,
    phrase: &'a str,
    /// `None` for an unchecked entry.
    finding: Option<Finding<'a>>,
}

struct Finding<'a> {
    file: &'a str,
    line: Option<usize>,
    severity: &'a str,
    rule: &'a str,
}

/// Checks the sample, and returns the rules that it expects, or what went wrong.
pub fn check(path: &Path) -> Result<Vec<String>, String> {
    let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    let name = path.file_name().unwrap().to_str().unwrap();
    let flags = text.lines().find_map(|line| line.split_once("// ptxlint-test:"));
    let flags = shlex::split(flags.map_or("", |(_, flags)| flags)).unwrap();
    let mut args = vec!["check", name];
    args.extend(flags.iter().map(String::as_str));
    if !args.contains(&"--config") {
        args.push("--isolated");
    }
    let (folder, trace) = (path.parent().unwrap(), path.with_extension("jsonl"));
    let report = if trace.exists() { replayed(folder, &trace) } else { json(folder, &args) };
    compare(name, &text, &report)
        .map_err(|faults| format!("{}:\n  {}", path.display(), faults.join("\n  ")))
}

fn replayed(folder: &Path, trace: &Path) -> Value {
    let args = ["run", "--isolated", "--format", "json", "--replay", trace.to_str().unwrap()];
    serde_json::from_str(&super::run(folder, &args).stderr).unwrap()
}

/// Holds `report` against the comments in `text`, which is the file `name`.
pub fn compare(name: &str, text: &str, report: &Value) -> Result<Vec<String>, Vec<String>> {
    let mut expectations = expectations(name, text);
    // The more that one asks for, the sooner it chooses, so that a looser one cannot take its match.
    expectations.sort_by_key(|expectation| Reverse(expectation.phrase.len()));
    let mut findings: Vec<&Value> = list(report, "diagnostics").iter().collect();
    let mut unchecked: Vec<&Value> = list(report, "unchecked").iter().collect();
    let mut faults = Vec::new();
    for expectation in &expectations {
        let results = if expectation.finding.is_some() { &mut findings } else { &mut unchecked };
        match results.iter().position(|result| expectation.matches(result)) {
            Some(index) => drop(results.remove(index)),
            None => {
                faults.push(format!("line {}: missing{}", expectation.line, expectation.written))
            }
        }
    }
    let expected: Vec<&Finding> = expectations.iter().flat_map(|it| &it.finding).collect();
    for found in findings {
        let is_counted = |it: &&Finding| it.severity == "note" && found["rule"] == it.rule;
        if found["severity"] != "note" || expected.iter().any(is_counted) {
            let [file, line, severity, rule, message] =
                ["file", "line", "severity", "rule", "message"].map(|key| &found[key]);
            faults.push(format!("{file}, line {line}: unexpected {severity} {rule}: {message}"));
        }
    }
    for entry in unchecked {
        faults.push(format!("{}: unexpectedly not checked: {}", entry["file"], entry["reason"]));
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    Ok(expected.iter().map(|finding| finding.rule.to_owned()).collect())
}

fn expectations<'a>(name: &'a str, text: &'a str) -> Vec<Expectation<'a>> {
    let on_line = |(line, text): (usize, &'a str)| {
        let opener = if text.contains("# expect") { "# expect" } else { "// expect" };
        text.split(opener).skip(1).map(move |comment| Expectation::new(name, line, comment))
    };
    (1..).zip(text.lines()).flat_map(on_line).collect()
}

impl<'a> Expectation<'a> {
    /// `comment` is what follows `// expect`.
    fn new(name: &'a str, line: usize, comment: &'a str) -> Self {
        let malformed = || -> ! { panic!("{name}:{line}: `// expect{comment}` is malformed") };
        let Some((kind, written)) = comment.split_once(':') else { malformed() };
        let (words, phrase) = written.split_once('"').unwrap_or((written, ""));
        let words: Vec<&str> = words.split_whitespace().collect();
        let finding = match (kind, &words[..]) {
            ("", &[severity, rule]) => {
                Some(Finding { file: name, line: Some(line), severity, rule })
            }
            ("-next", &[severity, rule]) => {
                Some(Finding { file: name, line: Some(line + 1), severity, rule })
            }
            ("-in", &[place, severity, rule]) => {
                let (file, line) = place.split_once(':').unwrap_or((place, ""));
                Some(Finding { file, line: line.parse().ok(), severity, rule })
            }
            ("-unchecked", []) => None,
            _ => malformed(),
        };
        Self { line, written, phrase: phrase.trim_end().trim_end_matches('"'), finding }
    }

    fn matches(&self, result: &Value) -> bool {
        let says = |key: &str| result[key].as_str().is_some_and(|text| text.contains(self.phrase));
        let Some(Finding { file, line, severity, rule }) = self.finding else {
            return says("reason");
        };
        result["file"] == file
            && (result["line"].is_null() || line.is_some_and(|line| result["line"] == line))
            && result["severity"] == severity
            && result["rule"] == rule
            && (says("message") || says("help"))
    }
}
