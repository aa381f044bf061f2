//! Follows pointers from the device heap.

use super::calls::Calls;
use super::code::Locate;
use crate::model::{Hazards, Param};
use crate::ptx::Module;

pub struct Pointers;

pub fn analyse(_: &Module, _: &Calls, _: Vec<u32>, _: Locate) -> Pointers {
    Pointers
}

impl Pointers {
    pub fn gaps(&self) -> Vec<String> {
        Vec::new()
    }

    pub fn describe(&self, _: u32, _: &mut Hazards, _: &mut [Param]) {}
}
