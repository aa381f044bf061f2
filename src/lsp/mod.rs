//! The language server.
//!
//! One thread owns all state and answers the client. Each check runs on a thread of its own, on a
//! snapshot of the buffers, and its result is dropped if they have changed since. Nothing here
//! runs another program.

mod actions;
mod analysis;
mod builds;
mod built;
mod client;
mod document;
mod figures;
mod findings;
mod lines;
mod names;
mod navigation;
mod pages;
mod positions;
mod publish;
mod requests;
mod server;
mod session;
mod stamp;
mod transport;

pub use server::serve;
