//! Records each launch for the rules, with the inputs for which the code's own caps refuse it.

use std::rc::Rc;
use std::sync::Arc;

use super::eval::Evaluator;
use super::findings::Launched;
use super::library::arrays;
use super::signature::Signature;
use super::value::{Arguments, Body, Int, Kernel, Place, Sizes, Value};
use super::{threads, tiles, witness};
use crate::host::Attribute;
use crate::model::host::{Call, Fault, FaultKind, LaunchSite, Limit, Mismatch};
use crate::model::{Extent, Frontend, Launch, Setting, known_extents};
use crate::symbolic::{Op, Range, Source, Term};
use crate::target::limits::{
    DEFAULT_SHARED_BYTES, MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK, WARP_SIZE,
};

const MAX_LAUNCHES: usize = 5000;
/// For one source, whose kernels are run once for each.
const MAX_LAUNCHERS: usize = 8;

/// A launch's sizes as integers: the grid, the block, and then dynamic shared memory.
type Ints = [Int; 7];

impl Evaluator<'_> {
    /// What the occupancy API may answer.
    pub fn largest_block(&mut self, bound: Option<u32>) -> Value {
        let most = bound.map_or(MAX_THREADS_PER_BLOCK, u64::from);
        let threads = self
            .terms
            .symbol(Source::Query, Range::between(WARP_SIZE.min(most).into(), most.into()));
        self.terms.set_name(threads, "the suggested block size".into());
        Value::int(threads)
    }

    pub fn opt_in(&mut self, kernel: Option<&Rc<Kernel>>, bytes: &Value) {
        // With a handler at hand, the script asks whether the GPU has that much.
        let bytes = self.exact(bytes).and_then(|it| it.try_into().ok()).filter(|_| !self.is_in_try);
        let name: Option<Arc<str>> = kernel.map(|kernel| (*kernel.name).into());
        self.state.machine.set_attribute(name.as_ref(), Attribute::SharedOptIn, bytes);
        self.findings.opted_in.insert((kernel.map(|kernel| kernel.name.clone()), self.entry));
    }

    pub fn set_limit(&mut self, limit: Limit, size: &Value, at: Place) {
        let (size, call) = (
            self.exact(size).and_then(|it| it.try_into().ok()),
            Call::new("limit!", self.locate(at)),
        );
        if let Some(fault) = self.state.machine.set_limit(limit, size, &call) {
            self.report(fault, Frontend::Julia);
        }
    }

    pub fn report(&mut self, fault: Fault, frontend: Frontend) {
        if !self.is_expected_to_fail {
            self.findings.add_fault(fault, frontend);
        }
    }

    fn int(&mut self, value: &Value) -> Int {
        match value {
            Value::Int(int) => *int,
            _ => Int { term: self.term(value), ty: super::value::Type::Unsure, made_at: None },
        }
    }

    /// One number, or a sequence of up to three.
    fn extents(&mut self, value: &Value) -> [Int; 3] {
        let one = Value::int(Term::ONE);
        let all = match (self.items(value), value) {
            (Some(items), _) if (1..=3).contains(&items.len()) => items,
            (None, Value::Int(_)) => vec![value.clone()],
            // It may be a sequence.
            _ => vec![Value::Unknown; 3],
        };
        [0, 1, 2].map(|axis| self.int(all.get(axis).unwrap_or(&one)))
    }

    fn extent(&self, int: Int) -> Extent {
        let formula = int.made_at.map(|place| self.written(place)).filter(|text| {
            !text.contains('\n') && !self.terms.depends_on(int.term, Source::Unknown)
        });
        Extent {
            value: self.range(int.term).unsigned(),
            formula: formula.map(Arc::from),
            set_at: int.made_at.map(|place| self.locate(place)),
            ..Extent::default()
        }
    }

    pub fn launch(&mut self, kernel: &Rc<Kernel>, sizes: &Sizes, arguments: &Arguments, at: Place) {
        if self.survey.is_some() || self.findings.launches.len() >= MAX_LAUNCHES {
            return;
        }
        let ([gx, gy, gz], [bx, by, bz]) = (self.extents(&sizes.grid), self.extents(&sizes.block));
        let none = Value::int(Term::ZERO);
        let shared = self.int(if sizes.shared == Value::Nothing { &none } else { &sizes.shared });
        let ints: Ints = [gx, gy, gz, bx, by, bz, shared];
        let cluster = (sizes.cluster != Value::Nothing).then(|| self.extents(&sizes.cluster));
        let mut launch = Launch {
            grid: [gx, gy, gz].map(|it| self.extent(it)),
            block: [bx, by, bz].map(|it| self.extent(it)),
            dynamic_shared: self.extent(shared),
            cluster: cluster.map(|all| all.map(|it| self.extent(it))),
            location: Some(self.locate(at)),
            ..Launch::default()
        };
        let is_sized = ints[..6].iter().all(|it| !self.terms.depends_on(it.term, Source::Unknown));
        let location = self.locate(at);
        *self.findings.sized.entry(location).or_default() |= is_sized;
        // The rules remark on a z that is a formula, which is no news if the code caps it.
        if launch.block[2].value.is_none() && self.range(bz.term).most <= MAX_BLOCK[2].into() {
            launch.block[2].formula = None;
        }
        // These two launch nothing for an empty grid, and raise nothing.
        if matches!(kernel.frontend, Frontend::Triton | Frontend::CuPy)
            && launch.grid.iter().any(|it| it.value == Some(0))
        {
            return;
        }
        let (record, survey) =
            self.survey(kernel, arguments, Value::tuple([bx, by, bz].map(Value::Int)), at);
        let call = Call::new(&*kernel.name, self.locate(at));
        self.state.machine.launch(&record, kernel.closure().is_some(), &mut launch, &call);
        if kernel.body == Body::Unseen
            && launch.shared_opt_in == Setting::Unset
            && &*kernel.name == "kernel"
        {
            launch.shared_opt_in = Setting::Unknown;
        }
        if self.is_expected_to_fail {
            return;
        }

        let mut dynamic = survey.dynamic;
        let source = if let Body::Compiled(source) = kernel.body { Some(source) } else { None };
        match (kernel.frontend, source) {
            (Frontend::Triton, _) => {
                launch.thread_faults =
                    tiles::check(self, kernel, Some([gx, gy, gz].map(|it| it.term)), arguments)
            }
            (Frontend::Numba, _) => {
                let outcome = threads::check(self, kernel, &launch, arguments);
                (launch.thread_faults, dynamic) = (outcome.faults, outcome.dynamic_end);
                self.findings
                    .understood
                    .extend(outcome.is_understood.then(|| record.location.clone()));
            }
            (_, Some(source)) => self.pass_to_source(source, kernel, &launch, arguments, &call, at),
            _ => {}
        }
        if let (Some((needed, place)), Some(given)) = (dynamic, launch.dynamic_shared.value)
            && needed > given
        {
            let fault = Fault::new(&call, FaultKind::SharedTooSmall { needed, given });
            self.report(
                Fault {
                    kernel: Some(record.name.clone()),
                    access: Some(self.locate(place)),
                    ..fault
                },
                kernel.frontend,
            );
        }
        if let Some((kind, place)) = self.heap_exhaustion(&survey, &launch) {
            let (kernel, access) = (Some(record.name.clone()), Some(self.locate(place)));
            self.report(
                Fault { kernel, access, is_certain: false, ..Fault::new(&call, kind) },
                Frontend::Julia,
            );
        }
        let witnessed = self.witnessed(&launch, ints, record.bounds.thread_limit());
        for launch in [launch].into_iter().chain(witnessed) {
            if self.findings.launches.iter().rev().take(64).all(|known| known.site.launch != launch)
            {
                let site = LaunchSite { launch, kernel: record.clone() };
                self.findings.launches.push(Launched {
                    site,
                    frontend: kernel.frontend,
                    source,
                    entry: self.entry,
                });
            }
        }
    }

    /// The launch under inputs for which the code's own caps give sizes that CUDA refuses.
    fn witnessed(&mut self, launch: &Launch, ints: Ints, bound: Option<u64>) -> Option<Launch> {
        let terms = ints.map(|int| int.term);
        let shared_limit = match launch.shared_opt_in {
            Setting::Unset => DEFAULT_SHARED_BYTES,
            Setting::Set(bytes) => bytes,
            Setting::Unknown => u64::MAX,
        };
        let threads = bound.unwrap_or(u64::MAX).min(MAX_THREADS_PER_BLOCK);
        let limits = [MAX_GRID.as_slice(), &MAX_BLOCK, &[shared_limit]].concat();
        let each =
            limits.into_iter().enumerate().skip(1).map(|(index, limit)| (index..index + 1, limit));
        each.chain([(3..6, threads)]).find_map(|(factors, limit)| {
            let product = terms[factors.clone()]
                .iter()
                .fold(Term::ONE, |all, next| self.terms.apply(Op::Mul, all, *next));
            if self.range(product).exact().is_some() || !witness::is_capped(self, product) {
                return None;
            }
            let limit = self.terms.constant(limit);
            let goal = self.terms.apply(Op::Greater, product, limit);
            let values = witness::smallest(&self.terms, &self.state.conditions, goal)?;
            let mut witnessed = Launch {
                witness: Some(witness::in_words(&self.terms, &values, product)?),
                thread_faults: Vec::new(),
                ..launch.clone()
            };
            let extents = witnessed
                .grid
                .iter_mut()
                .chain(&mut witnessed.block)
                .chain([&mut witnessed.dynamic_shared]);
            for (extent, term) in extents.zip(terms).take(factors.end).skip(factors.start) {
                extent.value = Some(
                    values.value(&self.terms, term)?.try_into().ok().filter(|value| *value > 0)?,
                );
            }
            Some(witnessed)
        })
    }

    /// Holds the arguments against a C++ kernel's parameters, and has it run with them.
    fn pass_to_source(
        &mut self,
        source: usize,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &Arguments,
        call: &Call,
        at: Place,
    ) {
        let signatures = &self.findings.sources[source].signatures;
        let Some(signature) = signatures.iter().find(|it| *it.name == *kernel.name).cloned() else {
            return;
        };
        let (wanted, given) = (signature.parameters.len(), arguments.positional.len());
        let mut mismatches = Vec::new();
        if wanted != given && !arguments.has_more_positional {
            mismatches.push((None, Mismatch::Count { given, wanted }, given < wanted));
        } else {
            for (parameter, value) in signature.parameters.iter().zip(&arguments.positional) {
                let written =
                    format!("{} {}", parameter.written, parameter.name).replace("* ", "*");
                mismatches.extend(
                    parameter
                        .mismatch(value, kernel.frontend)
                        .map(|(it, is_proven)| (Some(written), it, is_proven)),
                );
            }
        }
        let suits = mismatches.is_empty();
        for (parameter, mismatch, is_certain) in mismatches {
            let fault = Fault::new(
                call,
                FaultKind::Argument { parameter, mismatch, frontend: kernel.frontend },
            );
            self.report(
                Fault { kernel: Some(call.name.clone()), is_certain, ..fault },
                kernel.frontend,
            );
        }
        if let Some(launcher) = self.launcher(&signature, launch, arguments).filter(|_| suits) {
            let launchers = &mut self.findings.sources[source].launchers;
            if launchers.len() < MAX_LAUNCHERS && !launchers.contains(&(launcher.clone(), at)) {
                launchers.push((launcher, at));
            }
        }
    }

    /// C++ statements that make the same launch. What is not known comes from a function out of view.
    fn launcher(
        &mut self,
        signature: &Signature,
        launch: &Launch,
        arguments: &Arguments,
    ) -> Option<String> {
        let [bx, by, bz] = known_extents(&launch.block)?;
        let known = |value: Option<u64>| {
            value.map_or("ptxlint_number()".to_owned(), |value| value.to_string())
        };
        let [gx, gy, gz] = launch.grid.each_ref().map(|extent| known(extent.value));
        let (mut code, mut passed) = (String::new(), Vec::new());
        let mut buffers: Vec<(usize, &str)> = Vec::new();
        for (position, parameter) in signature.parameters.iter().enumerate() {
            let (ty, name, value) = (&parameter.written, &parameter.name, arguments.at(position));
            let array = if let Value::Array(array) = &value { Some(array) } else { None };
            let bytes = array
                .and_then(|array| arrays::bytes(self, array))
                .and_then(|bytes| self.range(bytes).unsigned());
            let alias = buffers.iter().find(|(id, _)| array.is_some_and(|array| array.id == *id));
            code += &match (alias, bytes, self.exact(&value)) {
                (Some((_, other)), ..) if parameter.is_pointer => {
                    format!("{ty} {name} = ({ty}){other}; ")
                }
                (_, Some(bytes), _) if parameter.is_pointer => {
                    format!("{ty} {name}; cudaMalloc((void **)&{name}, {bytes}ull); ")
                }
                _ if parameter.is_pointer => format!("{ty} {name} = ({ty})ptxlint_pointer(); "),
                (.., Some(number)) if parameter.dtype.is_some() => {
                    format!("{ty} {name} = {number}; ")
                }
                _ => format!("{ty} {name} = *({ty} *)ptxlint_pointer(); "),
            };
            buffers.extend(array.map(|array| (array.id, name.as_str())));
            passed.push(name.as_str());
        }
        let (name, shared, passed) =
            (&signature.name, known(launch.dynamic_shared.value), passed.join(", "));
        Some(format!(
            "{code}::{name}<<<dim3({gx}, {gy}, {gz}), dim3({bx}, {by}, {bz}), {shared}>>>({passed});"
        ))
    }
}
