//! What the checks share: the findings, and the launch whose kernel is being run.

use super::findings::{self, Findings};
use crate::cpp::eval::{BlockId, Evaluator, Launched, Pointer, Sizes, Start, Value};
use crate::cpp::sema::Instance;
use crate::cpp::sema::ir::Node;
use crate::cpp::syntax::ast::FunctionKind;
use crate::model::host::{Call, Fault, FaultKind, Space};
use crate::model::{
    Action, Actor, Grounds, Memory, Mistake, Place, Region, Shape, ThreadCheck, ThreadFault, Trace,
};
use crate::source::Location;
use crate::symbolic::{Assignment, Conditions, Source, Term};

/// What every check is given beside an event.
pub struct Watch<'f, 'p> {
    pub findings: &'f mut Findings,
    pub start: Start,
    /// The launch whose kernel is being run.
    pub launch: Option<Running<'p>>,
    pub retries: Vec<Retry<'p>>,
}

/// A function that was called with sizes from code out of view. As an entry point it has inputs.
pub struct Retry<'p> {
    pub function: &'p Instance<'p>,
    /// The launch that lacked them, if it was one.
    pub launch: Option<Location>,
}

pub struct Running<'p> {
    pub call: Call,
    pub sizes: Sizes<'p>,
    /// Its arguments that are integers.
    pub numbers: Vec<Term>,
    /// What the checks on formulas have found in its threads.
    pub faults: Vec<ThreadFault>,
    pub grid_barrier: Option<Location>,
    /// Those that held on the host.
    conditions: Conditions,
    /// The blocks that it is given, each with the argument that leads there.
    arguments: Vec<(BlockId, Node<'p>)>,
    /// The same with the names of the kernel's parameters.
    parameters: Vec<(BlockId, crate::cpp::syntax::ast::Name)>,
}

/// What the way to some device code rests on. The later ones are weaker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Some thread takes each way of a branch on its own index.
    Indices,
    Inputs,
    /// A test of something in memory, which may be the very bound or flag that keeps it right.
    Data,
}

impl<'p> Watch<'_, 'p> {
    pub fn report(&mut self, mut fault: Fault, evaluator: &Evaluator<'_, 'p>) {
        fault.is_certain &= !evaluator.repetition.is_speculative;
        // A program may do its captures only once this path is no longer taken, as after tuning.
        if matches!(fault.kind, FaultKind::InCapture { .. }) {
            fault.is_certain &= !evaluator
                .state
                .conditions
                .iter()
                .any(|it| evaluator.terms.depends_on(it, Source::Unknown));
        }
        if self.start == Start::MainWithoutArguments {
            fault.witness.get_or_insert(findings::WITHOUT_ARGUMENTS.into());
        }
        self.findings.add_fault(fault);
    }

    pub fn note_unknown_size(&mut self, launch: Option<&Location>, evaluator: &Evaluator<'_, 'p>) {
        /// The function itself may be a wrapper that only hands the sizes on.
        const LEVELS: usize = 2;
        // The first function is an entry point already.
        let called = evaluator
            .frames
            .iter()
            .skip(2)
            .rev()
            .filter(|it| !it.is_library && evaluator.thread.is_none());
        let functions =
            called.filter_map(|it| it.function).filter(|it| it.kind() != FunctionKind::Lambda);
        self.retries.extend(
            functions.take(LEVELS).map(|function| Retry { function, launch: launch.cloned() }),
        );
    }

    /// Instances of a template mostly repeat each other's searches, so a place gets only a few.
    pub fn may_search(&mut self, node: Node<'p>) -> bool {
        const MAX_AT_ONE_PLACE: u8 = 6;
        let count = self.findings.searches.entry(node.at.key()).or_default();
        *count = count.saturating_add(1);
        *count <= MAX_AT_ONE_PLACE
    }

    /// The conditions that the running kernel has added to the host's.
    pub fn kernel_conditions(&self, evaluator: &Evaluator) -> Vec<Term> {
        let host = self.launch.as_ref().map_or(0, |launch| launch.conditions.len());
        evaluator
            .state
            .conditions
            .iter()
            .take(evaluator.state.conditions.len().saturating_sub(host))
            .collect()
    }

    pub fn reach(&self, evaluator: &Evaluator) -> Reach {
        let each = self.kernel_conditions(evaluator).into_iter().map(|condition| {
            let depends_on = |source| evaluator.terms.depends_on(condition, source);
            match () {
                () if depends_on(Source::Data) => Reach::Data,
                () if depends_on(Source::Index) => Reach::Indices,
                () if depends_on(Source::Unknown) => Reach::Data,
                () => Reach::Inputs,
            }
        });
        each.max().unwrap_or(Reach::Indices)
    }

    /// A fault of device code stands at the launch, where the arguments are chosen.
    pub fn in_kernel(
        &self,
        kind: crate::model::host::FaultKind,
        access: Node<'p>,
        evaluator: &Evaluator<'_, 'p>,
    ) -> Option<Fault> {
        let call = &self.launch.as_ref()?.call;
        Some(Fault {
            kernel: Some(call.name.clone()),
            access: Some(evaluator.users_code(access.at).location()),
            through: evaluator.thread.as_ref().and_then(|thread| {
                match &evaluator.frames[thread.host_frames..] {
                    [kernel, called, ..] if !called.is_library => Some(kernel.at.location()),
                    _ => None,
                }
            }),
            is_certain: self.reach(evaluator) == Reach::Indices,
            ..Fault::new(call, kind)
        })
    }

    /// How the launch spells its pointer to the block.
    pub fn spelling(
        &self,
        block: BlockId,
        evaluator: &Evaluator<'_, 'p>,
    ) -> Option<std::sync::Arc<str>> {
        evaluator.quote(self.launch.as_ref()?.arguments.iter().find(|it| it.0 == block)?.1)
    }
}

impl<'p> Running<'p> {
    pub fn of(launched: &Launched<'_, 'p>, evaluator: &mut Evaluator<'_, 'p>) -> Self {
        let pointers = launched.arguments.iter().filter(|it| !it.1.ty.is_arithmetic());
        let arguments = pointers
            .filter_map(|(value, node)| Some((evaluator.pointer(value)?.block, *node)))
            .collect();
        let declared = launched
            .kernel
            .and_then(|it| evaluator.sema.definition(it))
            .map_or(&[][..], |it| &it.0.parameters);
        let named =
            launched.arguments.iter().zip(declared).filter(|it| it.0.1.ty.pointee().is_some());
        let parameters = named
            .filter_map(|(argument, it)| Some((evaluator.pointer(&argument.0)?.block, it.name?)))
            .collect();
        Self {
            parameters,
            call: launched.call.clone(),
            sizes: *launched.sizes,
            numbers: launched
                .arguments
                .iter()
                .filter(|it| it.1.ty.is_integral())
                .filter_map(|it| it.0.term())
                .collect(),
            faults: Vec::new(),
            grid_barrier: None,
            conditions: evaluator.state.conditions.clone(),
            arguments,
        }
    }
}

/// Faults of one thread, told as the block machine tells them.
impl<'p> Watch<'_, 'p> {
    pub fn wants(&self, check: ThreadCheck) -> bool {
        self.findings.threads.checks.has(check)
    }

    /// Where a launched kernel reads or writes, and the size of what it does.
    pub fn kernel_access(
        &self,
        address: &Value<'p>,
        place: Node<'p>,
        evaluator: &mut Evaluator<'_, 'p>,
    ) -> Option<(Pointer, crate::cpp::sema::Size)> {
        if evaluator.thread.is_none() || self.launch.is_none() {
            return None;
        }
        let ty = if place.is_place() {
            place.ty
        } else {
            place.ty.pointee().filter(|to| !to.is_void())?
        };
        Some((
            evaluator.pointer(address).filter(|it| it.is_measured && it.is_exact)?,
            evaluator.sema.size_of(ty),
        ))
    }

    pub fn actor(
        &self,
        action: Action,
        node: Node<'p>,
        values: &Assignment,
        evaluator: &Evaluator<'_, 'p>,
    ) -> Option<Actor> {
        let running = evaluator.thread.as_ref()?;
        let [thread, block] = [running.thread_index, running.block_index].map(|axes| {
            axes.map(|it| values.get(it).and_then(|it| it.try_into().ok()).unwrap_or(0))
        });
        let callers = evaluator.frames[running.host_frames..]
            .iter()
            .rev()
            .filter(|it| !it.is_library)
            .skip(1);
        let trace = Trace {
            site: evaluator.site(node.at),
            calls: callers.map(|it| it.at.location()).collect(),
        };
        Some(Actor { thread, block, action, trace, round: None })
    }

    pub fn place(
        &self,
        pointer: Pointer,
        values: &Assignment,
        bytes: u64,
        evaluator: &Evaluator<'_, 'p>,
    ) -> Option<Place> {
        let block = evaluator.block(pointer.block);
        let (memory, name) = match block.space {
            Space::Shared => (Memory::Shared, block.origin.map(|it| it.0.as_str().into())),
            Space::Local => (Memory::Local, block.origin.map(|it| it.0.as_str().into())),
            Space::Variable => (Memory::Global, block.origin.map(|it| it.0.as_str().into())),
            _ => {
                let parameter =
                    self.launch.as_ref()?.parameters.iter().find(|it| it.0 == pointer.block);
                (Memory::Global, parameter.map(|it| it.1.as_str().into()))
            }
        };
        let is_flat = block
            .ty
            .and_then(|ty| ty.element())
            .is_none_or(|it| evaluator.sema.size_of(it).bytes == bytes);
        let shape = is_flat.then(|| Shape { element_bytes: bytes, extents: vec![0] });
        let region = Region { name, shape, ..Region::new(memory, crate::model::Size::Unknown) };
        let offset = values.value(&evaluator.terms, pointer.offset)?.try_into().ok();
        Some(Place { region, offset, bytes: bytes.try_into().ok()? })
    }

    pub fn thread_fault(
        &self,
        check: ThreadCheck,
        mistake: Mistake,
        actor: Actor,
        place: Place,
        values: &Assignment,
        evaluator: &Evaluator,
    ) -> Option<ThreadFault> {
        let extent = |it: crate::cpp::eval::Int| {
            values.value(&evaluator.terms, it.term).and_then(|it| it.try_into().ok())
        };
        let block = self.launch.as_ref()?.sizes.block.map(|it| extent(it).unwrap_or(1));
        Some(ThreadFault {
            check,
            mistake,
            grounds: Grounds::default(),
            block,
            actor,
            other: None,
            place: Some(place),
        })
    }

    /// One of a kind for each buffer or array, and a store rather than a read.
    pub fn add_thread_fault(&mut self, fault: ThreadFault) {
        let Some(launch) = &mut self.launch else { return };
        let name = |fault: &ThreadFault| fault.place.as_ref().map(|it| it.region.name.clone());
        let is_implied = |fault: &ThreadFault| {
            fault
                .place
                .as_ref()
                .is_some_and(|it| matches!(it.region.size, crate::model::Size::Implied(_)))
        };
        let is_same = |known: &&mut ThreadFault| {
            known.check == fault.check
                && match fault.check {
                    ThreadCheck::IndexOverflow => known.actor.trace.site == fault.actor.trace.site,
                    _ => {
                        name(known) == name(&fault)
                            || known.actor.thread == fault.actor.thread
                            || is_implied(known) && is_implied(&fault)
                    }
                }
        };
        match launch.faults.iter_mut().find(is_same) {
            Some(known)
                if (known.actor.action, fault.actor.action) == (Action::Read, Action::Write) =>
            {
                *known = fault
            }
            Some(_) => {}
            None => launch.faults.push(fault),
        }
    }
}
