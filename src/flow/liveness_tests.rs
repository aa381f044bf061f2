//! Holds liveness against a naive solver, on random programs that it interprets for itself.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Blocks, Liveness};
use crate::ptx;

/// More than 64, so that the solver takes several rounds.
const REGISTERS: usize = 150;

#[derive(Clone, Debug)]
enum Step {
    Add { to: usize, from: [usize; 2] },
    Store(usize),
    Jump(usize),
    Table([usize; 2]),
    Return,
}

type Program = Vec<(bool, Step)>;

fn programs() -> impl Strategy<Value = Program> {
    (1..120_usize, 2..=REGISTERS).prop_flat_map(|(length, registers)| {
        let (register, label) = (|| 0..registers, || 0..=length);
        let step = prop_oneof![
            12 => (register(), [register(), register()]).prop_map(|(to, from)| Step::Add { to, from }),
            2 => register().prop_map(Step::Store),
            4 => label().prop_map(Step::Jump),
            1 => [label(), label()].prop_map(Step::Table),
            1 => Just(Step::Return),
        ];
        proptest::collection::vec((proptest::bool::weighted(0.4), step), length)
    })
}

fn text(program: &Program) -> String {
    let lines = program.iter().enumerate().map(|(index, (is_guarded, step))| {
        let guard = if *is_guarded { "@%p" } else { "" };
        let (list, instruction) = match step {
            Step::Add { to, from: [a, b] } => {
                (String::new(), format!("add.u32 %r{to}, %r{a}, %r{b}"))
            }
            Step::Store(from) => (String::new(), format!("st.u32 [0], %r{from}")),
            Step::Jump(to) => (String::new(), format!("bra L{to}")),
            Step::Table([a, b]) => {
                (format!("T{index}: .branchtargets L{a}, L{b};"), format!("brx.idx 0, T{index}"))
            }
            Step::Return => (String::new(), "ret".into()),
        };
        format!("L{index}: {list} {guard} {instruction};\n")
    });
    let lines: String = lines.collect();
    format!(".entry k {{ .reg .pred %p; .reg .b32 %r<{REGISTERS}>;\n{lines} L{}: }}", program.len())
}

/// The numbered registers live after each step, by iterating until nothing changes.
fn naive(program: &Program) -> Vec<BTreeSet<usize>> {
    let mut before = vec![BTreeSet::new(); program.len() + 1];
    let mut after = vec![BTreeSet::new(); program.len()];
    loop {
        let earlier = before.clone();
        for (index, (is_guarded, step)) in program.iter().enumerate().rev() {
            let mut next = match step {
                Step::Jump(to) => vec![*to],
                Step::Table(targets) => targets.to_vec(),
                Step::Return => vec![],
                _ => vec![index + 1],
            };
            next.extend(is_guarded.then_some(index + 1));
            after[index] = next.iter().flat_map(|&next| before[next].iter().copied()).collect();
            before[index] = after[index].clone();
            match step {
                Step::Add { to, from } => {
                    before[index].retain(|register| register != to || *is_guarded);
                    before[index].extend(from);
                }
                Step::Store(from) => _ = before[index].insert(*from),
                _ => {}
            }
        }
        if before == earlier {
            return after;
        }
    }
}

fn solved(program: &Program, steps: usize) -> Vec<BTreeSet<usize>> {
    let text = text(program);
    let (modules, _) = ptx::parse(&text);
    let (body, faults) = modules[0].body(&modules[0].functions[0]);
    assert_eq!(faults, []);
    let liveness = Liveness::within(steps, &body, &Blocks::of(&body));
    let counts = liveness.pressure(|_| 1);
    (0..program.len() as u32)
        .map(|index| {
            assert_eq!(liveness.live_after(index).count(), counts[index as usize] as usize);
            let names =
                liveness.live_after(index).map(|register| body.registers[register as usize].name);
            names.filter_map(|name| name[2..].parse().ok()).collect()
        })
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn liveness_matches_a_naive_solver(program in programs()) {
        prop_assert_eq!(solved(&program, usize::MAX), naive(&program));
    }

    #[test]
    fn widened_ranges_cover_every_value_that_was_set(steps in programs()) {
        let set_all = (0..REGISTERS).map(|to| (false, Step::Add { to, from: [0, 0] }));
        let moved = |label: usize| label + REGISTERS;
        let program: Program = set_all.chain(steps.into_iter().map(|(is_guarded, step)| (is_guarded, match step {
            Step::Jump(to) => Step::Jump(moved(to)),
            Step::Table(targets) => Step::Table(targets.map(moved)),
            other => other,
        }))).collect();
        for (widened, exact) in solved(&program, 0).iter().zip(naive(&program)) {
            prop_assert!(widened.is_superset(&exact));
        }
    }
}
