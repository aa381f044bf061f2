//! Finds values for symbols that pass a path's conditions, and the smallest that reach a goal.
//!
//! The conditions of real code are mostly caps, signs, equalities and divisibility. So the search
//! starts from the values wanted and repairs one broken condition at a time, and finds a threshold
//! by doubling and bisecting. Its work is bounded, and it may find nothing where something exists.

use rustc_hash::FxHashSet;

use super::{Conditions, Node, Range, Source, Term, Terms};

/// Larger problems are not attempted.
const MAX_VARIABLES: usize = 48;
const MAX_CONSTRAINTS: usize = 96;
const MAX_NUMBERS: usize = 16;
/// The operations that one problem may evaluate.
const MAX_WORK: u64 = 600_000;
/// No size that a program is given is larger.
const LARGEST_INPUT: i128 = 1 << 44;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment(Vec<(Term, i128)>);

impl Assignment {
    pub fn get(&self, symbol: Term) -> Option<i128> {
        let position = self.0.binary_search_by_key(&symbol, |entry| entry.0).ok()?;
        Some(self.0[position].1)
    }

    /// `None` if the term has a symbol that was given no value, or is undefined for these.
    pub fn value(&self, terms: &Terms, term: Term) -> Option<i128> {
        terms.evaluate(term, &|symbol| self.get(symbol))
    }

    pub fn holds(&self, terms: &Terms, condition: Term) -> bool {
        self.value(terms, condition).is_some_and(|value| value != 0)
    }

    /// Whether some part of the terms other than `spared` passes the bits of its type.
    pub fn wraps(&self, terms: &Terms, subjects: &[Term], spared: Option<Term>) -> bool {
        let mut found = false;
        for subject in subjects {
            terms.walk(*subject, &mut |term, node| {
                if let Node::Wrap(_, whole) = node {
                    found |= Some(whole) != spared
                        && self.value(terms, term) != self.value(terms, whole);
                }
                !found
            });
        }
        found
    }
}

#[derive(Clone)]
struct Constraint {
    condition: Term,
    /// Positions among the problem's variables.
    variables: Vec<usize>,
}

/// What a condition compares, and the smallest numbers that occur in it under some values.
#[derive(Default)]
struct Parts {
    comparisons: Vec<Term>,
    numbers: Vec<i128>,
}

/// Some terms, with the conditions that bear on their symbols.
#[derive(Clone)]
pub struct Problem<'t> {
    terms: &'t Terms,
    /// Oldest first, each with the range that the conditions leave it.
    variables: Vec<(Term, Range)>,
    /// The positions of those that occur in the terms themselves.
    own: Vec<usize>,
    constraints: Vec<Constraint>,
    /// The count of [`Terms::work`] at which it is given up.
    deadline: u64,
}

impl<'t> Problem<'t> {
    /// `None` if it is too large.
    pub fn new(terms: &'t Terms, conditions: &Conditions, subjects: &[Term]) -> Option<Self> {
        Self::choosing(terms, conditions, subjects, |_| true)
    }

    /// One that chooses only what a witness is free to, so its conditions must hold whatever the other
    /// symbols are. `None` if the terms themselves have another.
    pub fn for_witness(
        terms: &'t Terms,
        conditions: &Conditions,
        subjects: &[Term],
    ) -> Option<Self> {
        Self::for_witness_with(terms, conditions, subjects, None)
    }

    /// The same, with one more symbol that may be chosen.
    pub fn for_witness_with(
        terms: &'t Terms,
        conditions: &Conditions,
        subjects: &[Term],
        also: Option<Term>,
    ) -> Option<Self> {
        let is_free = |symbol| {
            Some(symbol) == also
                || matches!(
                    terms.source(symbol),
                    Some(Source::Input | Source::Query | Source::Index)
                )
        };
        if !terms.symbols(subjects).into_iter().all(is_free) {
            return None;
        }
        Self::choosing(terms, conditions, subjects, is_free)
    }

    fn choosing(
        terms: &'t Terms,
        conditions: &Conditions,
        subjects: &[Term],
        is_chosen: impl Fn(Term) -> bool,
    ) -> Option<Self> {
        let chosen_in = |term| terms.symbols_of(term).iter().copied().filter(|it| is_chosen(*it));
        let own = terms.symbols(subjects);
        let mut symbols = own.clone();
        let mut rest: Vec<_> = conditions.iter().collect();
        let mut related = Vec::new();
        while let Some(found) =
            rest.iter().position(|it| chosen_in(*it).any(|symbol| symbols.contains(&symbol)))
        {
            let condition = rest.remove(found);
            let its_symbols: Vec<Term> = chosen_in(condition).collect();
            symbols.extend(&its_symbols);
            symbols.sort_unstable();
            symbols.dedup();
            related.push((condition, its_symbols));
            if symbols.len() > MAX_VARIABLES || related.len() > MAX_CONSTRAINTS {
                return None;
            }
        }
        let positions =
            |of: &[Term]| of.iter().filter_map(|it| symbols.binary_search(it).ok()).collect();
        let constraints = related.iter().rev().map(|(condition, its)| Constraint {
            condition: *condition,
            variables: positions(its),
        });
        Some(Self {
            terms,
            variables: symbols
                .iter()
                .map(|symbol| (*symbol, conditions.range(terms, *symbol)))
                .collect(),
            own: positions(&own),
            constraints: constraints.collect(),
            deadline: terms.work() + MAX_WORK,
        })
    }

    /// The symbols of the terms themselves.
    pub fn own_symbols(&self) -> impl Iterator<Item = Term> {
        self.own.iter().map(|position| self.variables[*position].0)
    }

    /// The path's conditions that bear on them.
    pub fn conditions(&self) -> impl Iterator<Item = Term> {
        self.constraints.iter().map(|it| it.condition)
    }

    pub fn symbols(&self) -> impl Iterator<Item = Term> {
        self.variables.iter().map(|variable| variable.0)
    }

    /// The same problem, with all its work still to spend.
    pub fn afresh(&self) -> Self {
        Self { deadline: self.terms.work() + MAX_WORK, ..self.clone() }
    }

    /// The same problem with these symbols held at their values.
    pub fn with_fixed(mut self, fixed: impl Fn(Term) -> Option<i128>) -> Self {
        for (symbol, range) in &mut self.variables {
            *range = fixed(*symbol).map_or(*range, Range::of);
        }
        self.own.retain(|position| self.variables[*position].1.exact().is_none());
        self
    }

    /// The same problem with these symbols held to ranges. `None` if the conditions leave one nothing.
    pub fn within(mut self, room: impl Fn(Term) -> Option<Range>) -> Option<Self> {
        for (symbol, range) in &mut self.variables {
            if let Some(room) = room(*symbol) {
                *range = range.meet(&room)?;
            }
        }
        Some(self)
    }

    fn nearest(&self, position: usize, value: i128) -> i128 {
        let range = self.variables[position].1;
        let above = range.meet(&Range::between(value, Range::ANY.most));
        above.map_or(range.most, |above| above.least)
    }

    /// Values that pass the conditions, as near to the preferred ones as repair leaves them.
    pub fn near(&self, preferred: impl Fn(Term) -> i128) -> Option<Assignment> {
        let each = self.variables.iter().enumerate();
        let values = each
            .map(|(position, (symbol, _))| (*symbol, self.nearest(position, preferred(*symbol))));
        self.repaired(Assignment(values.collect()), &[])
    }

    /// Changes one value at a time until every condition holds. Those at `floors` may only grow.
    fn repaired(&self, mut values: Assignment, floors: &[usize]) -> Option<Assignment> {
        for _ in 0..=2 * self.constraints.len() {
            let Some(broken) =
                self.constraints.iter().find(|it| !values.holds(self.terms, it.condition))
            else {
                return Some(values);
            };
            let (mut best, parts) = (None, self.parts(broken.condition, &values));
            let had_wrapped = values.wraps(self.terms, &[broken.condition], None);
            for &position in &broken.variables {
                if self.terms.work() > self.deadline {
                    return None;
                }
                let current = values.0[position].1;
                let is_kept = floors.contains(&position);
                for candidate in self.candidates(&parts, &values, position) {
                    if is_kept && candidate < current {
                        continue;
                    }
                    values.0[position].1 = candidate;
                    let Some(distance) = self.distance(broken.condition, &values) else { continue };
                    let cost = |damage| {
                        (distance, candidate < 1, damage, is_kept, (candidate - current).abs())
                    };
                    if best.is_some_and(|(least, _, _)| cost(0) >= least) {
                        continue;
                    }
                    // An index that wraps passes its bound too, but no run gets that far.
                    if !had_wrapped && values.wraps(self.terms, &[broken.condition], None) {
                        continue;
                    }
                    let others =
                        self.constraints.iter().filter(|it| it.variables.contains(&position));
                    let damage =
                        others.filter(|it| !values.holds(self.terms, it.condition)).count();
                    let cost = cost(damage);
                    if best.is_none_or(|(least, _, _)| cost < least) {
                        best = Some((cost, position, candidate));
                    }
                }
                values.0[position].1 = current;
            }
            let ((distance, ..), position, candidate) = best?;
            if Some(distance) >= self.distance(broken.condition, &values) && distance > 0 {
                return None;
            }
            values.0[position].1 = candidate;
        }
        None
    }

    /// How many comparisons must still change for the condition to hold.
    fn distance(&self, condition: Term, values: &Assignment) -> Option<u32> {
        let sides = |a, b| [a, b].map(|side| self.distance(side, values).unwrap_or(1));
        match self.terms.node(condition) {
            Node::Apply(super::Op::And, a, b) => Some(sides(a, b).into_iter().sum()),
            Node::Apply(super::Op::Or, a, b) => sides(a, b).into_iter().min(),
            _ => Some((values.value(self.terms, condition)? == 0).into()),
        }
    }

    fn parts(&self, condition: Term, values: &Assignment) -> Parts {
        let (mut parts, mut seen) = (Parts::default(), FxHashSet::default());
        self.terms.walk(condition, &mut |term, node| {
            let is_new = seen.insert(term);
            match node {
                _ if !is_new => {}
                Node::Apply(op, ..) if op.is_comparison() => parts.comparisons.push(term),
                Node::Apply(op, ..) if op.is_logical() => {}
                _ => parts.numbers.extend(values.value(self.terms, term)),
            }
            is_new
        });
        parts.numbers.retain(|number| number.abs() < LARGEST_INPUT);
        parts.numbers.sort_unstable();
        parts.numbers.dedup();
        parts.numbers.truncate(MAX_NUMBERS);
        parts
    }

    /// Values for one variable that may mend a condition, made from its parts.
    fn candidates(&self, parts: &Parts, values: &Assignment, position: usize) -> Vec<i128> {
        let (symbol, current) = values.0[position];
        let mut found = vec![0, 1];
        for &comparison in
            parts.comparisons.iter().filter(|it| self.terms.symbols_of(**it).contains(&symbol))
        {
            if let Node::Apply(_, a, b) = self.terms.node(comparison) {
                found.extend(self.crossing(a, b, values, position).into_iter().flatten());
            }
        }
        for &number in &parts.numbers {
            found.extend([number - 1, number, number + 1]);
            for step in [number, number + 1].into_iter().filter(|step| *step > 1) {
                let below = current - current.rem_euclid(step);
                found.extend([below, below + step]);
            }
        }
        found.push((current.max(1) as u128).next_power_of_two() as i128);
        let range = self.variables[position].1;
        found.retain(|value| *value != current && range.contains(*value));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The values around that at which `a` passes `b`, if their difference is monotonic.
    fn crossing(
        &self,
        a: Term,
        b: Term,
        values: &Assignment,
        position: usize,
    ) -> Option<[i128; 4]> {
        let (symbol, range) = self.variables[position];
        let at = |term, value| {
            self.terms.evaluate(term, &|it| if it == symbol { Some(value) } else { values.get(it) })
        };
        let [fixed_a, fixed_b] = [a, b]
            .map(|side| (!self.terms.symbols_of(side).contains(&symbol)).then(|| at(side, 0)));
        let sign = |value| {
            Some(
                (fixed_a.unwrap_or_else(|| at(a, value))?
                    - fixed_b.unwrap_or_else(|| at(b, value))?)
                .signum(),
            )
        };
        let low = range.least.max(1);
        let start = sign(low)?;
        let doubled = std::iter::successors(Some(low), |value| {
            (*value < range.most.min(LARGEST_INPUT)).then(|| (value * 4).min(range.most))
        });
        let high =
            doubled.into_iter().find(|value| sign(*value).is_some_and(|sign| sign != start))?;
        let first = bisect(high / 4, high, |value| value >= low && sign(value) != Some(start));
        // A quotient stays equal to the other side for a while.
        let beyond = match sign(first + 1) {
            Some(0) => {
                bisect(first + 1, first.saturating_mul(3).min(range.most).max(first + 2), |value| {
                    sign(value) != Some(0)
                })
            }
            _ => first,
        };
        Some([first - 1, first, first + 1, beyond])
    }

    /// The smallest values found for which `goal` holds. Its symbols must be the problem's own.
    pub fn smallest(&self, goal: Term) -> Option<Assignment> {
        let is_index = |symbol| self.terms.source(symbol) == Some(Source::Index);
        let base = self.near(|symbol| (!is_index(symbol)).into())?;
        if base.holds(self.terms, goal) {
            return Some(base);
        }
        let singles = self.own.iter().filter(|_| self.own.len() > 1).map(std::slice::from_ref);
        let sizes: Vec<usize> =
            self.own.iter().copied().filter(|at| !is_index(self.variables[*at].0)).collect();
        let sizes = (2..self.own.len()).contains(&sizes.len()).then_some(&sizes[..]);
        let mut values = [&self.own[..]]
            .into_iter()
            .chain(sizes)
            .chain(singles)
            .find_map(|raised| self.raised(&base, raised, goal))
            .or_else(|| self.last_index(&base, goal))
            .or_else(|| self.last_index(&self.at_caps().filter(|it| *it != base)?, goal))?;
        // An index stays below its size, so the two can only come down together.
        let inputs: Vec<usize> =
            (0..values.0.len()).filter(|at| !is_index(values.0[*at].0)).collect();
        if self.own.iter().any(|at| !inputs.contains(at)) {
            for &position in self.own.iter().filter(|at| inputs.contains(at)) {
                let mut lowered = values.clone();
                let less = lowered.0[position].1 - 1;
                lowered.0[position].1 = self.nearest(position, less.max(base.0[position].1));
                let wanted = lowered.0[position].1;
                let repaired =
                    self.repaired(lowered, &inputs).filter(|it| it.0[position].1 == wanted);
                values = repaired.filter(|it| it.holds(self.terms, goal)).unwrap_or(values);
            }
        }
        // Raising several together may have taken some further than they need to go.
        let others = (0..values.0.len()).filter(|at| !self.own.contains(at));
        for position in self.own.iter().rev().copied().chain(others) {
            let with = |value| {
                let mut lowered = values.clone();
                lowered.0[position].1 = self.nearest(position, value);
                let own = self.constraints.iter().filter(|it| it.variables.contains(&position));
                [goal]
                    .into_iter()
                    .chain(own.map(|it| it.condition))
                    .all(|condition| lowered.holds(self.terms, condition))
                    .then_some(lowered)
            };
            let least =
                bisect(base.0[position].1 - 1, values.0[position].1, |value| with(value).is_some());
            values = with(least).unwrap_or(values);
        }
        Some(values)
    }

    /// The inputs that a check keeps small at their largest, and the first indices.
    fn at_caps(&self) -> Option<Assignment> {
        const LARGEST_CAP: i128 = 1 << 20;
        let most = |symbol| self.variables.iter().find(|it| it.0 == symbol).map(|it| it.1.most);
        self.near(|symbol| match self.terms.source(symbol) {
            Some(Source::Index) => 0,
            _ => most(symbol).filter(|most| *most <= LARGEST_CAP).unwrap_or(1),
        })
    }

    /// Takes each index as far as the conditions let it, the one of the longest stride first. That finds a
    /// goal which only the very last element reaches.
    pub fn last_index(&self, base: &Assignment, goal: Term) -> Option<Assignment> {
        let Node::Apply(super::Op::Less | super::Op::LessEqual, low, high) = self.terms.node(goal)
        else {
            return None;
        };
        let gap = |values: &Assignment| {
            Some(values.value(self.terms, high)? - values.value(self.terms, low)?)
        };
        let with = |values: &Assignment, position: usize, value| {
            let mut changed = values.clone();
            changed.0[position].1 = value;
            changed
        };
        let start = gap(base)?;
        let stride = |at: usize| Some((gap(&with(base, at, base.0[at].1 + 1))? - start, at));
        let is_index = |at: &usize| self.terms.source(self.variables[*at].0) == Some(Source::Index);
        let mut strides: Vec<_> = self
            .own
            .iter()
            .copied()
            .filter(is_index)
            .filter_map(stride)
            .filter(|it| it.0 > 0)
            .collect();
        strides.sort_unstable_by(|a, b| b.cmp(a));
        let mut values = base.clone();
        for (_, position) in strides {
            let (first, most) =
                (values.0[position].1, self.variables[position].1.most.min(LARGEST_INPUT));
            let is_refused = |value| {
                let tried = with(&values, position, value);
                let mut own = self.constraints.iter().filter(|it| it.variables.contains(&position));
                value > most || !own.all(|it| tried.holds(self.terms, it.condition))
            };
            let step = (0..64).map(|power| 1 << power).find(|step| is_refused(first + step))?;
            values.0[position].1 = bisect(first + step / 2, first + step, is_refused) - 1;
        }
        values.holds(self.terms, goal).then_some(values)
    }

    /// Raises some variables together, as little as reaches the goal.
    fn raised(&self, base: &Assignment, positions: &[usize], goal: Term) -> Option<Assignment> {
        /// What cannot be repaired at so many levels in a row seldom can be further up.
        const MAX_REFUSALS: usize = 3;
        let at_level = |level: i128| {
            let mut values = base.clone();
            for &position in positions {
                values.0[position].1 = self.nearest(position, level.max(base.0[position].1));
            }
            // Repair is costly, and seldom helps a goal that does not hold before it.
            Some(values).filter(|values| values.holds(self.terms, goal))
        };
        let attempt = |level| {
            let values = at_level(level)?;
            self.repaired(values, positions).filter(|values| values.holds(self.terms, goal))
        };
        let top = positions.iter().map(|at| self.variables[*at].1.most).max()?.min(LARGEST_INPUT);
        let levels =
            std::iter::successors(Some(1), |level| (*level < top).then(|| (level * 2).min(top)));
        let (mut below, mut refusals) = (0, 0);
        for level in levels {
            if attempt(level).is_some() {
                return attempt(bisect(below, level, |level| attempt(level).is_some()));
            }
            refusals += usize::from(at_level(level).is_some());
            if refusals == MAX_REFUSALS {
                break;
            }
            below = level;
        }
        None
    }
}

/// The first value after `fails` and up to `holds` that passes the test.
fn bisect(mut fails: i128, mut holds: i128, test: impl Fn(i128) -> bool) -> i128 {
    while holds - fails > 1 {
        let middle = fails + (holds - fails) / 2;
        if test(middle) { holds = middle } else { fails = middle }
    }
    holds
}
