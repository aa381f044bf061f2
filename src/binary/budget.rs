//! Caps on what a file may unpack to.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Fault;
use crate::text::{GIB, MIB, size};

pub const MAX_IMAGE_BYTES: u64 = GIB;
pub const MAX_MEMBER_BYTES: u64 = 4 * GIB;
/// A file may unpack to this much plus a multiple of its size. Real libraries reach 20 times.
const FREE_BYTES: u64 = 256 * MIB;
const MAX_RATIO: u64 = 256;

/// Charged with each size that a file claims, before any memory is taken for it.
#[derive(Debug)]
pub struct Budget {
    limit: u64,
    used: AtomicU64,
}

impl Budget {
    pub fn for_file(bytes: usize) -> Self {
        Self { limit: FREE_BYTES + MAX_RATIO * bytes as u64, used: AtomicU64::new(0) }
    }

    pub fn charge(&self, bytes: u64) -> Result<(), Fault> {
        self.used.fetch_add(bytes.min(MAX_MEMBER_BYTES), Ordering::Relaxed);
        self.check()
    }

    pub fn check(&self) -> Result<(), Fault> {
        if self.used.load(Ordering::Relaxed) <= self.limit {
            return Ok(());
        }
        Err(format!(
            "it would decompress to more than the limit of {} plus {MAX_RATIO} times its size",
            size(FREE_BYTES)
        ))
    }
}

/// Refuses a part that claims to unpack to more than `limit`.
pub fn within(bytes: u64, limit: u64) -> Result<(), Fault> {
    if bytes <= limit {
        return Ok(());
    }
    Err(format!("it unpacks to {}, over the limit of {}", size(bytes), size(limit)))
}

pub fn buffer(bytes: u64) -> Result<Vec<u8>, Fault> {
    let mut buffer = Vec::new();
    buffer
        .try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX))
        .map_err(|_| format!("its {} do not fit in memory", size(bytes)))?;
    Ok(buffer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_add_up_until_they_pass_the_limit() {
        let budget = Budget::for_file(1024);
        assert_eq!(budget.charge(FREE_BYTES), Ok(()));
        assert_eq!(budget.charge(MAX_RATIO * 1024), Ok(()));
        assert!(budget.charge(1).is_err() && budget.check().is_err());
        assert!(buffer(u64::MAX).is_err());
    }
}
