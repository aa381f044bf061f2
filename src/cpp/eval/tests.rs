use super::{Context, Evaluator, Event, Observer, Start};
use crate::cpp::effort::{Effort, Spent};
use crate::cpp::fixture::with_last_function;
use crate::cpp::models;
use crate::cpp::summary::Summaries;
use crate::cpp::survey::Surveys;
use crate::host::Machine;

/// The least and the most of each size that is allocated.
#[derive(Default)]
struct Allocated(Vec<(i128, i128)>);

impl<'p> Observer<'p> for Allocated {
    fn observe(&mut self, event: &Event<'_, 'p>, evaluator: &mut Evaluator<'_, 'p>) {
        if let Event::Size { bytes, .. } = event {
            let range = evaluator.range(bytes.term);
            self.0.push((range.least, range.most));
        }
    }
}

/// What `size` can be after the statements.
fn size_after(declarations: &str, statements: &str) -> (i128, i128) {
    let text = format!(
        "{declarations} void f(unsigned n) {{ void *p; unsigned size = 1; {statements} cudaMalloc(&p, size); }}"
    );
    with_last_function(&text, |sema, function| {
        let (summaries, surveys, spent) =
            (Summaries::default(), Surveys::default(), Spent::default());
        let effort = Effort::after(&spent, &|| false);
        let context = Context {
            sema,
            summaries: &summaries,
            surveys: &surveys,
            effort: &effort,
            models: models::call,
            nearness: &|_| super::Nearness::Direct,
        };
        let mut allocated = Allocated::default();
        let mut evaluator = Evaluator::new(
            context,
            Machine::running(),
            Some(&mut allocated),
            sema.loc_of(function),
        );
        assert!(evaluator.run_entry(function, Start::Function, &[]));
        drop(evaluator);
        *allocated.0.last().expect(statements)
    })
}

const ANY: (i128, i128) = (0, u32::MAX as i128);

#[test]
fn paths_are_joined_and_told_apart_again() {
    assert_eq!(size_after("", "if (n > 4) size = 8;"), (1, 8));
    assert_eq!(size_after("", "if (n > 4) size = 8; if (n <= 4) return;"), (8, 8));
    assert_eq!(size_after("", "assert(n <= 64); size = n * 4;"), (0, 256));
}

#[test]
fn counted_loops_end_with_exact_values() {
    assert_eq!(size_after("", "for (int i = 0; i < 10; i++) size *= 2;"), (1024, 1024));
    assert_eq!(size_after("", "for (size = 0; size < 100000; size += 7) {}"), (100_002, 100_002));
}

#[test]
fn objects_are_followed_through_calls_and_destructors() {
    let guard = "struct Guard { unsigned &count; ~Guard() { count += 10; } };";
    assert_eq!(size_after(guard, "{ Guard guard{size}; size = 5; }"), (15, 15));
    let shapes = "struct A { virtual int sides() { return 0; } }; struct B : A { int sides() override { return 3; } };";
    assert_eq!(size_after(shapes, "B b; A *a = &b; size = [&] { return a->sides(); }();"), (3, 3));
}

#[test]
fn unseen_code_erases_what_it_can_reach_and_no_more() {
    let unseen = "void change(unsigned *); void look(const unsigned *);";
    assert_eq!(size_after(unseen, "change(&size);"), ANY);
    assert_eq!(size_after(unseen, "unsigned other = 0; change(&other);"), (1, 1));
    assert_eq!(size_after("", "undeclared(size);"), ANY);
}
