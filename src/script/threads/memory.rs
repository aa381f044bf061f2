//! Arrays and their views.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Driver, Lanes, operate, seed};
use crate::block::{Access, Basis, Path, RegionId, Value, identity};
use crate::model::{Memory, Region, Shape, Size};
use crate::script::syntax::ast::{Expr, Kind, Name};
use crate::script::value::{self, Dtype};
use crate::source::Span;

/// The size that an element of unknown type is taken to have. No byte count then rests on it.
const ASSUMED_BYTES: u32 = 4;

#[derive(Clone)]
pub struct View {
    pub region: RegionId,
    /// In elements from the region's start.
    start: Value,
    /// `None` if not even the number of axes is known.
    shape: Option<Rc<[Value]>>,
    dtype: Option<Dtype>,
    /// What it is if the argument turns out to be a number.
    pub scalar: Option<Value>,
}

impl View {
    pub fn is_same(&self, other: &Self) -> bool {
        self.region == other.region && self.start.is_same(&other.start) && self.dtype == other.dtype
    }

    fn bytes(&self) -> u32 {
        self.dtype.map_or(ASSUMED_BYTES, |dtype| dtype.bytes.into())
    }

    pub fn extent(&self, axis: usize) -> Value {
        let known = self.shape.as_ref().and_then(|shape| shape.get(axis).cloned());
        known.unwrap_or_else(|| {
            Value::unknown(identity(seed(self.region), axis as i64), Basis::Input)
        })
    }
}

impl Driver<'_, '_> {
    pub(super) fn parameters(
        &mut self,
        named: Vec<(Name, value::Value)>,
    ) -> FxHashMap<Name, Lanes> {
        let mut given: Vec<(value::Value, Lanes)> = Vec::new();
        let mut variables = FxHashMap::default();
        for (position, (name, host)) in named.into_iter().enumerate() {
            let earlier =
                given.iter().find(|(known, _)| *known == host && host != value::Value::Unknown);
            let lanes = match (earlier, &host) {
                (Some((_, lanes)), _) => lanes.clone(),
                (_, value::Value::Array(array)) => {
                    let shape = array
                        .shape
                        .as_ref()
                        .map(|shape| shape.iter().map(|it| self.of_term(*it)).collect());
                    Lanes::Array(self.array(
                        Memory::Global,
                        Some(&name),
                        Some(position),
                        shape,
                        array.dtype,
                    ))
                }
                (_, value::Value::Unknown | value::Value::Input(_)) => {
                    let term = self.run.term(&host);
                    let scalar = Some(self.of_term(term));
                    Lanes::Array(View {
                        scalar,
                        ..self.array(Memory::Global, Some(&name), Some(position), None, None)
                    })
                }
                _ => self.of_host(&host),
            };
            given.push((host, lanes.clone()));
            variables.insert(name, lanes);
        }
        variables
    }

    fn array(
        &mut self,
        memory: Memory,
        name: Option<&Name>,
        parameter: Option<usize>,
        shape: Option<Rc<[Value]>>,
        dtype: Option<Dtype>,
    ) -> View {
        let element_bytes = dtype.map_or(ASSUMED_BYTES.into(), |dtype| u64::from(dtype.bytes));
        let extents: Option<Vec<u64>> = shape
            .as_ref()
            .and_then(|it| it.iter().map(|it| it.constant()?.try_into().ok()).collect());
        let bytes =
            extents.iter().flatten().try_fold(element_bytes, |all, next| all.checked_mul(*next));
        let size = bytes
            .filter(|_| extents.is_some() && dtype.is_some())
            .map_or(Size::Unknown, Size::Known);
        let region = self.machine.region(Region {
            name: name.map(|name| (**name).into()),
            parameter: parameter.map(|position| position as u32),
            shape: Some(Shape { element_bytes, extents: extents.unwrap_or(vec![0]) }),
            ..Region::new(memory, size)
        });
        View { region, start: Value::known(0), shape, dtype, scalar: None }
    }

    /// `cuda.shared.array` or `cuda.local.array`. A shared one of size 0 is the launch's.
    pub(super) fn declare(
        &mut self,
        memory: Memory,
        name: Option<&Name>,
        shape: Lanes,
        dtype: Option<Dtype>,
        span: Span,
    ) -> Option<Lanes> {
        let extents = if let Lanes::Tuple(extents) = shape { extents } else { vec![shape] };
        let shape: Rc<[Value]> = extents.into_iter().map(|extent| self.number(extent)).collect();
        let is_dynamic =
            memory == Memory::Shared && matches!(&*shape, [only] if only.constant() == Some(0));
        let site = self.step(span)?.site;
        let known = if is_dynamic { self.dynamic } else { self.declared.get(&site).copied() };
        let (memory, shape) =
            if is_dynamic { (Memory::DynamicShared, None) } else { (memory, Some(shape)) };
        // The views of dynamic memory overlap, so their sizes in bytes must be right.
        if is_dynamic && dtype.is_none() {
            return None;
        }
        let view = match known {
            Some(region) => View { region, start: Value::known(0), shape, dtype, scalar: None },
            None => self.array(memory, name, None, shape, dtype),
        };
        self.declared.insert(site, view.region);
        self.dynamic = if is_dynamic { Some(view.region) } else { self.dynamic };
        Some(Lanes::Array(view))
    }

    pub(super) fn property(&mut self, view: &View, name: &str) -> Option<Lanes> {
        let whole = || Value::unknown(seed(view.region), Basis::Input);
        Some(match (name, &view.shape) {
            ("shape", Some(shape)) => {
                Lanes::Tuple(shape.iter().cloned().map(Lanes::Number).collect())
            }
            ("size", Some(shape)) => {
                Lanes::Number(shape.iter().fold(Value::known(1), |all, next| all.times(next)))
            }
            ("size", None) => Lanes::Number(whole()),
            ("shape", None) => Lanes::Shape(view.clone()),
            _ => return None,
        })
    }

    /// The element that the indices name.
    pub(super) fn element(&mut self, view: &View, indices: &[Value]) -> Option<Access> {
        if view.shape.as_ref().is_some_and(|shape| shape.len() != indices.len()) {
            return None;
        }
        let offset = view.start.plus(&self.flattened(view, indices));
        Some(Access::new(
            view.region,
            offset.times(&Value::known(view.bytes().into())),
            view.bytes(),
        ))
    }

    fn flattened(&mut self, view: &View, indices: &[Value]) -> Value {
        indices.iter().enumerate().fold(Value::known(0), |all, (axis, index)| {
            let extent = view.extent(axis);
            // A negative index counts from the end.
            let index = match index.is_known() && index.range().low < 0 {
                true => operate("<", index, &Value::known(0)).select(&index.plus(&extent), index),
                false => index.clone(),
            };
            if axis == 0 { index } else { all.times(&extent).plus(&index) }
        })
    }

    pub(super) fn indices(&mut self, lanes: Vec<Lanes>) -> Vec<Value> {
        let all = match <[Lanes; 1]>::try_from(lanes) {
            Ok([Lanes::Tuple(items)]) => items,
            Ok([only]) => vec![only],
            Err(all) => all,
        };
        all.into_iter().map(|index| self.number(index)).collect()
    }

    pub(super) fn load(&mut self, holder: Lanes, indices: &[Expr], span: Span) -> Lanes {
        self.try_load(holder, indices, span).unwrap_or_else(|| self.guess())
    }

    fn try_load(&mut self, holder: Lanes, indices: &[Expr], span: Span) -> Option<Lanes> {
        if let (Lanes::Array(view), [Expr { kind: Kind::Slice(start, _), .. }]) = (&holder, indices)
        {
            let start = start.as_ref().map_or(Value::known(0), |start| self.eval_number(start));
            let is_flat = view
                .shape
                .as_ref()
                .map_or(Some(view.region) == self.dynamic, |shape| shape.len() == 1);
            let is_forward = start.is_known() && start.range().low >= 0;
            return (is_flat && is_forward).then(|| {
                Lanes::Array(View { start: view.start.plus(&start), shape: None, ..view.clone() })
            });
        }
        if indices.iter().any(|index| matches!(index.kind, Kind::Slice(..) | Kind::Other(_))) {
            return None;
        }
        let indices = indices.iter().map(|index| self.eval(index)).collect();
        let indices = self.indices(indices);
        let position = || usize::try_from(indices.first()?.constant()?).ok();
        match holder {
            Lanes::Tuple(items) => items.get(position()?).cloned(),
            Lanes::Shape(view) => Some(Lanes::Number(view.extent(position()?))),
            Lanes::Array(view) => match &view.shape {
                Some(shape) if indices.len() < shape.len() => {
                    let rest: Rc<[Value]> = shape[indices.len()..].into();
                    let start = rest
                        .iter()
                        .fold(self.flattened(&view, &indices), |all, extent| all.times(extent));
                    Some(Lanes::Array(View {
                        start: view.start.plus(&start),
                        shape: Some(rest),
                        ..view
                    }))
                }
                _ => {
                    let (access, step) = (self.element(&view, &indices)?, self.step(span)?);
                    self.note_dynamic(&access, span);
                    let value = self.machine.load(&step, access.clone());
                    self.last_load = Some((access, value.clone()));
                    Some(Lanes::Number(value))
                }
            },
            _ => None,
        }
    }

    pub(super) fn store(&mut self, holder: Lanes, indices: &[Expr], value: Lanes, span: Span) {
        let is_plain =
            indices.iter().all(|index| !matches!(index.kind, Kind::Slice(..) | Kind::Other(_)));
        let (Lanes::Array(view), true) = (holder, is_plain) else { return self.lose_track(span) };
        let indices = indices.iter().map(|index| self.eval(index)).collect();
        let (indices, value) = (self.indices(indices), self.number(value));
        match self.element(&view, &indices).zip(self.step(span)) {
            Some((access, mut step)) => {
                self.note_dynamic(&access, span);
                // In `a[i] = a[0]`, thread 0 leaves its cell as it is.
                if let Some((source, loaded)) = self.last_load.take()
                    && source.region == access.region
                    && loaded.is_same(&value)
                    && source.offset.constant().is_some()
                {
                    step.threads = step
                        .threads
                        .filter(|thread| access.offset.get(thread) != source.offset.constant());
                }
                if !step.threads.is_empty() {
                    self.machine.store(&step, access, Some(value));
                }
            }
            None => self.lose_track(span),
        }
    }

    pub(super) fn note_dynamic(&mut self, access: &Access, span: Span) {
        let Some(step) = self
            .step(span)
            .filter(|step| step.path == Path::CERTAIN && Some(access.region) == self.dynamic)
        else {
            return;
        };
        let last = step.threads.iter().filter_map(|thread| access.offset.get(thread)).max();
        if let Some(end) = last
            .and_then(|last| u64::try_from(last).ok())
            .map(|last| last + u64::from(access.bytes))
            && access.offset.basis() == Basis::Own
            && self.dynamic_end.is_none_or(|(known, _)| end > known)
        {
            self.dynamic_end = Some((end, self.place(span)));
        }
    }
}
