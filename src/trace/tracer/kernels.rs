//! What is known of each kernel. It is asked for at first sight, since after a fault the driver
//! answers nothing.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use super::driver;
use super::stack::Site;
use super::system::locked;

/// Launches of one kernel, each of another shape, that the parent replays although they succeed.
const SAMPLES: usize = 4;

pub struct Kernel {
    /// Its name and attributes, as JSON.
    pub description: String,
    /// The offset and size of each parameter, if the driver tells.
    pub layout: Option<Vec<(usize, usize)>>,
    /// The handle of its module or library.
    pub owner: Option<u64>,
    /// Which of the parent's counters is its own, once it has been launched.
    pub counter: OnceLock<usize>,
    /// The stored image of what its module was made from, if that is small enough for a sample.
    pub sample_code: OnceLock<Option<u64>>,
    pub launches: AtomicU64,
    pub history: Mutex<History>,
}

#[derive(Default)]
pub struct History {
    /// Of the last launch whose stack was taken.
    pub site: Option<Arc<Site>>,
    /// The grids and blocks of the launches that have been sent as samples.
    pub shapes: [Option<[[u32; 3]; 2]>; SAMPLES],
}

/// By context and handle.
static SEEN: Mutex<BTreeMap<(u64, u64), Arc<Kernel>>> = Mutex::new(BTreeMap::new());

/// A handle can be used again once its module is unloaded.
pub fn forget_handles() {
    locked(&SEEN).clear();
}

pub fn of(context: u64, handle: u64, symbol: impl FnOnce() -> Option<String>) -> Arc<Kernel> {
    if let Some(known) = locked(&SEEN).get(&(context, handle)) {
        return known.clone();
    }
    let kernel = Kernel {
        description: driver::kernel(handle, symbol()).to_string(),
        layout: driver::parameters(handle),
        owner: driver::owner(handle),
        counter: OnceLock::new(),
        sample_code: OnceLock::new(),
        launches: AtomicU64::new(0),
        history: Mutex::default(),
    };
    locked(&SEEN).entry((context, handle)).or_insert(Arc::new(kernel)).clone()
}
