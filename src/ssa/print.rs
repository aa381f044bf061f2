//! The form as text, for tests and for debugging.

use std::fmt::Write;

use super::{Definition, ENTRY, Ssa, ValueId};
use crate::flow::Blocks;
use crate::ptx::{Base, Body, Operand};

impl Ssa {
    pub fn print(&self, body: &Body, blocks: &Blocks) -> String {
        let mut text = String::new();
        for (block, range) in blocks.all().filter(|(block, _)| blocks.cfg.is_reachable(*block)) {
            writeln!(text, "b{block}:").unwrap();
            for phi in self.phis_of(block) {
                let input = |&(from, value): &(u32, ValueId)| match from {
                    ENTRY => format!("entry: {}", name(value)),
                    _ => format!("b{from}: {}", name(value)),
                };
                let inputs: Vec<_> = phi.inputs.iter().map(input).collect();
                writeln!(text, "  {} = phi {}", name(phi.value), inputs.join(", ")).unwrap();
            }
            range.for_each(|index| self.print_instruction(&mut text, body, index));
        }
        text
    }

    fn print_instruction(&self, text: &mut String, body: &Body, index: usize) {
        let instruction = &body.instructions[index];
        let results = self.results(body, instruction);
        let mut line = String::new();
        if let Some(guard) = instruction.guard {
            let sign = if guard.is_negated { "!" } else { "" };
            line += &format!("@{sign}{} ", name(self.guard(index)));
        }
        if !results.is_empty() {
            line += &results.iter().copied().map(name).collect::<Vec<_>>().join(", ");
            line += " = ";
        }
        let inputs: Vec<_> =
            self.inputs(body, instruction).map(|input| operand(body, input)).collect();
        writeln!(
            text,
            "  {}",
            format!("{line}{} {}", instruction.text, inputs.join(", ")).trim_end()
        )
        .unwrap();
        for select in results.iter().filter_map(|&result| self.select_after(result)) {
            if let Definition::Select { new, old, .. } = self.value(select).definition {
                writeln!(text, "  {} = select {}, {}", name(select), name(new), name(old)).unwrap();
            }
        }
    }
}

fn name(value: ValueId) -> String {
    if value == ValueId::UNDEFINED { "undefined".into() } else { format!("v{}", value.index()) }
}

fn operand(body: &Body, (operand, value): (&Operand, ValueId)) -> String {
    let base = match operand.base {
        Base::Register(_) => name(value),
        Base::Integer => return operand.number.to_string(),
        Base::Label(label) => body.labels[label as usize].name.to_string(),
        Base::Variable(variable) => body.variables[variable as usize].name.into(),
        other => format!("{other:?}"),
    };
    if operand.is_address { format!("[{base}+{}]", operand.number) } else { base }
}
