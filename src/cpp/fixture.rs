//! Takes a few lines of source through the first stages, for their tests.

use std::sync::Arc;

use super::Unit;
use super::analysis::constant_value;
use super::schedule::Schedule;
use super::sema::{Arenas, Index, Instance, Sema};
use crate::model::Compilation;
use crate::source::{SourceFile, Sources};

struct NoFiles;

impl Sources for NoFiles {
    fn open(&self, _: &str) -> Option<Arc<SourceFile<'static>>> {
        None
    }
}

pub fn unit(text: &str) -> Unit {
    Unit::parse(&SourceFile::new("a.cu", text), &NoFiles, &Compilation::default(), &[])
}

/// Calls `work` with the last function that the text defines.
pub fn with_last_function<T>(
    text: &str,
    work: impl for<'p> FnOnce(&Sema<'p>, &'p Instance<'p>) -> T,
) -> T {
    let unit = unit(text);
    let mut index = Index::default();
    index.add_view(&unit.name, &unit.host);
    let (schedule, arenas) = (Schedule::new(&index), Arenas::default());
    let sema = Sema::new(&index, &arenas, constant_value);
    let last = schedule.candidates.last().expect(text);
    let function = sema.open_function(&last.declaration, &last.holders, last.function, last.view);
    work(&sema, function.expect(text))
}
