//! What machine code shows of the features that ptxas may leave out.

use super::routines::Routine;
use crate::model::{Dropped, Feature, Hazards};
use crate::sass::{Event, Function, Op};

pub fn add(function: &Function, own: &Routine, hazards: &mut Option<Hazards>) {
    let place = |event: &Event| function.locate(event.offset);
    if let Some(trade) = own.events.iter().find(|event| event.op == Op::TradeRegisters) {
        hazards.get_or_insert_default().features.push((Feature::Setmaxnreg, place(trade).clone()));
    }
    let events: Vec<_> =
        own.events.iter().filter(|event| matches!(event.op, Op::Wgmma | Op::AwaitWgmmas)).collect();
    let starts = || (0..events.len()).filter(|&index| events[index].op == Op::Wgmma);
    let wait_after = |index: usize| events.get(index + 1).filter(|next| next.op == Op::AwaitWgmmas);
    if starts().count() < 2 || !starts().all(|index| wait_after(index).is_some()) {
        return;
    }
    // A wait that ptxas added has the place of its `wgmma`, and one that the source asks for its own.
    let is_added = |&index: &usize| {
        wait_after(index).is_some_and(|wait| place(wait).origin == place(events[index]).origin)
    };
    if let Some(index) = starts().find(is_added) {
        let location = place(events[index]).clone();
        let dropped =
            Dropped { feature: Feature::WgmmaPipeline, location, function: None, cause: None };
        hazards.get_or_insert_default().dropped.push(dropped);
    }
}
