//! Which accesses of a block are ordered by its synchronisation.
//!
//! A barrier of the whole block orders all that came before it, so only what has happened since the
//! last one is kept. A query follows those links forwards from the earlier access. Most kernels ask
//! few, since only two threads that touch one address between two barriers need to.

use std::cell::Cell;

use super::{Mask, WARP};

/// A query that has followed this many links answers that there is an order.
const MAX_LINKS: usize = 512;

/// The number of links that had been made.
pub(super) type Time = u32;

/// One phase of a barrier: those who pass it come after those who arrived.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Token(u32);

enum Link {
    /// In each warp, these lanes wait for each other.
    Warps(Mask),
    Arrive(Mask, Token),
    Pass(Mask, Token),
}

#[derive(Default)]
pub(super) struct Order {
    /// All that happened before this is ordered before all that happens from now on.
    floor: Time,
    links: Vec<Link>,
    tokens: u32,
    pub work: Cell<u64>,
}

impl Order {
    pub fn now(&self) -> Time {
        self.floor + self.links.len() as Time
    }

    pub fn floor(&self) -> Time {
        self.floor
    }

    pub fn order_all(&mut self) {
        self.floor = self.now() + 1;
        self.links.clear();
    }

    pub fn join_warps(&mut self, lanes: Mask) {
        self.links.push(Link::Warps(lanes));
    }

    pub fn token(&mut self) -> Token {
        self.tokens += 1;
        Token(self.tokens)
    }

    pub fn arrive(&mut self, threads: Mask, token: Token) {
        self.links.push(Link::Arrive(threads, token));
    }

    pub fn pass(&mut self, threads: Mask, token: Token) {
        self.links.push(Link::Pass(threads, token));
    }

    /// Whether what `earlier` did at `time` comes before what `later` does now.
    pub fn is_ordered(&self, earlier: usize, time: Time, later: usize) -> bool {
        if time < self.floor || earlier == later {
            return true;
        }
        let links = &self.links[(time - self.floor) as usize..];
        if let Some(Link::Warps(lanes)) = links.first()
            && earlier / WARP == later / WARP
            && lanes.contains(earlier)
            && lanes.contains(later)
        {
            return true;
        }
        let (mut reached, mut tokens) = (Mask::only(earlier), Vec::new());
        for link in links.iter().take(MAX_LINKS) {
            self.work.set(self.work.get() + 8);
            match link {
                Link::Warps(lanes) => {
                    for (warp, _) in (reached & *lanes).warps() {
                        reached.add_lanes(warp, lanes.warp(warp));
                    }
                }
                Link::Arrive(threads, token) if threads.intersects(&reached) => tokens.push(*token),
                Link::Pass(threads, token) if tokens.contains(token) => reached |= *threads,
                Link::Arrive(..) | Link::Pass(..) => {}
            }
            if reached.contains(later) {
                return true;
            }
        }
        links.len() > MAX_LINKS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_is_passed_on_from_a_warp_through_one_lane() {
        let mut order = Order::default();
        let (written, token) = (order.now(), order.token());
        order.join_warps(Mask::first(64));
        assert!(order.is_ordered(5, written, 6) && !order.is_ordered(5, written, 40));
        order.arrive(Mask::only(0), token);
        order.pass(Mask::only(40), token);
        assert!(order.is_ordered(5, written, 40) && !order.is_ordered(5, written, 41));
        assert!(!order.is_ordered(5, order.now(), 40));
    }
}
