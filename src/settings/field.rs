//! Typed access to TOML values, with errors that point at the value.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::invalid::unknown;
use super::{Invalid, values};
use crate::source::{Location, SourceFile, Span};
use crate::text::listed;

/// A value with its key. An item of a list has the list's key.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    file: &'a SourceFile<'a>,
    pub key: &'a str,
    key_span: Span,
    pub value: &'a DeValue<'a>,
    span: Span,
}

fn span_of<T>(spanned: &Spanned<T>) -> Span {
    Span::new(spanned.span().start, spanned.span().end)
}

/// Parses `file` and hands its top level to `read`.
pub fn with_document<T>(
    file: &SourceFile,
    read: impl FnOnce(Field) -> Result<T, Invalid>,
) -> Result<T, Invalid> {
    let table = DeTable::parse(file.text()).map_err(|error| {
        let span = error.span().unwrap_or_default();
        Invalid::at(file, Span::new(span.start, span.end), error.message())
    })?;
    let (value, span) = (&DeValue::Table(table.into_inner()), Span::default());
    read(Field { file, key: "", key_span: span, value, span })
}

impl<'a> Field<'a> {
    pub fn location(self) -> Location {
        self.file.locate(self.span)
    }

    pub fn fault(self, message: impl Into<String>) -> Invalid {
        Invalid::at(self.file, self.span, message)
    }

    pub fn key_fault(self, message: impl Into<String>) -> Invalid {
        Invalid::at(self.file, self.key_span, message)
    }

    pub fn expected(self, kind: &str) -> Invalid {
        let found = self.value.type_str();
        self.fault(format!("`{}` takes {kind}, but this is of type {found}", self.key))
    }

    pub fn unknown_key(self, known: &[&str]) -> Invalid {
        let all = listed(known.iter().map(|key| format!("`{key}`")));
        let otherwise = format!("the keys here are {all}");
        self.key_fault(unknown("key", self.key, known.iter().copied(), &otherwise))
    }

    /// A table's entries, in the file's order.
    pub fn entries(self) -> Result<Vec<Self>, Invalid> {
        let table = self.value.as_table().ok_or_else(|| self.expected("a table"))?;
        let mut entries: Vec<Self> = (table.iter())
            .map(|(key, value)| Self {
                key: key.get_ref(),
                key_span: span_of(key),
                ..self.at(value)
            })
            .collect();
        entries.sort_by_key(|entry| entry.key_span);
        Ok(entries)
    }

    /// The values of a table that may have only these keys.
    pub fn keys<const N: usize>(self, known: [&str; N]) -> Result<[Option<Self>; N], Invalid> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| !known.contains(&entry.key)) {
            Some(stray) => Err(stray.unknown_key(&known)),
            None => Ok(known.map(|key| entries.iter().copied().find(|entry| entry.key == key))),
        }
    }

    /// A list's items; a single value stands for a list of one.
    pub fn items(self) -> Vec<Self> {
        match self.value {
            DeValue::Array(items) => items.iter().map(|item| self.at(item)).collect(),
            _ => vec![self],
        }
    }

    pub fn each<T>(self, read: impl Fn(Self) -> Result<T, Invalid>) -> Result<Vec<T>, Invalid> {
        self.items().into_iter().map(read).collect()
    }

    fn at(self, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { value: value.get_ref(), span: span_of(value), ..self }
    }

    pub fn string(self) -> Result<&'a str, Invalid> {
        self.value.as_str().ok_or_else(|| self.expected("a string"))
    }

    /// A string, or a number as it is written, through `parse`.
    pub fn parsed<T>(self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Invalid> {
        let text = match self.value {
            DeValue::Integer(_) | DeValue::Float(_) => &self.file.text()[self.span.range()],
            _ => self.string()?,
        };
        parse(text).map_err(|message| self.fault(message))
    }

    pub fn boolean(self) -> Result<bool, Invalid> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub fn number(self) -> Result<u64, Invalid> {
        let integer = self.value.as_integer().ok_or_else(|| self.expected("a whole number"))?;
        u64::from_str_radix(integer.as_str(), integer.radix())
            .or_else(|_| self.parsed(values::number))
    }

    pub fn percent(self) -> Result<u64, Invalid> {
        let percent = Some(self.number()?).filter(|&percent| percent <= 100);
        percent.ok_or_else(|| self.fault(format!("`{}` is a percentage, from 0 to 100", self.key)))
    }

    /// A number, or a string with a unit.
    pub fn bytes(self) -> Result<u64, Invalid> {
        if self.value.is_str() { self.parsed(values::bytes) } else { self.number() }
    }

    pub fn extents(self) -> Result<[u64; 3], Invalid> {
        values::padded(&self.each(Self::number)?).map_err(|message| self.fault(message))
    }
}
