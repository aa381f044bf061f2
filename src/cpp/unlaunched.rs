//! Runs a kernel that no code in view launches, with what its user has said of its launch.

use super::checks::{Checks, Findings, key_of};
use super::eval::{Arguments, Context, Evaluator, Int, Sizes, Start};
use super::sema::Instance;
use super::summary::Effects;
use super::{Request, StatedArgument, StatedLaunch};
use crate::host::Machine;
use crate::model::host::Space;
use crate::symbolic::{Range, Source};
use crate::target::limits::{MAX_BLOCK, MAX_GRID};

pub fn run<'p>(
    context: Context<'_, 'p>,
    kernel: &'p Instance<'p>,
    request: Request,
    findings: &mut Findings,
) {
    let sema = context.sema;
    if sema.definition(kernel).is_none() {
        return;
    }
    findings.visit(sema, kernel);
    for (survey, archs) in context.surveys.for_each_pass(sema, kernel) {
        findings.add_kernel(&survey, archs);
    }
    let stated = (request.launch_of)(&context.surveys.of(sema, kernel, None).kernel);
    let mut evaluator = Evaluator::new(context, Machine::running(), None, sema.loc_of(kernel));
    let (given, extents) =
        (arguments(&mut evaluator, kernel, &stated), sizes(&mut evaluator, &stated));
    let faults = findings.run_threads(&mut evaluator, kernel, &given, &extents);
    findings.hazards.entry(key_of(sema, kernel)).or_default().thread_faults = faults;

    let effects = context.summaries.of(sema, sema.on_device(kernel, None), None).effects;
    if !effects.intersects(Effects::USES_HEAP | Effects::LAUNCHES) {
        return;
    }
    let mut checks = Checks::new(findings, Start::Function);
    let mut evaluator =
        Evaluator::new(context, Machine::running(), Some(&mut checks), sema.loc_of(kernel));
    let (given, extents) = (evaluator.inputs_for(kernel), sizes(&mut evaluator, &stated));
    let is_complete = evaluator.run_kernel(kernel, &given, &extents, None).is_some();
    drop(evaluator);
    checks.finish();
    if !is_complete {
        findings.give_up(sema, kernel);
    }
}

fn arguments<'p>(
    evaluator: &mut Evaluator<'_, 'p>,
    kernel: &'p Instance<'p>,
    launch: &StatedLaunch,
) -> Arguments<'p> {
    let mut all = evaluator.inputs_for(kernel);
    if all.len() != launch.arguments.len() {
        return all;
    }
    for ((value, node), stated) in all.iter_mut().zip(&launch.arguments) {
        match *stated {
            StatedArgument::Integer(number)
                if let Some(width) = node.ty.width().filter(|_| node.ty.is_integral()) =>
            {
                *value = evaluator.constant(width.wrap(number.into()));
            }
            StatedArgument::Buffer { bytes } if node.ty.pointee().is_some() => {
                let size = evaluator.terms.constant(bytes);
                *value = evaluator.new_block(Space::Device, Some(size), None).into();
            }
            _ => {}
        }
    }
    all
}

fn sizes<'p>(evaluator: &mut Evaluator<'_, 'p>, launch: &StatedLaunch) -> Sizes<'p> {
    let mut size = |stated: Option<u64>, least: i128, most: u64| {
        let term = match stated {
            Some(stated) => evaluator.terms.constant(stated),
            None => evaluator.terms.symbol(Source::Unknown, Range::between(least, most.into())),
        };
        Int { term, set_at: None, made_at: None }
    };
    let [grid, block] =
        [(launch.grid, MAX_GRID), (launch.block, MAX_BLOCK)].map(|(stated, most)| {
            std::array::from_fn(|axis| size(stated.map(|it| it[axis]), 1, most[axis]))
        });
    Sizes { grid, block, shared: size(launch.shared, 0, u32::MAX.into()) }
}
