//! `cudaMemcpy`, `cudaMemset` and their relatives, symbols included.

use std::sync::Arc;

use super::Interpreter;
use super::api::base_name;
use crate::cuda::ir::{Expr, ExprKind, Op};
use crate::host::domain::*;
use crate::host::machine::{Operand, Side};
use crate::model::Label;
use crate::model::host::{Block, Call, Fault, FaultKind, Pointer, Role, Space, SymbolMisuse};
use crate::source::Span;

/// One end of a copy, as written.
struct End {
    address: Value,
    span: Span,
    side: Side,
    bytes: Option<Int>,
}

impl Interpreter<'_> {
    pub(super) fn copy_or_fill(&mut self, name: &str, arguments: &[Typed], span: Span) -> bool {
        use Side::{Device, Either, Host};
        let (to, from, sides, bytes) = match (base_name(name), arguments) {
            ("cudaMemcpy", [to, from, bytes, kind, ..]) => (to, from, self.sides(kind), bytes),
            ("cuMemcpy", [to, from, bytes, ..]) => (to, from, [Either, Either], bytes),
            ("cuMemcpyHtoD", [to, from, bytes, ..]) => (to, from, [Device, Host], bytes),
            ("cuMemcpyDtoH", [to, from, bytes, ..]) => (to, from, [Host, Device], bytes),
            ("cuMemcpyDtoD", [to, from, bytes, ..])
            | ("cudaMemcpyPeer", [to, _, from, _, bytes, ..]) => {
                (to, from, [Device, Device], bytes)
            }
            _ => return self.copy_otherwise(name, arguments, span),
        };
        let bytes = self.size_argument(name, bytes, span);
        let (to, from) = (self.end(to, sides[0], bytes), self.end(from, sides[1], bytes));
        self.copy(name, to, from, span);
        true
    }

    fn copy_otherwise(&mut self, name: &str, arguments: &[Typed], span: Span) -> bool {
        match (base_name(name), arguments) {
            ("cudaMemcpy2D", [to, to_pitch, from, from_pitch, width, height, kind, ..]) => {
                let [to_side, from_side] = self.sides(kind);
                let [to_bytes, from_bytes] = [to_pitch, from_pitch]
                    .map(|pitch| self.extent_2d(name, [pitch, width, height], span));
                let (to, from) =
                    (self.end(to, to_side, to_bytes), self.end(from, from_side, from_bytes));
                self.copy(name, to, from, span);
            }
            ("cudaMemcpyToSymbol", [symbol, other, bytes, rest @ ..])
            | ("cudaMemcpyFromSymbol", [other, symbol, bytes, rest @ ..]) => {
                let (is_upload, bytes) =
                    (name.contains("To"), self.size_argument(name, bytes, span));
                let offset = rest.first().map_or(Value::ZERO, |offset| self.load(offset));
                let address = self.symbol(name, symbol, span);
                let address = self.advance(&address, &Ty::Void, &offset, Op::Add);
                let side =
                    rest.get(1).map_or(Side::Host, |kind| self.sides(kind)[usize::from(is_upload)]);
                let (symbol, other) = (
                    End { address, span: symbol.span, side: Side::Device, bytes },
                    self.end(other, side, bytes),
                );
                if is_upload {
                    self.copy(name, symbol, other, span)
                } else {
                    self.copy(name, other, symbol, span)
                }
            }
            ("cudaGetSymbolAddress", [out, symbol]) => {
                let address = self.symbol(name, symbol, span);
                self.write_out(out, address);
            }
            ("cudaMemset" | "cuMemsetD8" | "cuMemsetD16" | "cuMemsetD32", [to, _, count, ..]) => {
                let each = base_name(name)
                    .strip_prefix("cuMemsetD")
                    .and_then(|bits| bits.parse::<u8>().ok())
                    .map_or(1, |bits| bits / 8);
                let bytes = self
                    .size_argument(name, count, span)
                    .map(|count| self.calculate(Op::Mul, &count, &Int::of(each)));
                self.fill(name, to, bytes, span);
            }
            ("cudaMemset2D", [to, pitch, _, width, height, ..]) => {
                let bytes = self.extent_2d(name, [pitch, width, height], span);
                self.fill(name, to, bytes, span);
            }
            _ => return false,
        }
        true
    }

    /// What a `cudaMemcpyKind` says of the destination and the source.
    fn sides(&mut self, kind: &Typed) -> [Side; 2] {
        let side = |is_device| if is_device { Side::Device } else { Side::Host };
        match self.load(kind).unsigned() {
            Some(kind @ 0..4) => [side(kind & 1 != 0), side(kind & 2 != 0)],
            _ => [Side::Either; 2],
        }
    }

    /// From the first byte of the first row to the end of the last.
    fn extent_2d(&mut self, name: &str, sizes: [&Typed; 3], span: Span) -> Option<Int> {
        let [pitch, width, height] = sizes.map(|size| self.size_argument(name, size, span));
        let rows = self.calculate(
            Op::Sub,
            &height.filter(|height| height.exact() != Some(0))?,
            &Int::of(1),
        );
        let before = self.calculate(Op::Mul, &pitch?, &rows);
        Some(self.calculate(Op::Add, &before, &width?))
    }

    fn end(&mut self, pointer: &Typed, side: Side, bytes: Option<Int>) -> End {
        let address = if pointer.ty.class().is_some() {
            self.convert(pointer, &Ty::Void.pointer())
        } else {
            self.address(pointer)
        };
        End { address, span: pointer.span, side, bytes }
    }

    fn operand(&mut self, end: &End) -> Operand {
        let pointer = end.address.pointer().map(|pointer| self.describe(pointer, end.span));
        // An offset that is not known may be negative, and one that is rough says nothing.
        let is_measurable =
            end.address.pointer().is_some_and(|it| !it.is_rough && it.offset.least >= 0);
        let bytes = end.bytes.and_then(|bytes| bytes.unsigned());
        Operand {
            pointer,
            side: end.side,
            bytes: bytes.filter(|bytes| is_measurable || *bytes == 0),
        }
    }

    fn copy(&mut self, name: &str, to: End, from: End, span: Span) {
        let call = self.call_named(name, span);
        let operands = (self.operand(&to), self.operand(&from));
        let fault = self.state.machine.copy(&operands.0, &operands.1, &call);
        let fault = fault.or_else(|| self.always_overruns(&to, Role::Destination, &call));
        match fault.or_else(|| self.always_overruns(&from, Role::Source, &call)) {
            // What it would have held is unknown, so that one mistake is one finding.
            Some(fault) => {
                self.report(fault);
                self.clear(&to.address, to.bytes.and_then(|bytes| bytes.unsigned()), Rest::Unknown);
            }
            None => {
                let bytes = to
                    .bytes
                    .filter(|bytes| Some(bytes) == from.bytes.as_ref())
                    .and_then(|bytes| bytes.unsigned());
                self.note_copied_back(&from.address, &call);
                self.copy_contents(&to.address, &from.address, bytes);
            }
        }
    }

    fn note_copied_back(&mut self, from: &Value, call: &Call) {
        let Some(contents) = from.pointer().and_then(|pointer| self.contents(pointer.block.id))
        else {
            return;
        };
        for pointer in
            contents.pointers().filter(|pointer| pointer.block.space == Space::DeviceHeap)
        {
            if let Some(route) =
                self.blocks.routes.get_mut(&pointer.block.id).filter(|route| route.len() == 2)
            {
                route.push(Label {
                    location: call.location.clone(),
                    text: "the pointer is copied to the host".into(),
                });
            }
        }
    }

    fn fill(&mut self, name: &str, to: &Typed, bytes: Option<Int>, span: Span) {
        let (end, call) = (self.end(to, Side::Device, bytes), self.call_named(name, span));
        let Operand { pointer, bytes, .. } = self.operand(&end);
        let fault = pointer.and_then(|pointer| self.state.machine.fill(&pointer, bytes, &call));
        let fault = fault.or_else(|| self.always_overruns(&end, Role::Destination, &call));
        self.report(fault);
        // Only pointers are followed through device memory, and none is left there.
        let is_on_device =
            end.address.pointer().is_some_and(|pointer| pointer.block.space == Space::Device);
        self.clear(&end.address, bytes, if is_on_device { Rest::Unset } else { Rest::Unknown });
    }

    /// With sizes that depend on inputs: whether the copy is too large for every input tried.
    fn always_overruns(&mut self, end: &End, role: Role, call: &Call) -> Option<Fault> {
        let pointer = end
            .address
            .pointer()
            .filter(|it| !it.is_blurred && !it.is_rough && it.offset.exact() == Some(0))?;
        let size = *self.history.sizes.get(&pointer.block.id)?;
        let (witness, [bytes, size]) = self.always_greater(&end.bytes?, &size)?;
        let block = Arc::new(Block { bytes: Some(size), ..Block::clone(&pointer.block) });
        let pointer = Pointer { block, ..self.describe(pointer, end.span) };
        Some(Fault {
            witness: Some(witness),
            ..Fault::new(call, FaultKind::Overrun { pointer, role, bytes })
        })
    }

    /// The device's address of a symbol. The C++ API takes the variable itself, by reference; the
    /// C API takes its address as a `const void *`.
    fn symbol(&mut self, name: &str, symbol: &Typed, span: Span) -> Value {
        let on_device = |this: &Self, address: &Value| {
            let shadow = address.pointer()?;
            Some(Value::Pointer(Ptr {
                offset: shadow.offset,
                ..this.blocks.on_device.get(&shadow.block.id)?.clone()
            }))
        };
        if let Some(address) = on_device(self, &symbol.value) {
            return address;
        }
        let held = self.quietly(|this| this.load(symbol));
        if let Some(address) = on_device(self, &held) {
            return address;
        }
        let is_other = |address: &Value| {
            address.pointer().is_some_and(|it| {
                it.block.space.is_plain_host() || it.block.space.is_cuda_allocation()
            })
        };
        let is_void = symbol.ty.element().is_some_and(|to| matches!(to, Ty::Void | Ty::Unknown))
            || symbol.ty == Ty::Unknown;
        let misuse = match held.pointer() {
            Some(text) if self.blocks.texts.contains_key(&text.block.id) => {
                SymbolMisuse::NameAsSymbol
            }
            _ if is_other(&held)
                || (symbol.form != Form::Value && !is_void && is_other(&symbol.value)) =>
            {
                SymbolMisuse::NotASymbol
            }
            _ => return Value::UNKNOWN,
        };
        self.report_symbol(name, misuse, symbol.span, span);
        Value::UNKNOWN
    }

    /// `&symbol` binds the C++ API's reference to a temporary pointer.
    pub(super) fn check_symbol_spelling(
        &mut self,
        callee: &Callee,
        first: &Expr,
        second: Option<&Expr>,
        span: Span,
    ) {
        let Callee::Named(name, _) = callee else { return };
        let mut symbol = match (base_name(name), second) {
            _ if self.device.is_some() || !name.contains("Symbol") => return,
            ("cudaMemcpyToSymbol", _) => first,
            (
                "cudaMemcpyFromSymbol" | "cudaGetSymbolAddress" | "cudaGetSymbolSize",
                Some(second),
            ) => second,
            _ => return,
        };
        if let ExprKind::Cast(ty, inner) = &symbol.kind {
            match ty.unqualified() {
                crate::cuda::ir::Type::Pointer(to) if !to.is_const() => symbol = inner,
                _ => return,
            }
        }
        let is_address =
            matches!(symbol.kind, ExprKind::AddressOf(_) | ExprKind::Binary(Op::Add, ..));
        let value = self.unevaluated(|this| this.eval(symbol).value);
        if is_address && value.pointer().is_some_and(|pointer| pointer.block.space == Space::Symbol)
        {
            self.report_symbol(name, SymbolMisuse::AddressAsSymbol, symbol.span, span);
        }
    }

    fn report_symbol(&mut self, name: &str, misuse: SymbolMisuse, argument: Span, span: Span) {
        let written = self.written(argument).unwrap_or_else(|| "the argument".into());
        self.report(Fault::new(
            &self.call_named(name, span),
            FaultKind::Symbol { misuse, written },
        ));
    }
}
