//! The words for a witness, and the level that it earns.

use crate::model::{
    Action, Actor, Diagnostic, Kernel, Memory, Mistake, Place, Region, Severity, Size, ThreadFault,
    volume,
};
use crate::source::Location;
use crate::text::{counted, grouped};

/// How many of the calls that lead to a place are shown, from the outermost.
const CALLS_SHOWN: usize = 2;

pub struct Witness<'a> {
    pub fault: &'a ThreadFault,
    pub kernel: &'a Kernel,
}

pub fn signed(number: i64) -> String {
    format!("{}{}", if number < 0 { "-" } else { "" }, grouped(number.unsigned_abs()))
}

/// `5` or `(5, 2)`, with as many axes as are in use.
fn coordinates(index: [u32; 3], in_use: [bool; 3]) -> String {
    match (index, in_use) {
        ([x, y, z], [_, _, true]) => format!("({x}, {y}, {z})"),
        ([x, y, _], [_, true, _]) => format!("({x}, {y})"),
        ([x, ..], _) => x.to_string(),
    }
}

/// `line 19`, with its file if that is not the one that was read.
pub fn line(location: &Location) -> String {
    let Some(start) = location.shown().start() else { return "the other access".into() };
    match &location.origin {
        Some(origin) => {
            let file = origin.file.rsplit(['/', '\\']).next().unwrap_or_default();
            format!("line {} of {file}", start.line)
        }
        None => format!("line {}", start.line),
    }
}

/// What an action does to a place: `writes` and `write`.
pub fn verb(action: Action) -> [&'static str; 2] {
    match action {
        Action::Write => ["writes", "write"],
        Action::Atomic => ["atomically updates", "update"],
        Action::CopyIn => ["starts a copy into", "copy into"],
        Action::CopyOut => ["starts a copy out of", "copy out of"],
        Action::Collective => ["starts a collective on", "use"],
        _ => ["reads", "read"],
    }
}

pub fn region(place: &Place) -> String {
    region_name(&place.region)
}

/// `` `tile` ``, or what stands in for a name.
pub fn region_name(region: &Region) -> String {
    match (&region.name, region.parameter, region.memory) {
        (Some(name), ..) => format!("`{name}`"),
        (_, Some(index), _) => format!("the buffer of parameter {}", index + 1),
        (.., Memory::Shared | Memory::DynamicShared) => "shared memory".into(),
        (.., Memory::Local) => "its local arrays".into(),
        (.., Memory::Constant) => "constant memory".into(),
        (.., Memory::Global) => "global memory".into(),
    }
}

/// `` `tile[3][7]` `` where source gives the shape, and otherwise ``byte 412 of `tile` ``.
pub fn cell(place: &Place) -> String {
    let Some(offset) = place.offset else { return format!("a cell of {}", region(place)) };
    let (Some(name), Some(shape)) = (&place.region.name, &place.region.shape) else {
        return format!("byte {} of {}", signed(offset), region(place));
    };
    let mut rest = offset.div_euclid(shape.element_bytes.max(1) as i64);
    let mut indices = String::new();
    for (depth, &extent) in shape.extents.iter().enumerate().rev() {
        let extent = extent.max(1) as i64;
        indices.insert_str(
            0,
            &format!("[{}]", if depth == 0 { rest } else { rest.rem_euclid(extent) }),
        );
        rest = rest.div_euclid(extent);
    }
    format!("`{name}{indices}`")
}

impl Witness<'_> {
    /// `thread 5`, or `thread (5, 2) of block 7` if a block other than the first is involved.
    pub fn thread(&self, actor: &Actor) -> String {
        let fault = self.fault;
        let thread = coordinates(actor.thread, fault.block.map(|extent| extent > 1));
        let other = fault.other.as_ref().map_or([0; 3], |other| other.block);
        let in_use: [bool; 3] =
            std::array::from_fn(|axis| fault.actor.block[axis].max(other[axis]) > 0);
        if in_use == [false; 3] {
            return format!("thread {thread}");
        }
        format!("thread {thread} of block {}", coordinates(actor.block, in_use))
    }

    /// `thread 5 writes byte 20 of `tile``.
    pub fn access(&self, place: &Place) -> String {
        let actor = &self.fault.actor;
        format!("{} {} {}", self.thread(actor), verb(actor.action)[0], cell(place))
    }

    /// The story of two accesses that nothing orders, and the labels of their places.
    pub fn race(&self, help: String) -> Option<Diagnostic> {
        let (fault, place) = (self.fault, self.fault.place.as_ref()?);
        let (actor, other) = (&fault.actor, fault.other.as_ref()?);
        let (rival, [does, to_do]) = (self.thread(other), verb(other.action));
        let is_next_round = other.block == actor.block
            && actor.round.is_some_and(|round| Some(round) == other.round.map(|it| it + 1));
        let is_same_step = actor.trace == other.trace && actor.round == other.round;
        let story = match (actor.action, other.action) {
            _ if is_same_step => {
                format!(", and so does {rival}")
            }
            (_, Action::Read) if is_next_round => {
                format!(" while {rival} may still read it from the round before")
            }
            (_, Action::Read) => format!(" while {rival} may still read it"),
            (Action::Read, Action::CopyIn) => {
                format!(" before the copy that {rival} waited for is sure to be seen")
            }
            (Action::Read, _) => format!(" while {rival} may have yet to {to_do} it"),
            _ => format!(" while {rival} may still {to_do} it"),
        };
        let access = match (actor.action, other.action) {
            (Action::Read, Action::Write) if is_same_step => {
                format!("{} updates {}", self.thread(actor), cell(place))
            }
            _ => self.access(place),
        };
        let found = self.finding(format!("{access}{story}"), help);
        let found = found.label(format!("{} {} it", self.thread(actor), verb(actor.action)[0]));
        Some(self.with_other(found, format!("{rival} {does} it")))
    }

    /// Plain writes at a loaded index by more threads than it has values.
    pub fn crowding(&self, writers: u64, cells: u64) -> Option<Diagnostic> {
        let message = format!(
            "{} write to at most {} of {} at a loaded index, so some meet",
            counted(writers, "thread"),
            counted(cells, "cell"),
            region(self.fault.place.as_ref()?)
        );
        let help = "Threads that hit one cell overwrite each other's results, and CUDA reports no error. Use \
                    `atomicAdd` or another atomic, or give each thread cells of its own.";
        Some(self.finding(message, help).label("not atomic"))
    }

    /// Where a barrier has to go, to stand between the two accesses of a race.
    pub fn between(&self) -> String {
        let Some(other) = &self.fault.other else { return String::new() };
        let (actor, other) = (&self.fault.actor.trace, &other.trace);
        // Of two calls of one helper, it is the calls that need the barrier between them.
        let outwards = |trace: &'_ crate::model::Trace| {
            trace.calls.iter().rev().chain([&trace.site.location]).map(line).collect::<Vec<_>>()
        };
        match outwards(other)
            .into_iter()
            .zip(outwards(actor))
            .find(|(first, second)| first != second)
        {
            Some((first, second)) => match second.split_once(" of ") {
                Some((_, file))
                    if let Some(number) = first.strip_suffix(&format!(" of {file}")) =>
                {
                    format!("between {number} and {second}")
                }
                _ => format!("between {first} and {second}"),
            },
            None => "between the two".into(),
        }
    }

    /// A finding at the actor's place, at the level that its grounds earn.
    pub fn finding(&self, message: String, help: impl Into<String>) -> Diagnostic {
        let (fault, grounds) = (self.fault, &self.fault.grounds);
        let condition = grounds.condition.as_ref().map_or(String::new(), |it| format!(", {it}"));
        let message = format!("in `{}`, {message}{condition}", self.kernel.short_name());
        let mut found = Diagnostic::new(self.severity(), &fault.actor.trace.site.location, message);
        for call in fault.actor.trace.calls.iter().rev().take(CALLS_SHOWN) {
            found = found.related(call, "reached through this call");
        }
        let subject = fault.place.as_ref().map(|place| region(place).replace('`', ""));
        Diagnostic { subject, ..found.help(help.into() + &self.caveat()) }
    }

    /// Adds the other half of the story.
    pub fn with_other(&self, mut found: Diagnostic, text: String) -> Diagnostic {
        let (own, Some(other)) = (&self.fault.actor.trace, &self.fault.other) else { return found };
        if other.trace.site.location.shown() != own.site.location.shown() {
            found = found.related(&other.trace.site.location, text);
        }
        let is_new = |call: &&Location| own.calls.iter().all(|own| own.shown() != call.shown());
        let calls = other.trace.calls.iter().rev().filter(is_new).take(CALLS_SHOWN);
        calls.fold(found, |found, call| {
            found.related(call, "the other place is reached through this call")
        })
    }

    fn severity(&self) -> Severity {
        let (fault, grounds) = (self.fault, &self.fault.grounds);
        let is_implied = fault.mistake == Mistake::Overrun
            && fault
                .place
                .as_ref()
                .is_some_and(|place| matches!(place.region.size, Size::Implied(_)));
        // These do no harm on some GPUs.
        let may_work =
            matches!(
                fault.mistake,
                Mistake::Race { is_warp_synchronous: true }
                    | Mistake::SkippedBarrier
                    | Mistake::MemberAbsent { .. }
            ) || fault.other.iter().chain([&fault.actor]).any(|it| it.action == Action::Collective);
        if grounds.is_threshold {
            Severity::Note
        } else if grounds.inputs || grounds.data || grounds.usual_blocks || is_implied || may_work {
            Severity::Warning
        } else {
            Severity::Error
        }
    }

    /// Sentences on what the witness rests on.
    fn caveat(&self) -> String {
        let (fault, grounds) = (self.fault, &self.fault.grounds);
        let mut text = String::new();
        if grounds.data && !matches!(fault.mistake, Mistake::Crowding { .. }) {
            text +=
                " It takes loaded data that differs between threads or sends a branch this way.";
        } else if grounds.inputs && grounds.condition.is_none() {
            text += " It takes inputs that pass the kernel's tests on the way here.";
        }
        if grounds.usual_blocks {
            let used = fault.block.iter().rposition(|&extent| extent > 1).unwrap_or(0);
            let extents: Vec<_> = fault.block[..=used].iter().map(u32::to_string).collect();
            let threads = if volume(fault.block) == 1 { "thread" } else { "threads" };
            text += &format!(
                " No launch is in view, so usual blocks were tried, here one of {} {threads}; `--block` gives the real one.",
                extents.join(" × ")
            );
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Shape;

    #[test]
    fn a_cell_is_named_by_its_indices_where_source_gives_a_shape() {
        let named = |extents: Option<&[u64]>, offset| {
            let shape =
                extents.map(|extents| Shape { element_bytes: 4, extents: extents.to_vec() });
            let region = Region {
                name: Some("tile".into()),
                shape,
                ..Region::new(Memory::Shared, Size::Unknown)
            };
            cell(&Place { region, offset: Some(offset), bytes: 4 })
        };
        assert_eq!(named(Some(&[32, 33]), 4 * (3 * 33 + 7)), "`tile[3][7]`");
        assert_eq!(named(Some(&[8]), -4), "`tile[-1]`");
        assert_eq!(named(Some(&[]), 0), "`tile`");
        assert_eq!(named(None, 4096), "byte 4,096 of `tile`");
    }
}
