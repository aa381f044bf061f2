//! Runs seeded random programs twice: on their registers, and on their values.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::flow::Blocks;
use crate::ptx::{self, Base, LabelKind, Op};

const MAX_STEPS: usize = 300;

fn with_form<T>(code: &str, test: impl FnOnce(&Body, &Blocks, &Ssa) -> T) -> T {
    let text = format!(
        ".version 8.0\n.target sm_80\n.func (.reg .b32 %out) f(.reg .b32 %in)\n\
         {{ .reg .b32 %r<4>; .reg .pred %p<2>;\n{code}\n}}"
    );
    let (modules, _) = ptx::parse(&text);
    let function = &modules[0].functions[0];
    let (body, faults) = modules[0].body(function);
    assert_eq!(faults, []);
    let blocks = Blocks::of(&body);
    test(&body, &blocks, &Ssa::of(function, &body, &blocks).unwrap())
}

#[test]
fn a_loop_gets_a_phi_and_a_guarded_write_a_select() {
    let code = "mov.b32 %r0, 0; mov.b32 %r1, 7;
        L: add.s32 %r0, %r0, %in; setp.lt.s32 %p0, %r0, %r1; @%p0 bra L;
        @!%p0 mov.b32 %r1, 1; st.u32 [%r0], %r1;";
    let expected = "\
b0:
  v3 = mov.b32 0
  v4 = mov.b32 7
b1:
  v2 = phi b0: v3, b1: v5
  v5 = add.s32 v2, v1
  v6 = setp.lt.s32 v5, v4
  @v6 bra L
b2:
  @!v6 v7 = mov.b32 1
  v8 = select v7, v4
  st.u32 [v5+0], v8
";
    assert_eq!(with_form(code, |body, blocks, ssa| ssa.print(body, blocks)), expected);
}

/// Any control flow, irreducible loops and reads of unwritten registers included.
fn program() -> impl Strategy<Value = String> {
    const LINES: usize = 24;
    let register = || prop::sample::select(&["%r0", "%r1", "%r2", "%r3", "%in", "%out"][..]);
    let guard = prop::sample::select(&["", "", "", "@%p0", "@!%p0", "@%p1"][..]);
    let line = (guard, 0..12, register(), register(), register(), 0..=LINES);
    prop::collection::vec(line, LINES).prop_map(|lines| {
        let line = |(index, (guard, kind, to, a, b, number))| {
            let text = match kind {
                0 => format!("mov.b32 {to}, {number}"),
                1..=3 => format!("add.s32 {to}, {a}, {b}"),
                4 => format!("add.s32 {to}, {a}, {number}"),
                5 | 6 => format!("setp.lt.s32 %p{}, {a}, {b}", number % 2),
                7 | 8 => format!("st.u32 [0], {a}"),
                9 if !str::is_empty(guard) => "ret".into(),
                _ => format!("bra L{number}"),
            };
            format!("L{index}: {guard} {text};\n")
        };
        lines.into_iter().enumerate().map(line).collect::<String>() + &format!("L{LINES}: ret;")
    })
}

fn compute(op: Op, inputs: &[i64]) -> i64 {
    match op {
        Op::Add => (inputs[0] + inputs[1]) % 101,
        Op::Setp => (inputs[0] < inputs[1]).into(),
        _ => inputs[0],
    }
}

fn target(body: &Body, branch: &Instruction) -> usize {
    let Base::Label(label) = body.operands(branch)[0].base else { panic!("no label") };
    let LabelKind::Code(index) = body.labels[label as usize].kind else { panic!("no code") };
    index as usize
}

/// What it stores, and then what it returns.
fn run_on_registers(body: &Body, argument: i64) -> Vec<i64> {
    let [out, own] = [0, 1].map(|index| body.signature_registers[index].unwrap() as usize);
    let (mut registers, mut seen, mut at) = (vec![0; body.registers.len()], Vec::new(), 0);
    registers[own] = argument;
    for _ in 0..MAX_STEPS {
        let instruction = &body.instructions[at];
        at += 1;
        let holds =
            |guard: ptx::Guard| (registers[guard.predicate as usize] != 0) != guard.is_negated;
        if !instruction.guard.is_none_or(holds) {
            continue;
        }
        let read =
            |input: &Operand| input.register().map_or(input.number, |id| registers[id as usize]);
        let inputs: Vec<i64> = body.inputs(instruction).iter().map(read).collect();
        match instruction.op() {
            Op::Ret => return [seen, vec![registers[out]]].concat(),
            Op::Branch => at = target(body, instruction),
            Op::Store => seen.push(inputs[1]),
            op => {
                registers[body.writes(instruction).next().unwrap() as usize] = compute(op, &inputs)
            }
        }
    }
    seen
}

fn run_on_values(body: &Body, blocks: &Blocks, ssa: &Ssa, argument: i64) -> Vec<i64> {
    let (mut values, mut seen, mut at) = (vec![0; ssa.values.len()], Vec::new(), 0);
    values[ssa.parameters[0].1.index()] = argument;
    let mut from = ENTRY;
    for _ in 0..MAX_STEPS {
        let (index, block) = (at, blocks.containing(at));
        if blocks.instructions(block).start == index {
            let before = values.clone();
            for phi in ssa.phis_of(block) {
                values[phi.value.index()] = before[phi.input(from).index()];
            }
        }
        (at, from) = (at + 1, block);
        let instruction = &body.instructions[index];
        let holds = |guard: ptx::Guard| (values[ssa.guard(index).index()] != 0) != guard.is_negated;
        let runs = instruction.guard.is_none_or(holds);
        let read =
            |(input, value): (&Operand, ValueId)| input.integer().unwrap_or(values[value.index()]);
        let inputs: Vec<i64> = ssa.inputs(body, instruction).map(read).collect();
        match (instruction.op(), ssa.results(body, instruction)) {
            (Op::Ret, _) if runs => {
                let returned = ssa.returned.iter().find(|returned| returned.0 == block).unwrap();
                return [seen, vec![values[returned.2.index()]]].concat();
            }
            (Op::Branch, _) if runs => at = target(body, instruction),
            (Op::Store, _) if runs => seen.push(inputs[1]),
            (op, &[result]) => {
                values[result.index()] = compute(op, &inputs);
                if let Some(select) = ssa.select_after(result)
                    && let Definition::Select { new, old, .. } = ssa.value(select).definition
                {
                    values[select.index()] = values[if runs { new } else { old }.index()];
                }
            }
            _ => {}
        }
    }
    seen
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn values_compute_what_registers_do(code in program(), argument in 0..100_i64) {
        with_form(&code, |body, blocks, ssa| {
            let expected = run_on_registers(body, argument);
            assert_eq!(run_on_values(body, blocks, ssa, argument), expected, "{}", ssa.print(body, blocks));
        });
    }

    #[test]
    fn a_definition_dominates_its_uses(code in program()) {
        with_form(&code, |body, blocks, ssa| {
            let uses = Uses::new(ssa, body);
            for value in ssa.ids() {
                let above = |block| block == ENTRY || ssa.dominators.dominates(ssa.value(value).block, block);
                for &user in uses.of(value) {
                    let is_dominated = match user {
                        User::Instruction(index) => above(blocks.containing(index as usize)),
                        User::Value(user) => match ssa.value(user).definition {
                            Definition::Phi(phi) => (ssa.phis[phi as usize].inputs.iter())
                                .all(|&(from, input)| input != value || above(from)),
                            _ => above(ssa.value(user).block),
                        },
                    };
                    assert!(is_dominated, "{value:?} at {user:?} in\n{}", ssa.print(body, blocks));
                }
            }
        });
    }
}
