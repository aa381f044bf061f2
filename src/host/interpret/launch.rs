//! Launches, in every spelling.

use std::sync::Arc;

use super::Interpreter;
use super::api::base_name;
use super::overload::Instance;
use super::probe::Shape;
use super::witness::Witness;
use crate::cuda::ir::{Expr, ExprKind, Name, Op, Segment};
use crate::host::domain::*;
use crate::model::host::{Call, Fault, LaunchSite, Space};
use crate::model::{Extent, Input, Kernel, Launch, Setting};
use crate::source::{Location, Span};
use crate::target::limits::{
    DEFAULT_SHARED_BYTES, Limits, MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK,
};

/// How often the kernel of one launch in the source is run; only once after this many steps.
const MAX_RUNS: usize = 12;
const THRIFTY_AFTER_STEPS: i64 = 200_000;

/// How a size is written, and where it is set.
pub type Formula = (Option<Arc<str>>, Option<Location>);

/// One size of a launch, with how it is written.
#[derive(Clone)]
struct Size {
    value: Int,
    extent: Extent,
}

struct Configuration {
    grid: [Size; 3],
    block: [Size; 3],
    shared: Size,
    cluster: Option<[Extent; 3]>,
}

/// The arguments themselves, or an array of pointers to them.
enum Arguments {
    Given(Vec<Typed>),
    Packed(Value),
}

impl Interpreter<'_> {
    pub(super) fn eval_launch(
        &mut self,
        kernel: &Expr,
        configuration: &[Expr],
        arguments: &[Expr],
        span: Span,
    ) -> Typed {
        let function = match &kernel.kind {
            ExprKind::Name(path) if self.look_up(path).is_none() => Typed::new(
                Ty::Function,
                Value::Function(Callee::Named(path.last.name.clone(), None).into()),
            ),
            _ => self.eval(kernel),
        };
        let (sizes, arguments) = (self.eval_all(configuration), self.eval_all(arguments));
        self.frame_mut().at = span;
        if self.device.is_some() {
            self.note_unseen(None);
            self.unknown_call(None, None, &arguments);
        } else if let [grid, block, rest @ ..] = &sizes[..] {
            let configuration = self.configuration(grid, block, rest.first());
            let name = self.written(kernel.span).unwrap_or_else(|| "kernel".into());
            self.note_ignored(&name, span, true);
            self.launch(&function, configuration, Arguments::Given(arguments), span);
        }
        Typed::unknown()
    }

    pub(super) fn launch_by_call(&mut self, name: &str, arguments: &[Typed], span: Span) -> bool {
        let (kernel, configuration, given) = match (base_name(name), arguments) {
            (
                "cudaLaunchKernel" | "cudaLaunchCooperativeKernel",
                [kernel, grid, block, packed, rest @ ..],
            ) => (
                kernel,
                self.configuration(grid, block, rest.first()),
                Arguments::Packed(self.load(packed)),
            ),
            (
                "cuLaunchKernel" | "cuLaunchCooperativeKernel",
                [kernel, x, y, z, width, height, depth, shared, _, packed, ..],
            ) => {
                let grid = [x, y, z].map(|size| self.size_of_launch(size, &Ty::UNSIGNED));
                let block =
                    [width, height, depth].map(|size| self.size_of_launch(size, &Ty::UNSIGNED));
                let shared = self.size_of_launch(shared, &Ty::UNSIGNED);
                (
                    kernel,
                    Configuration { grid, block, shared, cluster: None },
                    Arguments::Packed(self.load(packed)),
                )
            }
            ("cudaLaunchKernelEx", [settings, kernel, rest @ ..]) => {
                (kernel, self.extended(settings), Arguments::Given(rest.to_vec()))
            }
            ("cudaLaunchKernelExC", [settings, kernel, packed]) => {
                (kernel, self.extended(settings), Arguments::Packed(self.load(packed)))
            }
            ("cudaGraphAddKernelNode", [.., settings]) => {
                self.aside(|this| this.check_kernel_node(settings, span));
                return false;
            }
            _ => return false,
        };
        self.launch(kernel, configuration, given, span);
        true
    }

    fn part(&mut self, object: &Typed, name: &str) -> Typed {
        self.select(object, &Segment { name: Name::new(name), arguments: None })
    }

    /// Only its sizes: the arguments may be replaced before the graph is launched.
    fn check_kernel_node(&mut self, settings: &Typed, span: Span) {
        let settings = self.dereference(settings.clone(), settings.span);
        let [kernel, grid, block, shared] = ["func", "gridDim", "blockDim", "sharedMemBytes"]
            .map(|name| self.part(&settings, name));
        let configuration = self.configuration(&grid, &block, Some(&shared));
        self.launch(&kernel, configuration, Arguments::Packed(Value::UNKNOWN), span);
    }

    /// From a `cudaLaunchConfig_t`.
    fn extended(&mut self, settings: &Typed) -> Configuration {
        let settings = self.dereference(settings.clone(), settings.span);
        let [grid, block, shared, attributes, count] =
            ["gridDim", "blockDim", "dynamicSmemBytes", "attrs", "numAttrs"]
                .map(|name| self.part(&settings, name));
        let cluster = (0..self.load(&count).unsigned().unwrap_or(0).min(16)).find_map(|index| {
            let attribute =
                self.index(attributes.clone(), Typed::int(Ty::INT, index), Span::default());
            let (id, value) = (self.part(&attribute, "id"), self.part(&attribute, "val"));
            let extents = self.part(&value, "clusterDim");
            (self.load(&id).unsigned() == Some(4))
                .then(|| self.extents(&extents).map(|size| size.extent))
        });
        Configuration { cluster, ..self.configuration(&grid, &block, Some(&shared)) }
    }

    fn configuration(
        &mut self,
        grid: &Typed,
        block: &Typed,
        shared: Option<&Typed>,
    ) -> Configuration {
        let shared = self.size_of_launch(shared.unwrap_or(&Typed::int(Ty::SIZE, 0)), &Ty::SIZE);
        Configuration {
            grid: self.extents(grid),
            block: self.extents(block),
            shared,
            cluster: None,
        }
    }

    /// From a `dim3`, a list or a number.
    fn extents(&mut self, sizes: &Typed) -> [Size; 3] {
        let one = Typed::int(Ty::UNSIGNED, 1);
        let has_axes = sizes
            .ty
            .class()
            .is_some_and(|class| class.record.members.iter().any(|it| &*it.head().name == "z"));
        let parts = match &sizes.ty {
            _ if has_axes => ["x", "y", "z"].map(|axis| self.part(sizes, axis)),
            Ty::List(List(items)) => {
                [0, 1, 2].map(|axis| items.get(axis).map_or(one.clone(), |item| item.1.clone()))
            }
            _ if self.quietly(|this| this.load(sizes)).int().is_some() => {
                [sizes.clone(), one.clone(), one]
            }
            _ => [(); 3].map(|()| Typed::unknown()),
        };
        parts.map(|part| self.size_of_launch(&part, &Ty::UNSIGNED))
    }

    fn size_of_launch(&mut self, size: &Typed, ty: &Ty) -> Size {
        let value =
            self.convert(size, ty).int().copied().unwrap_or(Int::between(0, u32::MAX.into()));
        let cell = size
            .value
            .pointer()
            .filter(|_| size.form != Form::Value)
            .and_then(|it| Some((it.block.id, it.offset.exact()?)));
        let (formula, set_at) = match cell.and_then(|cell| self.history.definitions.get(&cell)) {
            Some((source, span)) => {
                let known = self.history.formulas.entry((Arc::as_ptr(source) as usize, *span));
                let spell = || (super::quoted(source, *span), Some(source.locate(*span)));
                known.or_insert_with(spell).clone()
            }
            None => (self.written(size.span), None),
        };
        Size { value, extent: Extent { value: value.unsigned(), formula, set_at } }
    }

    /// Remembers which expression set a number, in case it becomes a size of a launch.
    pub(super) fn note_definition(&mut self, place: &Typed, expression: Span) {
        if self.device.is_none()
            && !self.in_library()
            && matches!(place.ty, Ty::Int { .. })
            && place.form != Form::Value
        {
            let cell = place
                .value
                .pointer()
                .and_then(|pointer| Some((pointer.block.id, pointer.offset.exact()?)));
            self.history.definitions.extend(cell.map(|cell| {
                (cell, (self.frames[self.frames.len() - 1].source.clone(), expression))
            }));
        }
    }

    /// The same for the extents of a `dim3` that is made from these arguments.
    pub(super) fn note_extents(&mut self, object: &Typed, arguments: &[Typed]) {
        let cell = |object: &Typed, axis: i128| {
            object.value.pointer().and_then(|it| Some((it.block.id, it.offset.exact()? + 4 * axis)))
        };
        for axis in 0..3 {
            let definition = match arguments {
                [original] if original.ty.class().is_some() => cell(original, axis)
                    .and_then(|cell| self.history.definitions.get(&cell).cloned()),
                _ => arguments
                    .get(axis as usize)
                    .filter(|it| it.span != self.frame().at && !self.in_library())
                    .map(|it| (self.frame().source.clone(), it.span)),
            };
            self.history.definitions.extend(cell(object, axis).zip(definition));
        }
    }

    fn kernel_instance(&mut self, kernel: &Typed, arguments: Option<&[Typed]>) -> Option<Instance> {
        let Value::Function(callee) = self.load(kernel) else { return None };
        self.choose_overload(&callee, arguments)
    }

    /// `None` if it could be any kernel.
    pub(super) fn kernel_name(&mut self, kernel: &Typed) -> Option<Arc<str>> {
        match self.load(kernel) {
            Value::Function(ref callee) if let Callee::Named(name, _) = &**callee => {
                Some(name.text.clone())
            }
            _ => self
                .kernel_instance(kernel, None)
                .map(|instance| instance.name())
                .filter(|name| !name.contains('?'))
                .map(Arc::from),
        }
    }

    /// What the occupancy API may answer.
    pub(super) fn best_block_size(&mut self, kernel: &Typed, limit: &Value) -> Int {
        let instance =
            self.kernel_instance(kernel, None).filter(|instance| instance.function.body.is_some());
        match (instance, limit.unsigned()) {
            (Some(instance), Some(limit)) => {
                let declared = self.bounds(&instance).thread_limit();
                let most = declared
                    .into_iter()
                    .chain((limit > 0).then_some(limit))
                    .fold(MAX_THREADS_PER_BLOCK, u64::min);
                let size =
                    self.terms.input(Int::between(1, most.max(2).into()), InputKind::Bounded);
                self.terms.name(size.term, || "the occupancy API's block size".into());
                size
            }
            _ => Int::between(1, MAX_THREADS_PER_BLOCK.into()),
        }
    }

    fn launch(
        &mut self,
        function: &Typed,
        configuration: Configuration,
        arguments: Arguments,
        span: Span,
    ) {
        if self.state.is_dead {
            return;
        }
        self.history.calls += 1;
        let given = if let Arguments::Given(given) = &arguments { Some(&given[..]) } else { None };
        let instance = self.kernel_instance(function, given);
        let arguments = self.unpacked(arguments, instance.as_ref());
        let survey = instance
            .as_ref()
            .filter(|it| it.function.body.is_some())
            .map(|it| self.survey(it, &arguments));
        let location = self.locate(span);
        let kernel = survey.as_ref().map_or_else(
            || self.unseen_kernel(function, instance.as_ref(), span),
            |survey| survey.kernel.clone(),
        );
        let call = self.call_named(&kernel.name, span);
        let Configuration { grid, block, shared, cluster } = &configuration;
        let mut launch = Launch {
            grid: grid.clone().map(|size| size.extent),
            block: block.clone().map(|size| size.extent),
            dynamic_shared: shared.extent.clone(),
            cluster: cluster.clone(),
            location: Some(location),
            witness: (self.speculating > 0).then(|| "if the loop around it goes on".into()),
            ..Launch::default()
        };
        let held = self.state.machine.heap_held();
        self.state.machine.launch(&kernel, survey.is_some(), &mut launch, &call);
        self.relax(&mut launch, &kernel);
        // A formula invites a note on its threshold, which one that is always in range does not need.
        let extents = launch.grid.iter_mut().chain(&mut launch.block);
        for ((extent, size), limit) in
            extents.zip(grid.iter().chain(block)).zip(MAX_GRID.into_iter().chain(MAX_BLOCK))
        {
            extent.formula.take_if(|_| extent.value.is_none() && size.value.most <= limit.into());
        }
        let shape = Shape {
            grid: grid.each_ref().map(|it| it.value),
            block: block.each_ref().map(|it| it.value),
            shared: shared.value,
            held,
        };
        let most_runs = if self.history.device_steps > THRIFTY_AFTER_STEPS { 1 } else { MAX_RUNS };
        let runs =
            self.history.launched.entry((call.location.clone(), kernel.name.clone())).or_default();
        let is_repeat = runs.len() >= most_runs
            || runs.iter().filter(|earlier| **earlier == launch).count() >= 2;
        runs.extend((!is_repeat).then(|| launch.clone()));
        match instance.zip(survey) {
            Some((instance, survey)) if !is_repeat || survey.kernel.calls.malloc.is_some() => {
                launch.recursion_depth =
                    self.run_launch(&instance, &survey, &arguments, &shape, &call);
            }
            in_view => self.skip_kernel(&arguments, in_view.is_some(), &call),
        }
        if self.muted == 0 {
            let witnessed =
                if is_repeat { None } else { self.witnessed(&launch, &configuration, &kernel) };
            for launch in [launch].into_iter().chain(witnessed) {
                self.findings.add_launch(LaunchSite { launch, kernel: kernel.clone() }, self.start);
            }
        }
    }

    fn unseen_kernel(
        &mut self,
        function: &Typed,
        instance: Option<&Instance>,
        span: Span,
    ) -> Kernel {
        let name = instance.map(|it| it.name().into()).or_else(|| self.kernel_name(function));
        let name = name
            .or_else(|| self.written(function.span).map(|written| format!("{written}?").into()));
        let mut kernel =
            Kernel::new(name.unwrap_or_else(|| "?".into()), self.locate(span), Input::Source, None);
        instance.inspect(|instance| kernel.bounds = self.bounds(instance));
        kernel
    }

    /// Drops what the code itself has made sure of, or what cannot be tied to this kernel.
    fn relax(&self, launch: &mut Launch, kernel: &Kernel) {
        let fits_some_gpu = |bytes: u64| bytes <= Limits::largest_shared_per_block();
        let is_enough = |bytes| {
            fits_some_gpu(bytes) && launch.dynamic_shared.value.is_none_or(|asked| asked <= bytes)
        };
        if kernel.name.contains('?') && self.program.sets_attributes {
            (launch.shared_opt_in, launch.large_cluster_opt_in) =
                (Setting::Unknown, Setting::Unknown);
        } else if self.depends_on_device()
            && match launch.shared_opt_in {
                Setting::Set(bytes) => is_enough(bytes),
                Setting::Unknown => launch.dynamic_shared.value.is_none_or(fits_some_gpu),
                Setting::Unset => false,
            }
        {
            (launch.shared_opt_in, launch.dynamic_shared.value) = (Setting::Unknown, None);
        }
    }

    fn unpacked(&mut self, arguments: Arguments, instance: Option<&Instance>) -> Vec<Typed> {
        let (array, instance) = match (arguments, instance) {
            (Arguments::Given(given), _) => return given,
            (Arguments::Packed(array), Some(instance)) => (array, instance),
            (Arguments::Packed(array), None) => {
                // Each points to an argument, which the kernel gets by value.
                let slots = array
                    .pointer()
                    .and_then(|array| self.contents(array.block.id))
                    .unwrap_or_default();
                let held = slots
                    .pointers()
                    .filter_map(|slot| self.contents(slot.block.id))
                    .collect::<Vec<_>>();
                return held
                    .iter()
                    .flat_map(|it| it.pointers())
                    .map(|it| Typed::new(Ty::Unknown, Value::Pointer(it.clone())))
                    .collect();
            }
        };
        let parameters = instance.function.parameters.iter().enumerate();
        let each = parameters.map(|(index, parameter)| {
            let ty = self.within(instance.frame(), |this| this.resolve(&parameter.ty));
            let slot = self.advance(&array, &Ty::SIZE, &Value::Int(Int::of(index as u64)), Op::Add);
            Typed::place(ty, self.load(&Typed::place(Ty::Void.pointer(), slot)))
        });
        each.collect()
    }

    /// A kernel that is out of view, or that was run often enough, may write to all that it gets.
    pub(super) fn skip_kernel(&mut self, arguments: &[Typed], is_in_view: bool, call: &Call) {
        let mut roots: Vec<Value> =
            self.blocks.on_device.values().cloned().map(Value::Pointer).collect();
        for argument in arguments {
            let value = self.load(argument);
            if let (Value::Pointer(pointer), false) = (&value, is_in_view) {
                let described = self.describe(pointer, argument.span);
                let kind = self.state.machine.kernel_access(&described).filter(|_| {
                    argument.ty != Ty::Unknown || pointer.block.space.is_cuda_allocation()
                });
                self.report(kind.map(|kind| Fault {
                    is_certain: false,
                    kernel: Some(call.name.clone()),
                    ..Fault::new(call, kind)
                }));
            }
            let inside = argument
                .value
                .pointer()
                .filter(|_| argument.ty.class().is_some())
                .and_then(|it| self.contents(it.block.id));
            roots.extend(
                inside.iter().flat_map(|contents| contents.values()).cloned().chain([value]),
            );
        }
        roots.retain(|root| root.pointer().is_none_or(|it| it.block.space != Space::Stack));
        let reached = self.reachable(&roots);
        for id in reached.iter().copied().filter(|_| is_in_view) {
            self.edit(id, |contents, _| contents.forget_numbers());
        }
        self.erase(reached.into_iter().filter(|_| !is_in_view));
    }

    /// The launch under inputs for which the code's own caps give sizes that CUDA refuses.
    fn witnessed(
        &mut self,
        launch: &Launch,
        configuration: &Configuration,
        kernel: &Kernel,
    ) -> Option<Launch> {
        let Configuration { grid, block, shared, .. } = configuration;
        let threads = kernel.bounds.thread_limit().unwrap_or(u64::MAX).min(MAX_THREADS_PER_BLOCK);
        let shared_limit = match launch.shared_opt_in {
            Setting::Unset => DEFAULT_SHARED_BYTES,
            Setting::Set(bytes) => bytes,
            Setting::Unknown => u64::MAX,
        };
        let each = block
            .iter()
            .zip(MAX_BLOCK)
            .chain(grid.iter().zip(MAX_GRID).skip(1))
            .chain([(shared, shared_limit)]);
        let mut limits = each
            .map(|(size, limit)| (vec![size.value], limit))
            .chain([(block.iter().map(|it| it.value).collect(), threads)]);
        let (factors, witness) = limits.find_map(|(factors, limit)| {
            Some((factors.clone(), self.exceeding(&factors, limit)?))
        })?;
        let under = |size: &Size, witness: &Witness| {
            let value =
                self.value_under(witness, &size.value).filter(|_| factors.contains(&size.value));
            Extent {
                value: size.extent.value.or(value.and_then(|value| value.try_into().ok())),
                ..size.extent.clone()
            }
        };
        Some(Launch {
            grid: grid.each_ref().map(|size| under(size, &witness)),
            block: block.each_ref().map(|size| under(size, &witness)),
            dynamic_shared: if factors.contains(&shared.value) {
                under(shared, &witness)
            } else {
                launch.dynamic_shared.clone()
            },
            witness: Some(self.in_words(&witness)),
            ..launch.clone()
        })
    }
}
