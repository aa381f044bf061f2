//! Finds the files that can share their types and instances.
//!
//! A large template is often compiled from many small files that include the same headers and add
//! only explicit instantiations, or specialisations that just call them. Every name means the same
//! in all of those, so one [`Sema`](super::sema::Sema) serves them, through the first one's view.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Unit;
use super::syntax::Part;
use super::syntax::ast::{Flags, Item, Name};

/// A larger family is cut up, so that its files still run side by side and in bounded memory.
const MAX_MEMBERS: usize = 8;

/// For each unit, the position of the first of its family.
pub fn heads(units: &[&Unit]) -> Vec<usize> {
    let mut open: FxHashMap<_, (usize, usize)> = FxHashMap::default();
    let mut specialised = Specialised::default();
    let each = units.iter().enumerate().map(|(position, unit)| {
        let Some(shared) = shared_parts(unit, &mut specialised) else { return position };
        // Of definitions in other files, the nearest is meant.
        let folder = Path::new(&*unit.name).parent();
        let (head, members) = open.entry((folder, shared)).or_insert((position, 0));
        if *members == MAX_MEMBERS {
            (*head, *members) = (position, 0);
        }
        *members += 1;
        *head
    });
    each.collect()
}

/// By a part's address and a name: whether one of its functions may call that.
type Specialised = FxHashMap<(usize, Name), bool>;

/// The addresses of the headers' parts in each pass. `None` if the file itself adds to their meaning.
fn shared_parts(unit: &Unit, known: &mut Specialised) -> Option<Vec<Vec<usize>>> {
    let is_own = |part: &&Arc<Part>| *part.file(0).name() == unit.name;
    let address = |part: &Arc<Part>| Arc::as_ptr(part) as usize;
    let passes = || [&unit.host].into_iter().chain(unit.device.iter().map(|pass| &pass.parts));
    for parts in passes() {
        let mut open = 0;
        for part in parts {
            if !is_own(&part) {
                // In a namespace of the file's, a header means something else.
                (open == 0).then_some(())?;
                continue;
            }
            for item in &part.items {
                match item {
                    Item::Open { .. } => open += 1,
                    Item::Close => open -= 1,
                    Item::FunctionInstantiation(_) | Item::ClassInstantiation(_) => {}
                    Item::Function(it)
                        if it.templates.first().is_some_and(Vec::is_empty)
                            && !it.name.is_qualified()
                            && !it.has(Flags::GLOBAL | Flags::DEVICE) =>
                    {
                        let name = it.name.last.name;
                        let is_called = parts.iter().any(|part| {
                            *known
                                .entry((address(part), name))
                                .or_insert_with(|| may_call(part, name))
                        });
                        (!is_called).then_some(())?;
                    }
                    _ => return None,
                }
            }
        }
    }
    Some(
        passes()
            .map(|parts| parts.iter().filter(|it| !is_own(it)).map(address).collect())
            .collect(),
    )
}

/// Whether the name occurs other than where a function is declared under it.
fn may_call(part: &Part, name: Name) -> bool {
    let is_declaration =
        |item: &&Item| matches!(item, Item::Function(it) if it.name.last.name == name);
    part.tokens.all().iter().filter(|token| token.text == name).count()
        > part.items.iter().filter(is_declaration).count()
}
