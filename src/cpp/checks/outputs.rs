//! Parts of a fresh buffer that a kernel skips and the program then reads or returns.
//!
//! Many kernels write only what will be used, so a skip counts only where the code shows otherwise:
//! another early exit writes the buffer before it leaves, or the grid ends less than a block short.
//! Of a buffer that the caller gives, two other exits must. A sum that starts from what was there counts too.

use rustc_hash::FxHashMap;

use super::Watch;
use crate::cpp::eval::{BlockId, Evaluator, Event, Launched, Pointer, Value};
use crate::model::Label;
use crate::model::host::{Fault, FaultKind, Role, Unwritten};
use crate::source::Location;
use crate::symbolic::{Source, Term};

#[derive(Default)]
pub struct Outputs {
    /// The buffers that nothing had written when the running kernel got them.
    fresh: Vec<(BlockId, Writes)>,
    /// Each with the bytes that were written, if the others lie at its end.
    skipped: FxHashMap<BlockId, (Fault, Option<i128>)>,
}

#[derive(Default)]
struct Writes {
    /// The conditions of each store, the latest first.
    stores: Vec<Vec<Term>>,
    /// No store ends later, and none is wider.
    end: i128,
    width: i128,
    /// An exit on data that follows no store, and how many others follow their own.
    bare_exit: Option<Location>,
    writing_exits: usize,
    /// An update that came before any store.
    update: Option<Location>,
    /// The caller gave it, and may have filled it.
    is_given: bool,
}

impl Outputs {
    pub fn observe<'p>(
        &mut self,
        event: &Event<'_, 'p>,
        evaluator: &mut Evaluator<'_, 'p>,
        watch: &mut Watch<'_, 'p>,
    ) {
        let is_host = evaluator.thread.is_none();
        match *event {
            Event::Launch(launched) if is_host => {
                let mut given =
                    Vec::from_iter(evaluator.reachable(launched.arguments.iter().map(|it| &it.0)));
                given.sort_unstable();
                self.skipped.retain(|block, _| !given.contains(block));
                given.retain(|it| launched.is_run && !evaluator.block(*it).space.is_plain_host());
                let watched = given.into_iter().filter_map(|it| {
                    let is_given = evaluator.is_input(it) && evaluator.contents(it).is_forgotten();
                    (is_given || evaluator.contents(it).is_unwritten())
                        .then(|| (it, Writes { is_given, ..Writes::default() }))
                });
                self.fresh = watched.collect();
            }
            Event::Unseen { arguments, .. } if !is_host => {
                let reached = evaluator.reachable(arguments.iter().map(|it| &it.0));
                self.fresh.retain(|it| !reached.contains(&it.0));
            }
            Event::Unseen { .. } | Event::Unfollowed => {
                (self.fresh, self.skipped) = Default::default()
            }
            Event::Access { address, place, stored: Some(_) }
                if !is_host && !self.fresh.is_empty() =>
            {
                let Some(pointer) = evaluator.pointer(address) else { return self.fresh.clear() };
                if let Some((_, writes)) = self.fresh.iter_mut().find(|it| it.0 == pointer.block) {
                    writes.width = writes.width.max(evaluator.sema.size_of(place.ty).bytes.into());
                    writes.end = writes
                        .end
                        .max(evaluator.range(pointer.offset).most.saturating_add(writes.width));
                    writes.stores.push(watch.kernel_conditions(evaluator));
                }
            }
            Event::Update { address, place } if !self.fresh.is_empty() => {
                let block = evaluator.pointer(address).map(|it| it.block);
                if let Some((_, writes)) = self.fresh.iter_mut().find(|it| Some(it.0) == block)
                    && writes.stores.is_empty()
                    && !writes.is_given
                {
                    writes.update = Some(evaluator.users_code(place.at).location());
                }
            }
            Event::Jump { .. }
                if evaluator
                    .thread
                    .as_ref()
                    .is_some_and(|it| evaluator.frames.len() == it.host_frames + 1) =>
            {
                self.exit(evaluator, watch);
            }
            Event::KernelEnd(launched) if is_host => {
                for (block, writes) in std::mem::take(&mut self.fresh) {
                    match skip(block, &writes, launched, evaluator, watch) {
                        Some((fault, _)) if writes.is_given => report(
                            fault,
                            &launched.call.location,
                            "its caller gets that part as it was",
                            evaluator,
                            watch,
                        ),
                        skipped => self.skipped.extend(skipped.map(|it| (block, it))),
                    }
                }
            }
            _ if self.skipped.is_empty() || !is_host => {}
            Event::Transfer { pointer, role: Role::Destination, .. } => {
                _ = self.skipped.remove(&pointer.block)
            }
            Event::Transfer { pointer, bytes, call, .. } => {
                let end = evaluator
                    .range(pointer.offset)
                    .least
                    .saturating_add(evaluator.range(bytes).least);
                if let Some((fault, written)) = self.skipped.remove(&pointer.block)
                    && written.is_none_or(|it| end > it)
                {
                    report(fault, &call.location, "it is copied here", evaluator, watch);
                }
            }
            Event::Return { function, kept } if evaluator.frames.len() == 1 => {
                let returned = evaluator.reachable(
                    [kept[0], kept[2]].into_iter().filter(|it| !matches!(it, Value::Unset)),
                );
                let at = evaluator.sema.loc_of(function).location();
                for (_, (fault, _)) in self.skipped.extract_if(|block, _| returned.contains(block))
                {
                    report(fault, &at, "this returns it", evaluator, watch);
                }
            }
            _ => {}
        }
    }

    fn exit<'p>(&mut self, evaluator: &Evaluator<'_, 'p>, watch: &Watch<'_, 'p>) {
        let conditions = watch.kernel_conditions(evaluator);
        if !conditions.first().is_some_and(|it| evaluator.terms.depends_on(*it, Source::Data)) {
            return;
        }
        for (_, writes) in &mut self.fresh {
            let may_precede =
                |store: &Vec<Term>| store.iter().all(|it| evaluator.decide(*it) != Some(false));
            writes.writing_exits += usize::from(writes.stores.contains(&conditions));
            if !writes.stores.iter().any(may_precede) {
                writes.bare_exit.get_or_insert_with(|| evaluator.frame().at.location());
            }
        }
    }
}

fn skip<'p>(
    block: BlockId,
    writes: &Writes,
    launched: &Launched<'_, 'p>,
    evaluator: &Evaluator<'_, 'p>,
    watch: &Watch<'_, 'p>,
) -> Option<(Fault, Option<i128>)> {
    let threads: Option<i128> =
        launched.sizes.block.iter().map(|it| evaluator.range(it.term).exact()).product();
    let missing = evaluator
        .block(block)
        .size
        .and_then(|size| evaluator.range(size).exact())
        .map(|size| size - writes.end);
    let blocks = evaluator.range(launched.sizes.grid[0].term).exact();
    let is_whole_blocks =
        |threads| Some(writes.end) == blocks.map(|blocks| blocks * threads * writes.width);
    let tail = missing.filter(|bytes| {
        threads.is_some_and(|it| (1..it * writes.width).contains(bytes) && is_whole_blocks(it))
    });
    let exit = writes
        .bare_exit
        .clone()
        .filter(|_| writes.writing_exits > usize::from(writes.is_given) && writes.stores.len() > 1);
    let (part, access) = match (writes.update.clone(), exit, tail) {
        (Some(update), ..) => (Unwritten::Sum, Some(update)),
        (_, Some(exit), _) => (Unwritten::Exit, Some(exit)),
        (.., tail) => (Unwritten::Tail(tail? as u64), None),
    };
    let pointer = evaluator.describe(Pointer::to(block), watch.spelling(block, evaluator));
    let used = Label { location: launched.call.location.clone(), text: String::new() };
    let kind = FaultKind::UnwrittenOutput { pointer, part, used };
    let fault = Fault {
        kernel: Some(launched.call.name.clone()),
        access,
        is_certain: false,
        ..Fault::new(launched.call, kind)
    };
    Some((fault, matches!(part, Unwritten::Tail(_)).then_some(writes.end)))
}

fn report<'p>(
    mut fault: Fault,
    at: &Location,
    text: &str,
    evaluator: &Evaluator<'_, 'p>,
    watch: &mut Watch<'_, 'p>,
) {
    if let FaultKind::UnwrittenOutput { used, .. } = &mut fault.kind {
        *used = Label { location: at.clone(), text: text.into() };
    }
    watch.report(fault, evaluator);
}
