//! What reads each value.

use super::{Definition, Ssa, ValueId};
use crate::ptx::Body;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// As an input or as its guard.
    Instruction(u32),
    /// A phi or a select.
    Value(ValueId),
}

#[derive(Clone, Debug)]
pub struct Uses {
    /// Where the users of each value start, and then their number.
    starts: Vec<u32>,
    users: Vec<User>,
}

impl Uses {
    pub fn new(ssa: &Ssa, body: &Body) -> Self {
        let mut starts = vec![0; ssa.values.len() + 1];
        each_use(ssa, body, |value, _| starts[value.index()] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut users = vec![User::Instruction(0); total as usize];
        each_use(ssa, body, |value, user| {
            starts[value.index()] -= 1;
            users[starts[value.index()] as usize] = user;
        });
        Self { starts, users }
    }

    pub fn of(&self, value: ValueId) -> &[User] {
        &self.users[self.starts[value.index()] as usize..self.starts[value.index() + 1] as usize]
    }
}

impl Ssa {
    /// For each value, whether anything reads it.
    pub fn read_values(&self, body: &Body) -> Vec<bool> {
        let mut is_read = vec![false; self.values.len()];
        each_use(self, body, |value, _| is_read[value.index()] = true);
        self.returned.iter().for_each(|returned| is_read[returned.2.index()] = true);
        is_read
    }
}

fn each_use(ssa: &Ssa, body: &Body, mut visit: impl FnMut(ValueId, User)) {
    let mut visit = |value, user| {
        if value != ValueId::UNDEFINED {
            visit(value, user);
        }
    };
    for (index, instruction) in body.instructions.iter().enumerate() {
        let user = User::Instruction(index as u32);
        ssa.inputs(body, instruction).for_each(|(_, value)| visit(value, user));
        visit(ssa.guard(index), user);
    }
    for id in ssa.ids() {
        match ssa.value(id).definition {
            Definition::Select { instruction, new, old } => {
                let guard = ssa.guard(instruction as usize);
                [new, old, guard].into_iter().for_each(|value| visit(value, User::Value(id)));
            }
            Definition::Phi(phi) => {
                ssa.phis[phi as usize]
                    .inputs
                    .iter()
                    .for_each(|input| visit(input.1, User::Value(id)));
            }
            _ => {}
        }
    }
}
