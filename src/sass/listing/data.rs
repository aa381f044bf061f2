//! Reassembles the data sections that nvdisasm prints as directives.

use std::sync::Arc;

use rustc_hash::FxHashMap;

/// Numbers the names that `index@(name)` mentions, in place of a symbol table.
#[derive(Default)]
pub struct Symbols<'a> {
    names: Vec<&'a str>,
    numbers: FxHashMap<&'a str, u32>,
}

impl<'a> Symbols<'a> {
    fn number(&mut self, name: &'a str) -> u32 {
        *self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() as u32 - 1
        })
    }

    pub fn name(&self, number: u32) -> Option<Arc<str>> {
        self.names.get(number as usize).map(|&name| name.into())
    }
}

/// A run of zeros in an attribute record is padding.
const MAX_PADDING: u64 = 64;

#[derive(Default)]
pub struct Data {
    pub size: u64,
    /// The attribute records so far, kept only for `.nv.info` sections.
    pub bytes: Vec<u8>,
    record: Option<usize>,
}

impl Data {
    /// At the comment that nvdisasm prints before each attribute record.
    pub fn start_record(&mut self) {
        self.end_record();
        self.record = Some(self.bytes.len());
    }

    /// The length of a record is printed as a difference of labels.
    pub fn end_record(&mut self) {
        if let Some([4, _, low, high, data @ ..]) =
            self.record.take().map(|start| &mut self.bytes[start..])
        {
            [*low, *high] = (data.len() as u16).to_le_bytes();
        }
    }

    pub fn push<'a>(&mut self, directive: &str, values: &'a str, symbols: &mut Symbols<'a>) {
        let width = match directive {
            ".byte" => 1,
            ".short" => 2,
            ".word" => 4,
            ".dword" => 8,
            ".zero" => {
                let count = values.parse().unwrap_or(0);
                let kept = if self.record.is_some() { MAX_PADDING.min(count) } else { 0 };
                self.bytes.resize(self.bytes.len() + kept as usize, 0);
                self.size = self.size.saturating_add(count);
                return;
            }
            _ => return,
        };
        for value in values.split(',').map(str::trim) {
            self.size = self.size.saturating_add(width as u64);
            if self.record.is_some() {
                let number = match value.strip_prefix("index@(").and_then(|v| v.strip_suffix(')')) {
                    Some(name) => symbols.number(name).into(),
                    // A code label is left out here and read from its instruction's annotation.
                    None => {
                        u64::from_str_radix(value.trim_start_matches("0x"), 16).unwrap_or(u64::MAX)
                    }
                };
                self.bytes.extend(&number.to_le_bytes()[..width]);
            }
        }
    }
}
