//! The values of a running function's locals.

use std::ops::Index;
use std::rc::Rc;

use super::Value;

/// A function of thousands of statements has as many temporaries, and as many paths that each copy
/// what they write to. So they are kept in pages.
const PAGE: usize = 128;

type Page<'p> = Rc<Vec<Value<'p>>>;

#[derive(Clone, Default)]
pub struct Slots<'p> {
    first: Page<'p>,
    further: Option<Rc<Vec<Page<'p>>>>,
}

impl<'p> Slots<'p> {
    pub fn new(count: usize) -> Self {
        let page = |length| Rc::new(vec![Value::Unset; length]);
        let further = (count > PAGE).then(|| Rc::new(vec![page(PAGE); (count - 1) / PAGE]));
        Self { first: page(count.min(PAGE)), further }
    }

    pub fn set(&mut self, position: usize, value: Value<'p>) {
        let page = match &mut self.further {
            Some(pages) if position >= PAGE => &mut Rc::make_mut(pages)[position / PAGE - 1],
            _ => &mut self.first,
        };
        Rc::make_mut(page)[position % PAGE] = value;
    }

    fn pages(&self) -> impl Iterator<Item = &Page<'p>> {
        [&self.first].into_iter().chain(self.further.iter().flat_map(|pages| pages.iter()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Value<'p>> {
        self.pages().flat_map(|page| page.iter())
    }

    /// The positions at which two paths through one function hold different values.
    pub fn differences(&self, other: &Self) -> Vec<usize> {
        let pairs = self.pages().zip(other.pages()).enumerate();
        let each = pairs.filter(|(_, (a, b))| !Rc::ptr_eq(a, b)).flat_map(|(page, (a, b))| {
            (0..a.len().min(b.len())).filter(|at| a[*at] != b[*at]).map(move |at| page * PAGE + at)
        });
        each.collect()
    }
}

impl<'p> Index<usize> for Slots<'p> {
    type Output = Value<'p>;

    fn index(&self, position: usize) -> &Value<'p> {
        match &self.further {
            Some(pages) if position >= PAGE => &pages[position / PAGE - 1][position % PAGE],
            _ => &self.first[position],
        }
    }
}
