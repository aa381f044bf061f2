//! Does to one function roughly what ptxas does, and keeps a [`Profile`] of what came out.
//!
//! Its values are coalesced into variables and folded, its short branches predicated and its small
//! loops unrolled. Its blocks are then scheduled twice: to save registers, and to hide latency.
//!
//! Each threshold names its experiment. A *probe* is a function of `benches/fit/probes.py`, run on
//! ptxas 13.0 for sm_90. A *sweep* changes the number and runs `benches/fit/fit.py --plain`, whose
//! errors are in points.

pub mod class;
mod coalesce;
mod fold;
mod frame;
mod lifetimes;
pub mod memory;
pub mod outline;
mod predicate;
mod profile;
pub mod schedule;
#[cfg(test)]
mod tests;
mod unroll;

pub use profile::Profile;
