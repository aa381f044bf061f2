//! The sizes that a launch is tried with besides the ample ones: those that leave a block partly filled, so
//! that some threads miss those that have no work; wide blocks; and the values of a divisor.

use rustc_hash::FxHashMap;

use super::Run;
use super::blocks::{ODD_BLOCK, SPARE_THREADS};
use super::subject::Subject;
use crate::block::WARP;
use crate::block::search::{self, Choice, Inputs, Outline, Setup};
use crate::model::{ThreadCheck, ThreadChecks, ThreadFault, volume};
use crate::symbolic::{Node, Op, Problem, Source, Term};
use crate::text::grouped;

/// An overrun beside them shows that the kernel is not meant for the sizes that were tried.
fn are_races(faults: &[ThreadFault]) -> bool {
    !faults.is_empty() && faults.iter().all(|it| it.check == ThreadCheck::SharedRace)
}

impl Subject<'_, '_> {
    /// Adds what the host shows to the choices that a run's own tests gave.
    pub(super) fn complete_choices(&self, run: &mut Run, setup: Setup) {
        let choices = &mut run.leads.partial_blocks;
        if !run.regions.has_shared && run.waits == 0 {
            choices.clear();
        } else if setup.inputs == Inputs::Ample {
            choices.retain(|it| self.given.is_launched || !it.is_remote);
            choices.extend(self.rounded_block(setup));
            if choices.is_empty() && run.guards.has_bounded_grid {
                choices.extend(self.small_count());
            }
        }
    }

    /// `None` if the host would not launch it so.
    pub(super) fn chosen(&self, setup: Setup) -> Option<FxHashMap<Term, i128>> {
        let mut chosen = FxHashMap::default();
        if let Some(inputs) = self.inputs.get(&setup.block) {
            let own = self.terms.symbols(&self.given.block).into_iter();
            chosen.extend(own.filter_map(|symbol| Some((symbol, inputs.get(symbol)?))));
        }
        if let Some((position, Some(value))) = self.divisor {
            let symbol = self.given.symbols[position as usize];
            chosen.insert(symbol, value.into());
            let problem = Problem::for_witness(self.terms, &self.given.host, &[symbol])?;
            problem.with_fixed(|it| chosen.get(&it).copied()).near(|_| 1)?;
            self.given.host.range(self.terms, symbol).contains(value.into()).then_some(())?;
        }
        if let Inputs::Partial(choice @ Choice { parameter, value, .. }) = setup.inputs {
            let symbol = self.given.symbols[parameter as usize];
            chosen.insert(symbol, value.into());
            let mut others = self.terms.symbols(&self.given.grid[..1]);
            others.retain(|it| {
                self.small_count().is_some_and(|it| it == choice) && !chosen.contains_key(it)
            });
            chosen.extend(others.into_iter().map(|it| (it, 1)));
            let symbols = [symbol];
            let problem =
                Problem::for_witness(self.terms, &self.given.host, &symbols).or_else(|| {
                    Problem::new(self.terms, &self.given.host, &symbols)
                        .filter(|_| choice.is_remote)
                })?;
            problem.with_fixed(|it| chosen.get(&it).copied()).near(|_| 1)?;
            self.given.host.range(self.terms, symbol).contains(value.into()).then_some(())?;
        }
        Some(chosen)
    }

    /// For a grid whose count is a product, or comes from unseen code: one factor is small, and the others are 1.
    fn small_count(&self) -> Option<Choice> {
        let of_block = self.terms.symbols(&self.given.block);
        let symbol = self
            .terms
            .symbols(&self.given.grid[..1])
            .into_iter()
            .find(|it| !of_block.contains(it))?;
        let parameter = self.given.symbols.iter().position(|it| *it == symbol)? as u32;
        let value = WARP as i64 - i64::from(SPARE_THREADS);
        let is_size = matches!(self.terms.source(symbol), Some(Source::Input | Source::Unknown));
        let mut is_product = true;
        self.terms.walk(self.given.grid[0], &mut |_, node| {
            is_product &=
                !matches!(node, Node::Apply(Op::Div, _, by) if self.terms.exact(by).is_none());
            is_product
        });
        (is_size && is_product && self.given.is_launched).then_some(Choice {
            parameter,
            offset: 0,
            value,
            is_remote: true,
        })
    }

    /// An input from which the host rounds up to this block, with a value that leaves threads to spare.
    fn rounded_block(&self, setup: Setup) -> Option<Choice> {
        let (chosen, extent) = (self.chosen(setup)?, self.given.block[0]);
        let [symbol] = self.terms.symbols(&[extent])[..] else { return None };
        let value = chosen.get(&symbol)? - i128::from(SPARE_THREADS);
        let parameter = self.given.symbols.iter().position(|it| *it == symbol)? as u32;
        let is_rounded = (1..setup.block[0].into()).contains(&value)
            && self.terms.evaluate(extent, &|_| Some(value))? == setup.block[0].into();
        is_rounded.then_some(Choice { parameter, offset: 0, value: value as i64, is_remote: false })
    }

    /// What fails if the host makes the block as wide as an input that is no whole number of warps.
    pub(super) fn odd_block_faults(
        &mut self,
        checks: ThreadChecks,
        outline: Outline,
    ) -> Option<Vec<ThreadFault>> {
        let inputs = self.inputs.get(&ODD_BLOCK)?;
        let [symbol] = self.terms.symbols(&self.given.block)[..] else { return None };
        let parameter = self.given.symbols.iter().position(|it| *it == symbol)? as u32;
        let value = inputs.get(symbol)?.try_into().ok()?;
        let condition = self.condition(Choice { parameter, offset: 0, value, is_remote: true });
        let wanted =
            [ThreadCheck::WarpMask, ThreadCheck::UninitializedShared, ThreadCheck::OutOfBounds];
        let checks = wanted.into_iter().filter(|it| checks.has(*it)).collect();
        let outline = Outline { block: Some(ODD_BLOCK), may_skip_barrier: false, ..outline };
        let mut faults = search::check(self, &outline, checks).faults;
        for fault in &mut faults {
            fault.grounds.is_threshold = true;
            fault.grounds.condition.get_or_insert(condition.as_str().into());
        }
        Some(faults)
    }

    /// A small block would clear the kernel of a race between warps, or between the rounds of a loop.
    pub(super) fn races_in_wide_blocks(
        &mut self,
        checks: ThreadChecks,
        outline: &Outline,
        capped: Option<[u32; 3]>,
    ) -> Option<Vec<ThreadFault>> {
        let is_wide = |block: &[u32; 3]| volume(*block) > WARP as u64;
        let is_due = capped.is_some() || self.counts_warps && !outline.usual.iter().all(is_wide);
        if !is_due || outline.block.is_some() || !checks.has(ThreadCheck::SharedRace) {
            return None;
        }
        let [usual, rare] = [&outline.usual, &outline.rare]
            .map(|all| all.iter().copied().filter(is_wide).collect());
        let outline = Outline { block: capped, usual, rare, may_skip_barrier: false, ..*outline };
        let checks = [ThreadCheck::SharedRace, ThreadCheck::OutOfBounds].into_iter().collect();
        Some(search::check(self, &outline, checks).faults).filter(|all| are_races(all))
    }

    /// Where threads divide their index by an input, as to find their row, a race stands if each width shows it.
    pub(super) fn races_for_any_divisor(
        &mut self,
        checks: ThreadChecks,
        outline: &Outline,
    ) -> Option<Vec<ThreadFault>> {
        const WIDTHS: [i64; 2] = [16, 64];
        let (parameter, _) = self.divisor.filter(|_| checks.has(ThreadCheck::SharedRace))?;

        let checks = [ThreadCheck::SharedRace, ThreadCheck::OutOfBounds].into_iter().collect();
        let mut shown = Vec::new();
        for value in WIDTHS {
            self.divisor = Some((parameter, Some(value)));
            let faults = search::check(self, outline, checks).faults;
            self.divisor = Some((parameter, None));
            if !are_races(&faults) {
                return None;
            }
            let condition =
                self.condition(Choice { parameter, offset: 0, value, is_remote: false });
            shown = faults;
            for fault in &mut shown {
                (fault.grounds.inputs, fault.grounds.condition) =
                    (true, Some(condition.as_str().into()));
            }
        }
        Some(shown)
    }

    pub(super) fn condition(&self, choice: Choice) -> String {
        let name = self.terms.name(self.given.symbols[choice.parameter as usize]);
        let name = name.map_or("the size".into(), |name| format!("`{name}`"));
        let is_product = self.small_count() == Some(choice)
            && self.terms.symbols(&self.given.grid[..1]).len() > 1;
        let others = if is_product { " and the grid's other sizes are 1" } else { "" };
        format!("when {name} is {}{others}", grouped(choice.value.unsigned_abs()))
    }
}
