use proptest::prelude::*;

use super::*;

/// A strided range, and one of its values.
fn member() -> impl Strategy<Value = (Range, i128)> {
    (-40_i128..40, 1_i128..9, 0_i128..6, 0_i128..6).prop_map(|(start, stride, before, after)| {
        let range = Range::between(start, start + stride * (before + after));
        (range.with_stride(stride, start), start + stride * before)
    })
}

fn operation() -> impl Strategy<Value = Op> {
    proptest::sample::select(
        Op::INFIX.map(|op| op.1).into_iter().chain([Op::Min, Op::Max, Op::Log]).collect::<Vec<_>>(),
    )
}

proptest! {
    #[test]
    fn every_result_lies_in_the_range_computed_for_it(
        (left, a) in member(), (right, b) in member(), op in operation(),
    ) {
        prop_assert!(op.apply(a, b).is_none_or(|value| left.apply(op, &right).contains(value)));
        prop_assert!(left.hull(&right).contains(a) && left.hull(&right).contains(b));
        let byte = Width { bits: 4, is_signed: false };
        prop_assert!(left.wrapped(byte).contains(byte.wrap(a)));
    }

    /// Simplifying a formula keeps its value, and assuming what is true excludes no true value.
    #[test]
    fn formulas_and_conditions_agree_with_plain_arithmetic(
        inputs in proptest::collection::vec(member(), 3),
        steps in proptest::collection::vec((operation(), 0_usize..99, 0_usize..99, 0_usize..99), 1..14),
    ) {
        let (mut terms, mut conditions) = (Terms::default(), Conditions::default());
        let mut pool: Vec<_> = inputs.iter().map(|(range, value)| (terms.symbol(Source::Input, *range), *value)).collect();
        let symbols = pool.clone();
        pool.extend([0, 1, 4].map(|value| (terms.constant(value), value)));
        for (op, a, b, c) in steps {
            let [a, b, c] = [a, b, c].map(|index| pool[index % pool.len()]);
            let Some(value) = op.apply(a.1, b.1).filter(|value| value.abs() < 1 << 20) else { continue };
            let term = terms.apply(op, a.0, b.0);
            pool.push((term, value));
            pool.push((terms.select(term, b.0, c.0), if value != 0 { b.1 } else { c.1 }));
            if op.is_comparison() && c.1 % 2 == 0 {
                let fact = if value != 0 { term } else { terms.not(term) };
                prop_assert!(conditions.assume(&mut terms, fact));
            }
        }
        for (term, value) in pool {
            let of = |symbol| symbols.iter().find(|it| it.0 == symbol).map(|it| it.1);
            // A formula that grows too large becomes an unknown with a range.
            if !terms.depends_on(term, Source::Unknown) {
                prop_assert_eq!(terms.evaluate(term, &of), Some(value));
            }
            prop_assert!(conditions.range(&terms, term).contains(value));
        }
    }
}

fn input(terms: &mut Terms) -> Term {
    terms.symbol(Source::Input, Width::I32.range())
}

fn against(terms: &mut Terms, term: Term, op: Op, value: i128) -> Term {
    let value = terms.constant(value);
    terms.apply(op, term, value)
}

#[test]
fn paths_that_meet_keep_what_both_knew_and_what_parted_them() {
    let mut terms = Terms::default();
    let n = input(&mut terms);
    let [positive, large] = [0, 64].map(|value| against(&mut terms, n, Op::Greater, value));
    let mut first = Conditions::default();
    first.assume(&mut terms, positive);
    let mut second = first.clone();
    first.assume(&mut terms, large);
    let small = terms.not(large);
    second.assume(&mut terms, small);
    assert_eq!(second.range(&terms, n), Range::between(1, 64));
    assert_eq!(first.join(&second, &mut terms), Some(large));
    assert_eq!(first.iter().collect::<Vec<_>>(), [positive]);
}

#[test]
fn a_threshold_is_the_first_value_that_passes_the_checks_and_fails() {
    let (mut terms, mut conditions) = (Terms::default(), Conditions::default());
    let rows = input(&mut terms);
    let padded = terms.offset(rows, 3);
    let blocks = against(&mut terms, padded, Op::Div, 4);
    let goal = against(&mut terms, blocks, Op::Greater, 65_535);
    let smallest = |terms: &Terms, conditions: &Conditions| {
        Problem::new(terms, conditions, &[goal])?.smallest(goal)?.get(rows)
    };
    assert_eq!(smallest(&terms, &conditions), Some(262_141));

    let rest = against(&mut terms, rows, Op::Rem, 100);
    let is_whole = terms.not(rest);
    conditions.assume(&mut terms, is_whole);
    assert_eq!(smallest(&terms, &conditions), Some(262_200));

    let is_capped = against(&mut terms, rows, Op::Less, 262_150);
    conditions.assume(&mut terms, is_capped);
    assert_eq!(smallest(&terms, &conditions), None);
}

#[test]
fn a_witness_raises_the_inputs_that_its_conditions_tie_together() {
    let (mut terms, mut conditions) = (Terms::default(), Conditions::default());
    let [line, width, height] = [(); 3].map(|()| input(&mut terms));
    let is_inside = terms.apply(Op::Less, line, height);
    let is_narrow = against(&mut terms, width, Op::LessEqual, 10);
    assert!(conditions.assume(&mut terms, is_inside) && conditions.assume(&mut terms, is_narrow));
    let offset = terms.apply(Op::Mul, line, width);
    let goal = against(&mut terms, offset, Op::Greater, 1000);
    let found = Problem::new(&terms, &conditions, &[goal]).unwrap().smallest(goal).unwrap();
    assert_eq!([line, width, height].map(|it| found.get(it).unwrap()), [101, 10, 102]);
}
