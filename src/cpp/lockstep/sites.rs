//! Numbers the places in the code, each with the calls that lead there.

use rustc_hash::FxHashMap;

use super::Run;
use crate::block::{SiteId, Step};
use crate::cpp::sema::{Instance, Loc};
use crate::cpp::syntax::ast::TokenRange;
use crate::model::{Site, Trace};

#[derive(Default)]
pub struct Sites<'p> {
    all: Vec<Place<'p>>,
    known: FxHashMap<(Option<SiteId>, (usize, TokenRange)), SiteId>,
}

struct Place<'p> {
    at: Loc<'p>,
    function: Option<&'p Instance<'p>>,
    caller: Option<SiteId>,
}

impl<'p> Sites<'p> {
    pub fn number(
        &mut self,
        at: Loc<'p>,
        function: Option<&'p Instance<'p>>,
        caller: Option<SiteId>,
    ) -> SiteId {
        *self.known.entry((caller, at.key())).or_insert_with(|| {
            self.all.push(Place { at, function, caller });
            SiteId(self.all.len() as u32 - 1)
        })
    }

    /// What happens in the library stands at the user's call.
    pub fn trace(&self, site: SiteId) -> Trace {
        let place = |site: SiteId| &self.all[site.0 as usize];
        let chain = std::iter::successors(Some(place(site)), |it| it.caller.map(place));
        let mut own = chain.filter(|it| !it.at.is_library() && it.function.is_some());
        let first = own.next().unwrap_or(place(site));
        let function = first.function.map_or("", |it| it.name().as_str()).into();
        Trace {
            site: Site { function, location: first.at.location() },
            calls: own.map(|it| it.at.location()).collect(),
        }
    }
}

impl<'p> Run<'_, 'p> {
    pub(super) fn site(&mut self, at: Loc<'p>) -> SiteId {
        let (function, caller) = (self.frame().function, self.frame().site);
        self.sites.number(at, function, caller)
    }

    /// The threads in hand, at this place.
    pub(super) fn step(&mut self, at: Loc<'p>) -> Step {
        Step {
            site: self.site(at),
            threads: self.state.threads,
            path: self.state.path,
            round: self.round,
        }
    }
}
