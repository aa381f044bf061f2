//! What is kept of one function once its body has been dropped.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::callee::{Callee, mentioned};
use super::code::Code;
use super::{features, fp64, lines, locals, mix, pressure, ptxas, tensor_memory};
use crate::block::search::Verdict;
use crate::model::{
    AccessCosts, Detail, Feature, Frame, Hazards, Hotspot, InstructionMix, LineScope, Lines,
    LocalArray, Pressure, Site, TensorMemoryFault,
};
use crate::ptx::{Base, Instruction, Op, Space, call};
use crate::source::Location;

/// All the calls of one function to one callee.
#[derive(Clone, Debug)]
pub struct Call<'a> {
    pub callee: Callee<'a>,
    pub count: u32,
    pub first: Arc<Site>,
}

pub struct Summary<'a> {
    pub location: Location,
    pub bounds_location: Option<Location>,
    pub instructions: u64,
    pub mix: InstructionMix,
    /// Its own `.local` declarations.
    pub frame: Arc<Frame>,
    pub alloca: Option<Arc<Site>>,
    pub calls: Vec<Call<'a>>,
    pub addresses_taken: Vec<u32>,
    /// The module's variables that it names, sorted.
    pub globals: Vec<u32>,
    /// The highest barrier number, plus one; `None` if one is computed.
    pub barriers: Option<u64>,
    pub hazards: Hazards,
    pub peak: Option<(Pressure, Hotspot)>,
    /// It has too many branches for the analyses of its values.
    pub lacks_form: bool,
    /// For a kernel whose threads were run.
    pub threads: Option<Verdict>,
    pub access_costs: AccessCosts,
    pub features: Vec<(Feature, Location)>,
    pub tensor_memory_faults: Vec<TensorMemoryFault>,
    pub detail: Option<Arc<Detail>>,
    pub lines: Option<Box<Lines>>,
    pub profile: ptxas::Profile,
}

impl<'a> Summary<'a> {
    /// All but what [`Self::measure`] adds.
    pub fn of(code: &Code, calls: Vec<(usize, Callee<'a>)>) -> Self {
        let first =
            |op: Op| code.body.instructions.iter().position(|instruction| instruction.op() == op);
        let (addresses_taken, globals) = symbols_used(code);
        Self {
            location: code.declaration(code.function.span),
            bounds_location: code.function.bounds_span.map(|span| code.declaration(span)),
            instructions: code.body.instructions.len() as u64,
            mix: mix::of(code.body),
            frame: Arc::new(frame(code)),
            alloca: first(Op::Alloca).map(|index| Arc::new(code.site(index))),
            calls: grouped_calls(code, calls),
            addresses_taken,
            globals,
            barriers: barriers(code),
            hazards: Hazards {
                indexed_arrays: locals::indexed_arrays(code),
                promotions: fp64::promotions(code),
                ..Hazards::default()
            },
            lacks_form: code.lacks_form(),
            threads: None,
            peak: None,
            access_costs: AccessCosts::default(),
            features: features::asked(code),
            tensor_memory_faults: tensor_memory::faults(code),
            detail: None,
            lines: None,
            profile: ptxas::Profile::default(),
        }
    }

    /// Adds the register pressure, and what the estimate needs.
    pub fn measure(&mut self, code: &Code, wants_detail: bool, scope: LineScope) {
        let liveness = code.liveness();
        let curve = liveness.pressure(|register| code.body.registers[register as usize].words());
        self.peak = pressure::peak(code, &liveness, &curve);
        self.detail = (wants_detail && code.function.is_kernel)
            .then(|| Arc::new(pressure::detail(code, &curve)));
        self.lines = lines::of_function(code, scope, &liveness, &curve).map(Box::new);
        self.profile = ptxas::Profile::of(code);
    }
}

fn frame(code: &Code) -> Frame {
    let mut locals: Vec<_> =
        code.body.variables_in(Space::Local).map(|(_, variable)| variable).collect();
    let bytes = locals.iter().map(|variable| variable.bytes).fold(0, u64::saturating_add);
    locals.sort_by_key(|variable| Reverse(variable.bytes));
    let arrays = locals.into_iter().take(Hazards::MAX_EACH).map(|variable| LocalArray {
        name: variable.name.into(),
        bytes: variable.bytes,
        declared: code.declaration(variable.span),
    });
    Frame { function: code.name.clone(), bytes, arrays: arrays.collect() }
}

fn grouped_calls<'a>(code: &Code, sites: Vec<(usize, Callee<'a>)>) -> Vec<Call<'a>> {
    let mut calls: Vec<Call> = Vec::new();
    let mut positions = FxHashMap::default();
    for (index, callee) in sites {
        let position = *positions.entry(callee.clone()).or_insert_with(|| {
            calls.push(Call { callee, count: 0, first: Arc::new(code.site(index)) });
            calls.len() - 1
        });
        calls[position].count += 1;
    }
    calls.shrink_to_fit();
    calls
}

/// The functions whose address it takes, and the module's variables that it names.
fn symbols_used(code: &Code) -> (Vec<u32>, Vec<u32>) {
    let tables = code.body.variables.iter().flat_map(|variable| mentioned(code.module, variable));
    let (mut functions, mut globals): (Vec<u32>, Vec<u32>) = (tables.collect(), Vec::new());
    for instruction in &code.body.instructions {
        for operand in code.body.inputs(instruction) {
            match operand.base {
                Base::Global(global) => globals.push(global),
                Base::Function(_)
                    if instruction.op() == Op::Call && operand.position == call::CALLEE => {}
                Base::Function(function) => functions.push(function),
                _ => {}
            }
        }
    }
    globals.sort_unstable();
    globals.dedup();
    (functions, globals)
}

/// `bar.sync`, `bar.red` or `bar.arrive`, as against the barriers of warps and clusters.
fn is_named_barrier(instruction: &Instruction) -> bool {
    instruction.op() == Op::Barrier && !instruction.has("warp") && !instruction.has("cluster")
}

fn barriers(code: &Code) -> Option<u64> {
    let named = code.body.instructions.iter().filter(|instruction| is_named_barrier(instruction));
    named
        .filter_map(|instruction| code.body.inputs(instruction).first())
        .try_fold(0, |most: u64, number| Some(most.max(u64::try_from(number.integer()?).ok()? + 1)))
}
