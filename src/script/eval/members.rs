//! Members and items.

use std::rc::Rc;

use super::Evaluator;
use crate::script::syntax::ast::Name;
use crate::script::value::{Arguments, IS_OPEN, ITEMS, Input, Value};
use crate::script::{Language, library};
use crate::text::clipped;

/// A longer sequence is not listed.
pub const MAX_ITEMS: usize = 256;
const MAX_NAME_CHARACTERS: usize = 80;

impl Evaluator<'_> {
    pub fn member(&mut self, holder: &Value, name: &Name) -> Value {
        let method = || Value::Method(Rc::new((holder.clone(), name.clone())));
        match holder {
            Value::Unknown => Value::Unknown,
            Value::Input(_) => self.part_of(holder, name, |input| format!("{input}.{name}")),
            Value::Library(path) => library::member(self, path, name),
            Value::Object(scope) | Value::Class(scope) => {
                match self.state.find(*scope, name).cloned() {
                    Some(function @ Value::Function(_))
                        if matches!(holder, Value::Object(_))
                            && self.state.get(*scope, name).is_none() =>
                    {
                        Value::Partial(Rc::new((function, Arguments::of(vec![holder.clone()]))))
                    }
                    found => found.unwrap_or_default(),
                }
            }
            Value::Record(scope) if self.language == Language::Julia => {
                self.state.get(*scope, name).cloned().unwrap_or_default()
            }
            _ => library::property(self, holder, name).unwrap_or_else(method),
        }
    }

    /// A part of an input, which is the same each time that it is asked for.
    pub fn part_of(
        &mut self,
        input: &Value,
        key: &str,
        spell: impl FnOnce(&str) -> String,
    ) -> Value {
        let Value::Input(input) = input else { return Value::Unknown };
        let key = (input.id, Name::from(key));
        if let Some(known) = self.input_members.get(&key) {
            return known.clone();
        }
        let is_size = ["shape", "size", "len", "length", "numel"].contains(&&*key.1)
            || key.1.starts_with("stride(");
        let (id, name) =
            (self.fresh_id(), clipped(&spell(&input.name), MAX_NAME_CHARACTERS).into_owned());
        let part =
            Value::Input(Rc::new(Input { id, name, is_unseen: input.is_unseen && !is_size }));
        self.input_members.insert(key, part.clone());
        part
    }

    pub(super) fn set_member(&mut self, holder: &Value, name: &Name, value: Value) {
        match holder {
            Value::Object(scope) | Value::Class(scope) => {
                self.state.set(*scope, name.clone(), value)
            }
            Value::Kernel(kernel) if &**name == "max_dynamic_shared_size_bytes" => {
                self.opt_in(Some(kernel), &value)
            }
            Value::Unknown | Value::Input(_) if &**name == "max_dynamic_shared_size_bytes" => {
                self.opt_in(None, &value)
            }
            Value::Input(input) => {
                _ = self.input_members.insert((input.id, name.clone()), Value::Unknown)
            }
            _ => {}
        }
    }

    pub fn items(&mut self, value: &Value) -> Option<Vec<Value>> {
        let items: Vec<Value> = match value {
            Value::Tuple(items) => items.to_vec(),
            Value::List(scope) => {
                let items = self.state.get(*scope, ITEMS)?.clone();
                return self.items(&items);
            }
            Value::Range(start, end, step) => {
                let [start, end, step] = [start, end, step].map(|term| self.range(*term).exact());
                let (start, end, step) = (start?, end?, step.filter(|step| *step != 0)?);
                let count =
                    usize::try_from(((end - start + step - step.signum()) / step).max(0)).ok()?;
                if count > MAX_ITEMS {
                    return None;
                }
                (0..count).map(|index| self.constant(start + index as i128 * step)).collect()
            }
            _ => return None,
        };
        (self.spend(items.len() as u64 / 8) && items.len() <= 16 * MAX_ITEMS).then_some(items)
    }

    /// The item at a position from 0, in either language.
    pub fn nth(&mut self, value: &Value, position: usize) -> Value {
        if let Some(items) = self.items(value) {
            return items.get(position).cloned().unwrap_or_default();
        }
        let written = position + usize::from(self.language == Language::Julia);
        self.part_of(value, &position.to_string(), |name| format!("{name}[{written}]"))
    }

    pub fn index(&mut self, holder: &Value, indices: &[Value]) -> Value {
        match (holder, indices) {
            (Value::Kernel(kernel), _) => library::configure(kernel, indices),
            (Value::Array(array), _) => library::arrays::indexed(self, array, indices),
            (Value::Record(scope), [key]) => {
                key.text().and_then(|key| self.state.get(*scope, key)).cloned().unwrap_or_default()
            }
            (_, [Value::Partial(slice)]) if slice.0.path() == Some("slice") => {
                self.slice(holder, &slice.1.at(0), &slice.1.at(1)).unwrap_or_default()
            }
            (Value::Input(_), [Value::Text(key)]) => {
                self.part_of(holder, &format!("[{}", key.text()), |name| {
                    format!("{name}[\"{}\"]", key.text())
                })
            }
            (_, [index]) => match (self.position(holder, index), self.exact(index)) {
                (Some(position), _) => self.nth(holder, position),
                (None, Some(back)) => {
                    self.part_of(holder, &back.to_string(), |name| format!("{name}[{back}]"))
                }
                _ => Value::Unknown,
            },
            _ => Value::Unknown,
        }
    }

    /// From 0.
    fn position(&mut self, holder: &Value, index: &Value) -> Option<usize> {
        let position = match self.language {
            Language::Julia if index.path() == Some("end") => -1,
            Language::Julia => self.exact(index).filter(|index| *index > 0)? - 1,
            Language::Python => self.exact(index)?,
        };
        let length = if position < 0 { self.items(holder)?.len() as i128 } else { 0 };
        (position + length).try_into().ok()
    }

    fn slice(&mut self, holder: &Value, start: &Value, end: &Value) -> Option<Value> {
        let items = self.items(holder)?;
        let mut bound = |value: &Value, default| match value {
            Value::Nothing => Some(default),
            _ => Some(self.position(holder, value)?.min(items.len())),
        };
        Some(Value::tuple(items.get(bound(start, 0)?..bound(end, items.len())?)?.iter().cloned()))
    }

    pub(super) fn set_item(&mut self, holder: &Value, indices: &[Value], value: Value) {
        match (holder, indices) {
            (Value::Record(scope), [Value::Text(key)]) => {
                self.state.set(*scope, key.text().into(), value)
            }
            (Value::Record(scope), _) => self.state.set(*scope, IS_OPEN.into(), Value::Unknown),
            (Value::List(scope), [index]) => {
                let changed = self.position(holder, index).zip(self.items(holder)).and_then(
                    |(position, mut items)| {
                        *items.get_mut(position)? = value;
                        Some(Value::tuple(items))
                    },
                );
                self.state.set(*scope, ITEMS.into(), changed.unwrap_or_default());
            }
            (Value::Array(array), _) => _ = library::arrays::indexed(self, array, indices),
            // `attributes(kernel.fun)[key] = value`.
            (_, [key]) if library::is_shared_attribute(key) => {
                self.opt_in(
                    if let Value::Kernel(kernel) = holder { Some(kernel) } else { None },
                    &value,
                );
            }
            _ => {}
        }
    }
}
