//! `ptxlint explain`: the list of rules, a rule's page, or the likely causes of a CUDA error.

mod errors;
mod page;

use std::io::{self, Write};

use super::View;
use super::style::{Tone, printable, wrapped};
use crate::model::CudaError;
use crate::rules::Rule;
use crate::text::{clipped, closest};

/// A shorter phrase would be found in pages that have nothing to do with it.
const MIN_PHRASE_BYTES: usize = 6;

pub enum Topic {
    Rules,
    Rule(&'static Rule),
    Error(&'static CudaError),
    /// Some other message, with the rules whose pages quote it.
    Symptom(Vec<&'static Rule>),
}

impl Topic {
    /// Takes a rule's name, or an error as CUDA or a framework prints it.
    pub fn find(query: &str) -> Result<Self, String> {
        let query = query.trim();
        if query.is_empty() {
            return Ok(Self::Rules);
        }
        let as_rule = query.to_lowercase().replace(['_', ' '], "-");
        if let Some(rule) = Rule::named(&as_rule) {
            return Ok(Self::Rule(rule));
        }
        if let Some(error) = errors::find(query) {
            return Ok(Self::Error(error));
        }
        let quoting = rules_quoting(query);
        if !quoting.is_empty() {
            return Ok(Self::Symptom(quoting));
        }
        let names = Rule::all()
            .map(|rule| rule.name)
            .chain(CudaError::all().iter().flat_map(CudaError::names));
        let hint = closest(query, names).map(|name| format!(" did you mean `{name}`?"));
        Err(format!(
            "`{}` is no rule or known CUDA error;{} `ptxlint explain` lists the rules",
            printable(&clipped(query, 80)),
            hint.unwrap_or_default(),
        ))
    }

    pub fn write(&self, out: &mut dyn Write, view: View) -> io::Result<()> {
        match self {
            Self::Rules => {
                let mut rules: Vec<&Rule> = Rule::all().collect();
                rules.sort_by_key(|rule| rule.name);
                write_rules(out, &rules, view)?;
                let advice = "`ptxlint explain RULE` shows a rule's page, and `ptxlint explain \
                    \"invalid argument\"` the likely causes of a CUDA error.";
                write_advice(out, advice, view)
            }
            Self::Rule(rule) => out.write_all(page::rendered(rule.page, view).as_bytes()),
            Self::Error(error) => write_error(out, error, view),
            Self::Symptom(rules) => write_causes(out, rules, view),
        }
    }
}

/// The `Symptom` section of a rule's page, in lower case and on one line.
fn symptom(rule: &Rule) -> String {
    let section = rule.page.split("\n## ").find(|section| section.starts_with("Symptom"));
    section.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// The rules whose symptom holds `query`, or quotes a message that `query` holds.
fn rules_quoting(query: &str) -> Vec<&'static Rule> {
    let query = query.to_lowercase();
    let is_quoting = |rule: &&Rule| {
        let symptom = symptom(rule);
        let mut quoted = ['`', '"'].into_iter().flat_map(|q| symptom.split(q).skip(1).step_by(2));
        (query.len() >= MIN_PHRASE_BYTES && symptom.contains(&query))
            || quoted.any(|phrase| phrase.split(' ').count() > 2 && query.contains(phrase))
    };
    Rule::all().filter(is_quoting).collect()
}

fn write_error(out: &mut dyn Write, error: &CudaError, view: View) -> io::Result<()> {
    let title = format!("CUDA error {}: {}", error.status.0, error.message);
    let names: Vec<&str> = error.names().collect();
    writeln!(out, "{}\n{}\n", view.paint(Tone::Strong, &title), names.join(", "))?;
    let causes: Vec<&Rule> =
        Rule::all().filter(|rule| errors::is_in(error, &symptom(rule))).collect();
    if causes.is_empty() {
        writeln!(out, "No rule predicts this error.")?;
    } else {
        write_causes(out, &causes, view)?;
    }
    errors::advice(error).map_or(Ok(()), |advice| write_advice(out, advice, view))
}

fn write_causes(out: &mut dyn Write, rules: &[&Rule], view: View) -> io::Result<()> {
    writeln!(out, "Likely causes:\n")?;
    write_rules(out, rules, view)?;
    let advice = "`ptxlint PATH` looks for these in source, PTX and binaries, and `ptxlint run -- \
        COMMAND` in a running program. `ptxlint explain RULE` gives the fix.";
    write_advice(out, advice, view)
}

fn write_rules(out: &mut dyn Write, rules: &[&Rule], view: View) -> io::Result<()> {
    let indent = rules.iter().map(|rule| rule.name.len()).max().unwrap_or(0) + 2;
    let room = view.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(20));
    for rule in rules {
        let state = if rule.opt_in { " (off by default)" } else { "" };
        let mut name = view.paint(Tone::Accent, &format!("{:indent$}", rule.name));
        for line in wrapped(&format!("{}{state}", rule.summary()), room) {
            writeln!(out, "{}{line}", std::mem::replace(&mut name, " ".repeat(indent)))?;
        }
    }
    Ok(())
}

fn write_advice(out: &mut dyn Write, advice: &str, view: View) -> io::Result<()> {
    writeln!(out, "\n{}", wrapped(advice, view.prose_width()).join("\n"))
}
