//! Chooses inputs for which something goes wrong, and puts them in words.

use crate::cpp::eval::Evaluator;
use crate::model::InputRanges;
use crate::symbolic::{Assignment, Node, Op, Problem, Range, Source, Term, Terms};
use crate::text::{grouped, listed};

/// Sizes that a program is ordinarily given. Something that fails at all of them is a mistake.
const ORDINARY: [i128; 4] = [256, 7, 1000, 65_536];
/// Few tables have more.
const MAX_ROWS: i128 = 1 << 24;
const LARGE: i128 = 1 << 20;

/// "when `n` is 65", or nothing if the terms have no input.
pub fn in_words(terms: &Terms, values: &Assignment, subjects: &[Term]) -> Option<String> {
    let chosen = terms.symbols(subjects).into_iter().filter(|it| {
        matches!(terms.source(*it), Some(Source::Input | Source::Query | Source::Data))
    });
    let each = chosen.filter_map(|symbol| {
        let name = match terms.name(symbol) {
            Some(name) if terms.source(symbol) == Some(Source::Query) => name.to_string(),
            Some(name) => format!("`{name}`"),
            None if terms.source(symbol) == Some(Source::Data) => "the index that it loads".into(),
            None => "a size that is read at run time".into(),
        };
        let value = values.get(symbol)?;
        Some(format!(
            "{name} is {}{}",
            if value < 0 { "-" } else { "" },
            grouped(value.unsigned_abs() as u64)
        ))
    });
    let each: Vec<String> = each.collect();
    (!each.is_empty()).then(|| format!("when {}", listed(each)))
}

/// The path's conditions on the terms, if a witness is free to choose all that has a say in them.
pub fn problem<'t>(evaluator: &'t Evaluator, subjects: &[Term]) -> Option<Problem<'t>> {
    let terms = &evaluator.terms;
    let problem = Problem::for_witness(terms, &evaluator.state.conditions, subjects)?;
    // The occupancy API answers as high as it may for a kernel that needs few registers.
    Some(problem.with_fixed(|symbol| {
        (terms.source(symbol) == Some(Source::Query)).then(|| evaluator.range(symbol).most)
    }))
}

/// The extent with 1 for each case that is not known, as after the rounds of a loop that doubles it.
pub fn known_cases(terms: &mut Terms, extent: Term) -> Term {
    match terms.node(extent) {
        _ if !terms.depends_on(extent, Source::Unknown) => extent,
        Node::Wrap(_, inner) if matches!(terms.node(inner), Node::Select(..)) => {
            known_cases(terms, inner)
        }
        Node::Select(condition, yes, no) if !terms.depends_on(condition, Source::Unknown) => {
            let [yes, no] = [yes, no].map(|side| known_cases(terms, side));
            let [yes, no] = [yes, no]
                .map(|it| if terms.depends_on(it, Source::Unknown) { Term::ONE } else { it });
            terms.select(condition, yes, no)
        }
        _ => extent,
    }
}

/// Whether the code's own constants and checks bound it, whatever the inputs.
pub fn is_capped(evaluator: &Evaluator, term: Term) -> bool {
    /// An input that a check keeps below this was meant to be small.
    const CAP: i128 = 1 << 24;
    let capped = |term| is_capped(evaluator, term);
    match evaluator.terms.node(term) {
        Node::Constant(_) => true,
        Node::Symbol(source) => {
            source == Source::Query
                || evaluator.range(term).most < evaluator.terms.range(term).most.min(CAP)
        }
        // Its size is then up to the divisor.
        Node::Apply(Op::Div, whole, by) if evaluator.terms.exact(whole) > Some(CAP) => capped(by),
        Node::Wrap(_, inner) | Node::Apply(Op::Div | Op::Shr | Op::Log, inner, _) => capped(inner),
        Node::Apply(Op::Rem | Op::BitAnd, ..) => false,
        Node::Apply(op, ..) if op.is_comparison() || op.is_logical() => true,
        Node::Apply(Op::Min, a, b) => capped(a) || capped(b),
        Node::Apply(_, a, b) | Node::Select(_, a, b) => capped(a) && capped(b),
    }
}

/// Values for which the goal holds, if it does for inputs of every size and proportion tried.
/// `is_bound_fixed`: against a constant, something that fits for the smallest input is merely unknown.
pub fn always(
    evaluator: &Evaluator,
    goal: Term,
    subjects: &[Term],
    is_bound_fixed: bool,
) -> Option<Assignment> {
    let (terms, problem) = (&evaluator.terms, problem(evaluator, subjects)?);
    let is_input = |symbol: &Term| terms.source(*symbol) == Some(Source::Input);
    let inputs: Vec<Term> = problem.own_symbols().filter(is_input).collect();
    if inputs.is_empty() {
        return problem.smallest(goal);
    }
    let alike =
        ORDINARY.into_iter().chain(is_bound_fixed.then_some(1)).map(|size| (None, size, size));
    let apart = inputs
        .iter()
        .filter(|_| inputs.len() > 1)
        .flat_map(|odd| [(Some(*odd), LARGE, 2), (Some(*odd), 2, 4096)]);
    let mut without_indices = subjects.to_vec();
    without_indices.retain(|it| !terms.depends_on(*it, Source::Index));
    let mut example = None;
    for (odd_one, its_size, size) in alike.chain(apart) {
        let wanted = |symbol| {
            if !is_input(&symbol) {
                0
            } else if Some(symbol) == odd_one {
                its_size
            } else {
                size
            }
        };
        // Only a wrapped size passes the checks then, or their product is more than any program has.
        let is_sane = |it: &Assignment| {
            let mut sizes = inputs.iter().filter_map(|input| it.get(*input));
            sizes
                .try_fold(1_i128, |all, size| Some(all * size.max(1)).filter(|all| *all < 1 << 31))
                .is_some()
                && !it.wraps(terms, &without_indices, None)
        };

        let problem = problem.afresh();
        let Some(chosen) = problem.near(wanted).filter(is_sane) else { continue };
        let found = problem
            .clone()
            .with_fixed(|symbol| chosen.get(symbol).filter(|_| is_input(&symbol)))
            .smallest(goal)?;
        example.get_or_insert(Some(found).filter(|it| is_reached(evaluator, &problem, it))?);
    }
    example
}

/// A loop's round is chosen freely, but none lies beyond the point at which its counter wraps.
fn is_reached(evaluator: &Evaluator, problem: &Problem, values: &Assignment) -> bool {
    let terms = &evaluator.terms;
    let mut conditions: Vec<Term> = problem.conditions().collect();
    conditions.retain(|it| terms.symbols_of(*it).iter().any(|it| is_round(evaluator, *it)));
    !values.wraps(terms, &conditions, None)
}

/// The conditions of the path on some of a term's symbols.
pub fn conditions_on(
    evaluator: &Evaluator,
    term: Term,
    is_meant: impl Fn(Term) -> bool,
) -> Vec<Term> {
    let (terms, mut own) = (&evaluator.terms, evaluator.terms.symbols(&[term]));
    own.retain(|it| is_meant(*it));
    let has_one = |condition: &Term| terms.symbols_of(*condition).iter().any(|it| own.contains(it));
    evaluator.state.conditions.iter().filter(has_one).collect()
}

pub fn is_round(evaluator: &Evaluator, symbol: Term) -> bool {
    let indices = evaluator.thread.iter().flat_map(|it| [it.thread_index, it.block_index]);
    evaluator.terms.source(symbol) == Some(Source::Index)
        && indices.flatten().all(|it| it != symbol)
}

/// Values for which the goal holds, if it does whenever all inputs are one of these sizes.
pub fn at_sizes(
    evaluator: &Evaluator,
    goal: Term,
    subjects: &[Term],
    sizes: &[i128],
) -> Option<Assignment> {
    let problem = problem(evaluator, subjects)?;
    let is_input = |symbol| evaluator.terms.source(symbol) == Some(Source::Input);
    let each = sizes.iter().rev().map(|size| {
        let chosen = problem.near(|symbol| if is_input(symbol) { *size } else { 0 })?;
        problem
            .clone()
            .with_fixed(|symbol| chosen.get(symbol).filter(|_| is_input(symbol)))
            .smallest(goal)
    });
    each.map(|it| it.filter(|it| is_reached(evaluator, &problem, it)))
        .collect::<Option<Vec<_>>>()?
        .pop()
}

/// Values for which the goal holds when one of the inputs is twice as large as the others.
pub fn at_unequal_sizes(
    evaluator: &Evaluator,
    goal: Term,
    subjects: &[Term],
) -> Option<Assignment> {
    const SIDE: i128 = 128;
    let (terms, problem) = (&evaluator.terms, problem(evaluator, subjects)?);
    let is_input = |symbol| terms.source(symbol) == Some(Source::Input);
    problem.own_symbols().filter(|it| is_input(*it)).find_map(|longest| {
        let first = problem
            .near(|it| i128::from(is_input(it)) * if it == longest { 2 * SIDE } else { SIDE })?;
        let conditions: Vec<Term> = problem.conditions().chain(subjects.iter().copied()).collect();
        problem.last_index(&first, goal).filter(|it| !it.wraps(terms, &conditions, None))
    })
}

/// Inputs that reach a goal which only some of them do.
pub struct Onset {
    pub values: Assignment,
    /// The configuration states the range of each input that has a say.
    pub is_stated: bool,
    /// The conditions of the path that the values pass.
    pub conditions: Vec<Term>,
}

/// The smallest values for which the goal holds, among those that the configuration allows.
pub fn onset(
    evaluator: &Evaluator,
    goal: Term,
    subjects: &[Term],
    stated: &InputRanges,
) -> Option<Onset> {
    smallest(problem(evaluator, subjects)?, &evaluator.terms, goal, stated)
}

/// The same, where one number that the kernel has loaded may be chosen too, as the row of a table.
pub fn onset_with_rows(
    evaluator: &Evaluator,
    goal: Term,
    subjects: &[Term],
    stated: &InputRanges,
) -> Option<Onset> {
    let terms = &evaluator.terms;
    let mut loaded = terms.symbols(subjects);
    loaded.retain(|it| terms.source(*it) == Some(Source::Data));
    match loaded[..] {
        [row] if evaluator.is_loaded(row) => {
            let problem =
                Problem::for_witness_with(terms, &evaluator.state.conditions, subjects, Some(row))?;
            let problem = problem.within(|it| (it == row).then(|| Range::between(0, MAX_ROWS)))?;
            smallest(problem, terms, goal, stated)
        }
        _ => onset(evaluator, goal, subjects, stated),
    }
}

fn smallest(problem: Problem, terms: &Terms, goal: Term, stated: &InputRanges) -> Option<Onset> {
    let room = |symbol| {
        let range = stated
            .get(&**terms.name(symbol).filter(|_| terms.source(symbol) == Some(Source::Input))?)?;
        Some(Range::between((*range.start()).into(), (*range.end()).into()))
    };
    let problem = problem.within(room)?;
    let values = problem.smallest(goal)?;
    let is_stated = problem.symbols().any(|it| room(it).is_some())
        && problem
            .own_symbols()
            .all(|it| terms.source(it) != Some(Source::Input) || room(it).is_some());
    Some(Onset { values, is_stated, conditions: problem.conditions().collect() })
}

/// The inputs in the terms with their values, if each has a name.
pub fn named(
    terms: &Terms,
    values: &Assignment,
    subjects: &[Term],
) -> Option<Vec<(std::sync::Arc<str>, u64)>> {
    let inputs =
        terms.symbols(subjects).into_iter().filter(|it| terms.source(*it) == Some(Source::Input));
    let all: Option<Vec<_>> = inputs
        .map(|it| Some((terms.name(it)?.clone(), values.get(it)?.try_into().ok()?)))
        .collect();
    all.filter(|all| !all.is_empty())
}
