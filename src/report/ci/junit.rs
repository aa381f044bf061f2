//! `--format junit`: a suite for each file and a case for each finding.
//!
//! A case fails exactly when it makes the exit status other than 0.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use rustc_hash::FxHashMap;

use super::{checkout_path, story, unchecked_message};
use crate::engine::Outcome;
use crate::model::{Diagnostic, Gravity, Severity, Unchecked, name};
use crate::report::style::{printable, sentence};
use crate::report::{place, summary};

type Xml<'a> = Writer<&'a mut dyn Write>;

#[derive(Default)]
struct Case {
    name: String,
    /// What tells it from another case of the same name, such as a GPU.
    detail: String,
    /// `failure`, `error` or `skipped`; `None` if it passed.
    verdict: Option<&'static str>,
    message: String,
    text: String,
}

impl From<&Diagnostic> for Case {
    fn from(found: &Diagnostic) -> Self {
        let place = place::written(&found.location);
        let kernel = found.kernel.as_ref().map(|kernel| format!(" in {}", name::short(kernel)));
        let details = found.subject.as_deref().into_iter().chain(found.member());
        Self {
            detail: sentence(&details.collect::<Vec<_>>().join(", ")),
            name: sentence(&format!("{}{} at {place}", found.rule, kernel.unwrap_or_default())),
            verdict: (found.severity == Severity::Error).then_some("failure"),
            message: sentence(&found.message),
            text: format!("{place}: {}: {}", found.severity.name(), story(found)),
        }
    }
}

impl From<&Unchecked> for Case {
    fn from(entry: &Unchecked) -> Self {
        Self {
            name: format!("unchecked {}", summary::place(&entry.file, entry.image.as_deref())),
            verdict: Some(if entry.gravity == Gravity::Failed { "error" } else { "skipped" }),
            message: unchecked_message(entry),
            ..Self::default()
        }
    }
}

pub fn write(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let suites = suites(outcome);
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let totals = totals(suites.values().flatten());
    xml.create_element("testsuites")
        .with_attribute(("name", "ptxlint"))
        .with_attributes(totals[..3].iter().map(|(key, count)| (*key, count.as_str())))
        .write_inner_content(|xml| {
            suites.iter().try_for_each(|(file, cases)| write_suite(xml, file, cases))
        })?;
    writeln!(xml.into_inner())
}

fn suites(outcome: &Outcome) -> BTreeMap<&str, Vec<Case>> {
    let mut suites = BTreeMap::<&str, Vec<Case>>::new();
    for found in &outcome.diagnostics {
        suites.entry(&found.location.file).or_default().push(found.into());
    }
    for entry in &outcome.unchecked {
        suites.entry(&entry.file).or_default().push(entry.into());
    }
    suites.values_mut().for_each(|cases| make_names_unique(cases));
    let passed = || vec![Case { name: "no findings".into(), ..Case::default() }];
    for image in &outcome.images {
        suites.entry(&image.location.file).or_insert_with(passed);
    }
    // Some services take a report without cases for a broken one.
    if suites.is_empty() {
        suites.insert("ptxlint", passed());
    }
    suites
}

/// Services merge the cases of one name, or show only the last.
fn make_names_unique(cases: &mut [Case]) {
    let mut counts = FxHashMap::<String, usize>::default();
    cases.iter().for_each(|case| *counts.entry(case.name.clone()).or_default() += 1);
    let mut seen = FxHashMap::<String, usize>::default();
    for case in cases {
        if counts[&case.name] > 1 && !case.detail.is_empty() {
            case.name += &format!(" ({})", case.detail);
        }
        let count = seen.entry(case.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            case.name += &format!(" #{count}");
        }
    }
}

fn totals<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> [(&'static str, String); 4] {
    let count = |verdict| cases.clone().filter(|case| case.verdict == Some(verdict)).count();
    [
        ("tests", cases.clone().count()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
    ]
    .map(|(key, count)| (key, count.to_string()))
}

fn write_suite(xml: &mut Xml, file: &str, cases: &[Case]) -> io::Result<()> {
    let file = printable(&checkout_path(file)).into_owned();
    let totals = totals(cases.iter());
    xml.create_element("testsuite")
        .with_attribute(("name", file.as_str()))
        .with_attributes(totals.iter().map(|(key, count)| (*key, count.as_str())))
        .write_inner_content(|xml| {
            cases.iter().try_for_each(|case| write_case(xml, &file, case))
        })?;
    Ok(())
}

fn write_case(xml: &mut Xml, file: &str, case: &Case) -> io::Result<()> {
    let names = [("name", case.name.as_str()), ("classname", file)];
    let element = xml.create_element("testcase").with_attributes(names);
    if case.message.is_empty() {
        return element.write_empty().map(drop);
    }
    element.write_inner_content(|xml| {
        let child = match case.verdict {
            Some(verdict) => {
                xml.create_element(verdict).with_attribute(("message", case.message.as_str()))
            }
            None => xml.create_element("system-out"),
        };
        child.write_text_content(BytesText::new(&case.text)).map(drop)
    })?;
    Ok(())
}
