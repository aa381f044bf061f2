//! Python's ways to fill in a string. Each part keeps its place, so that CUDA C++ which is put
//! together from them is reported at the script's own lines.

use super::Evaluator;
use crate::script::value::{Arguments, Dtype, Type, Value};
use crate::source::Assembly;

/// A field of a template.
struct Field<'t> {
    /// With its delimiters.
    length: usize,
    /// `None` for an escaped delimiter.
    key: Option<&'t str>,
    format: &'t str,
}

impl Evaluator<'_> {
    /// As `format(value, format)` gives it, but for padding, which code does not mind.
    pub fn formatted(&self, value: &Value, format: &str) -> Option<String> {
        let (flags, style) =
            format.split_at(format.trim_end_matches(|it: char| it.is_ascii_alphabetic()).len());
        let precision = flags
            .split_once('.')
            .and_then(|(_, digits)| digits.parse::<u8>().ok())
            .map(usize::from);
        Some(match (value, style) {
            (Value::Text(text), "" | "s") => text.text().to_owned(),
            (Value::Int(int), _) if int.ty == Type::Of(Dtype::BOOL) && style != "d" => return None,
            (Value::Int(_), "" | "s" | "r" | "d" | "i" | "u") => self.exact(value)?.to_string(),
            (Value::Int(_), "x") => format!("{:x}", self.exact(value)?),
            (_, "d" | "i") => (self.float(value)? as i64).to_string(),
            (_, "f") => format!("{:.*}", precision.unwrap_or(6), self.float(value)?),
            (_, "e") => format!("{:.*e}", precision.unwrap_or(6), self.float(value)?),
            (_, "g") => self.float(value)?.to_string(),
            (_, "" | "s" | "r") => format!("{:?}", self.float(value)?),
            _ => return None,
        })
    }

    /// `template % values`.
    pub(super) fn interpolated(&mut self, template: &Assembly, values: &Value) -> Option<Value> {
        let mut arguments = Arguments::default();
        match values {
            Value::Record(_) => self.spread_keywords(values, &mut arguments),
            Value::Tuple(items) => arguments.positional = items.to_vec(),
            _ => arguments.positional.push(values.clone()),
        }
        self.filled(template, &['%'], &arguments, |text| {
            if text.starts_with("%%") {
                return Some(Field { length: 2, key: None, format: "" });
            }
            let (key, rest) = match text.strip_prefix("%(") {
                Some(rest) => rest.split_once(')')?,
                None => ("", &text[1..]),
            };
            let format = rest.get(..=rest.find(|it: char| !"0123456789.+- #".contains(it))?)?;
            Some(Field { length: text.len() - rest.len() + format.len(), key: Some(key), format })
        })
    }

    /// `template.format(…)`.
    pub fn with_fields(&mut self, template: &Assembly, arguments: &Arguments) -> Option<Value> {
        self.filled(template, &['{', '}'], arguments, |text| {
            if text.starts_with("{{") || text.starts_with("}}") {
                return Some(Field { length: 2, key: None, format: "" });
            }
            let (inside, _) = text.strip_prefix('{')?.split_once('}')?;
            let (key, format) = inside.split_once(':').unwrap_or((inside, ""));
            Some(Field { length: inside.len() + 2, key: Some(key), format })
        })
    }

    /// `string.Template(template).substitute(…)`.
    pub fn substituted(&mut self, template: &Assembly, arguments: &Arguments) -> Option<Value> {
        self.filled(template, &['$'], arguments, |text| {
            if text.starts_with("$$") {
                return Some(Field { length: 2, key: None, format: "" });
            }
            let (key, marks) = match text.strip_prefix("${") {
                Some(rest) => (rest.split_once('}')?.0, 3),
                None => (text[1..].split(|it: char| !it.is_alphanumeric() && it != '_').next()?, 1),
            };
            Some(Field { length: key.len() + marks, key: Some(key), format: "" })
        })
    }

    fn filled(
        &mut self,
        template: &Assembly,
        marks: &[char],
        arguments: &Arguments,
        field: impl for<'t> Fn(&'t str) -> Option<Field<'t>>,
    ) -> Option<Value> {
        let (text, mut filled) = (template.text(), Assembly::default());
        let (mut done, mut unnamed) = (0, arguments.positional.iter());
        while let Some(start) = text[done..].find(marks).map(|offset| done + offset) {
            filled.append_part(template, done..start);
            let Field { length, key, format } = field(&text[start..])?;
            let value = match key {
                None => None,
                Some("") => Some(unnamed.next()?.clone()),
                Some(key) => Some(arguments.get(key.parse().unwrap_or(usize::MAX), key)?),
            };
            match value {
                None => filled.append_part(template, start..start + 1),
                Some(Value::Text(inner)) => filled.append(&inner),
                Some(value) => filled.push_like(
                    &self.formatted(&value, format)?,
                    template,
                    start..start + length,
                ),
            }
            if filled.text().len() > super::MAX_TEXT_BYTES {
                return None;
            }
            done = start + length;
        }
        filled.append_part(template, done..text.len());
        self.text(filled)
    }

    /// `text.replace(old, new)`.
    pub fn replaced(&mut self, text: &Assembly, old: &str, new: &str) -> Option<Value> {
        let (mut changed, mut done) = (Assembly::default(), 0);
        for (start, _) in text.text().match_indices(old) {
            changed.append_part(text, done..start);
            done = start + old.len();
            changed.push_like(new, text, start..done);
            if changed.text().len() > super::MAX_TEXT_BYTES {
                return None;
            }
        }
        changed.append_part(text, done..text.text().len());
        self.text(changed)
    }
}
