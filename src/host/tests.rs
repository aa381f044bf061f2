use super::*;
use crate::model::host::{Deallocator, FaultKind, Space};
use crate::source::Location;

fn call() -> Call {
    Call::new("call", Location::whole("program".into()))
}

#[test]
fn raw_addresses_lead_to_the_faults_of_their_blocks() {
    let (mut machine, mut addresses) = (Machine::new(), Addresses::default());
    addresses.allocate(&mut machine, 0x1000, 256, Space::Device, &call());
    let mut free = |address| {
        let pointer = addresses.find(address).unwrap();
        machine.free(&pointer, Deallocator::Device, &call()).map(|fault| fault.kind)
    };
    assert!(matches!(free(0x1010), Some(FaultKind::InteriorFree(_))));
    assert_eq!(free(0x1000), None);
    assert!(matches!(free(0x1000), Some(FaultKind::DoubleFree { .. })));
    assert_eq!(addresses.find(0x1100), None);
}

#[test]
fn ended_blocks_are_forgotten_and_live_ones_kept() {
    let (mut machine, mut addresses) = (Machine::new(), Addresses::default());
    addresses.allocate(&mut machine, 8, 8, Space::Pinned, &call());
    for address in (1..100_000).map(|index| index * 256) {
        addresses.allocate(&mut machine, address, 256, Space::Device, &call());
        machine.free(&addresses.find(address).unwrap(), Deallocator::Device, &call());
    }
    assert!(machine.allocations.len() < 40_000);
    assert_eq!(addresses.find(9).unwrap().block.space, Space::Pinned);
}
