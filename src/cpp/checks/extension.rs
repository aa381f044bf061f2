//! The precautions that an entry point of a PyTorch extension takes before it launches: the current
//! stream, a guard for the device, and a look at each tensor's layout.
//!
//! Very many extensions lack one and rely on their callers. That is a warning only where the code
//! itself shows the danger, and otherwise one note for the whole extension.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cpp::eval::{BlockId, Evaluator, Event, TorchEvent};
use crate::cpp::sema::ir::ExprKind;
use crate::host::LEGACY;
use crate::model::host::{Call, Fault, FaultKind, Precaution, Space};
use crate::source::Location;

/// Other places that a note lists.
const MAX_LISTED: usize = 40;
/// More warnings of one kind in a file are a habit, which one warning tells of.
const MAX_APART: usize = 3;

/// Whether one entry point takes a precaution.
pub struct Conduct {
    precaution: Precaution,
    entry: Location,
    /// Where it matters.
    call: Call,
    tensor: Option<Arc<str>>,
    is_taken: bool,
    /// The entry point itself takes it elsewhere.
    example: Option<Location>,
}

#[derive(Default)]
pub struct Extension {
    entry: Option<Location>,
    /// The tensors that it was given and took the data of, each with the place.
    read: Vec<(BlockId, Call, Option<Arc<str>>)>,
    has_data: bool,
    looked_at: BTreeSet<BlockId>,
    current_stream: Option<Location>,
    is_guarded: bool,
    /// Code out of view was given a tensor, and may have checked it.
    is_doubtful: bool,
    /// Each with whether it goes to the default stream.
    launches: Vec<(Call, bool)>,
    is_launching: bool,
}

impl Extension {
    pub fn observe<'p>(&mut self, event: &Event<'_, 'p>, evaluator: &Evaluator<'_, 'p>) {
        let here = || evaluator.users_code(evaluator.frame().at);
        match *event {
            Event::Enter { function, .. } if self.entry.is_none() => {
                self.entry = Some(evaluator.sema.loc_of(function).location())
            }
            Event::Torch(TorchEvent::DataTaken(tensor)) => {
                self.has_data = true;
                let is_given =
                    evaluator.block(tensor).space == Space::Unknown && evaluator.is_input(tensor);
                if is_given && self.read.iter().all(|it| it.0 != tensor) {
                    let name =
                        here().quote().and_then(|text| Some(text.split_once(['.', '-'])?.0.into()));
                    self.read.push((tensor, Call::new("data_ptr", here().location()), name));
                }
            }
            Event::Torch(TorchEvent::LayoutLookedAt(tensor)) => _ = self.looked_at.insert(tensor),
            Event::Torch(TorchEvent::CurrentStream) => {
                _ = self.current_stream.get_or_insert_with(|| here().location())
            }
            Event::Torch(TorchEvent::DeviceSelected) => self.is_guarded = true,
            Event::Unseen { arguments, node } => {
                let is_torch = |name: &str| {
                    name.split_once("::").is_some_and(|it| matches!(it.0, "at" | "c10" | "torch"))
                };
                let is_own = !matches!(node.kind, ExprKind::UnknownCall { name, .. } if name.is_none_or(|it| is_torch(&it)));
                self.is_doubtful |= is_own
                    && arguments.iter().any(|it| {
                        it.1.ty.class().is_some_and(|class| class.is_library("at::Tensor"))
                    });
            }
            Event::KernelEnd(_) => self.is_launching = true,
            Event::Queued { stream, call }
                if std::mem::take(&mut self.is_launching)
                    && self.has_data
                    && self.launches.iter().all(|it| it.0 != *call) =>
            {
                self.launches.push((call.clone(), stream == LEGACY));
            }
            _ => {}
        }
    }

    pub fn finish(self) -> Vec<Conduct> {
        let (Some(entry), Some((first, _))) = (&self.entry, self.launches.first()) else {
            return Vec::new();
        };
        let conduct = |precaution, call: &Call, is_taken| Conduct {
            precaution,
            entry: entry.clone(),
            call: call.clone(),
            tensor: None,
            is_taken,
            example: None,
        };
        let streams = self.launches.iter().map(|(call, is_default)| Conduct {
            example: self.current_stream.clone(),
            ..conduct(Precaution::CurrentStream, call, !is_default)
        });
        let mut all: Vec<Conduct> = streams.collect();
        if self.is_guarded || !self.is_doubtful && !self.read.is_empty() {
            all.push(conduct(Precaution::DeviceGuard, first, self.is_guarded));
        }
        // One that checks some tensors is taken to know about the others.
        let is_checked = self.read.iter().any(|it| self.looked_at.contains(&it.0));
        if let Some((_, call, tensor)) =
            self.read.first().filter(|_| is_checked || !self.is_doubtful)
        {
            all.push(Conduct {
                tensor: tensor.clone(),
                ..conduct(Precaution::Contiguity, call, is_checked)
            });
        }
        all
    }
}

/// Holds each entry point against those in its file.
pub fn judge(all: &[Conduct]) -> Vec<Fault> {
    let mut by_file: BTreeMap<(Precaution, &Arc<str>), Vec<&Conduct>> = BTreeMap::new();
    all.iter().for_each(|it| by_file.entry((it.precaution, &it.entry.file)).or_default().push(it));
    let taken: BTreeSet<_> =
        all.iter().filter(|it| it.is_taken).map(|it| (it.precaution, &it.call.location)).collect();
    let (mut faults, mut common) =
        (Vec::new(), BTreeMap::<Precaution, BTreeMap<&Location, &Conduct>>::new());
    let mut shown = BTreeMap::<_, BTreeMap<&Location, (&Conduct, Location)>>::new();
    for ((precaution, _), siblings) in by_file {
        let entries = |is_taken| {
            siblings
                .iter()
                .filter(|it| it.is_taken == is_taken)
                .map(|it| &it.entry)
                .collect::<BTreeSet<_>>()
        };
        let (careful, careless) = (entries(true), entries(false));
        let is_exception = careless.len() == 1 && careful.iter().any(|it| !careless.contains(it));
        let sibling =
            siblings.iter().find(|it| it.is_taken && is_exception).map(|it| it.entry.clone());
        for conduct in
            siblings.into_iter().filter(|it| !taken.contains(&(precaution, &it.call.location)))
        {
            match conduct.example.clone().or(sibling.clone()) {
                Some(sibling) => {
                    let place = &conduct.call.location;
                    shown
                        .entry((precaution, &place.file))
                        .or_default()
                        .entry(place)
                        .or_insert((conduct, sibling));
                }
                None => {
                    _ = common
                        .entry(precaution)
                        .or_default()
                        .insert(&conduct.call.location, conduct)
                }
            }
        }
    }
    for places in shown.into_values() {
        let (apart, listed) =
            if places.len() > MAX_APART { (1, MAX_LISTED) } else { (MAX_APART, 0) };
        for (conduct, sibling) in places.values().take(apart) {
            let others = places.keys().skip(1).take(listed).map(|it| (*it).clone()).collect();
            faults.push(fault(conduct, Some(sibling.clone()), others));
        }
    }
    for places in common.into_values() {
        let others = places.keys().skip(1).take(MAX_LISTED).map(|it| (*it).clone()).collect();
        faults.extend(
            places
                .values()
                .next()
                .map(|first| Fault { is_remote: true, ..fault(first, None, others) }),
        );
    }
    faults
}

fn fault(conduct: &Conduct, sibling: Option<Location>, others: Vec<Location>) -> Fault {
    let kind = FaultKind::Unguarded {
        precaution: conduct.precaution,
        tensor: conduct.tensor.clone(),
        sibling,
        others,
    };
    Fault { is_certain: false, ..Fault::new(&conduct.call, kind) }
}
