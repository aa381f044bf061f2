//! A kernel's launch and arguments: what the user gave, and something small and legal for the rest.

use super::protocol::{Attempt, Buffer};
use crate::model::{Kernel, Param, Setting, Sink, volume};
use crate::rules::policy::{GivenLaunch, OptIn};
use crate::settings::{Argument, Number, Settings};
use crate::target::limits::{DEFAULT_SHARED_BYTES, MAX_PORTABLE_CLUSTER, WARP_SIZE};
use crate::text::{MIB, counted};

const MADE_UP_BUFFER_BYTES: u64 = MIB;
/// Further pointers share the last of these.
const MAX_MADE_UP_BUFFERS: usize = 64;
const MAX_PARAM_BYTES: usize = 1 << 20;
const POINTER_BYTES: usize = 8;

pub struct Plan {
    pub attempt: Attempt,
    pub has_given_arguments: bool,
}

/// A kernel's parameters, and whether the analysis knows which of them hold addresses.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub params: &'a [Param],
    pub knows_pointers: bool,
}

impl Plan {
    pub fn new(kernel: &Kernel, signature: Signature, settings: &Settings) -> Result<Self, String> {
        let trial = settings.trial_of(kernel);
        let sizes = signature.params.iter().map(|param| param.size as usize);
        let mut attempt = Attempt {
            heap_limit: trial.heap_limit,
            // A parameter over the limit keeps the module from loading, so its size is moot.
            params: sizes.map(|size| vec![0; size.min(MAX_PARAM_BYTES)]).collect(),
            heap_search: heap_search(kernel),
            ..sized(kernel, &settings.rules.launch_of(kernel))
        };
        match &trial.args {
            Some(args) => give_arguments(&mut attempt, args).map_err(|fault| {
                format!("`args` does not fit `{}`: {fault}", kernel.short_name())
            })?,
            None => make_up_arguments(&mut attempt, signature),
        }
        Ok(Self { attempt, has_given_arguments: trial.args.is_some() })
    }

    /// The launch as the rules take it, with nothing left unknown that the worker decides.
    pub fn launch(&self) -> GivenLaunch {
        let attempt = &self.attempt;
        GivenLaunch {
            grid: Some(attempt.grid),
            block: Some(attempt.block),
            cluster: attempt.cluster,
            shared: Some(attempt.shared),
            shared_opt_in: Some(attempt.shared_opt_in.map_or(OptIn::No, OptIn::Bytes)),
            large_cluster: Some(attempt.large_cluster),
            stack_limit: attempt.stack_limit,
        }
    }
}

fn sized(kernel: &Kernel, given: &GivenLaunch) -> Attempt {
    let bounds = &kernel.bounds;
    let widened = |extents: [u32; 3]| extents.map(u64::from);
    let threads = bounds.thread_limit().map_or(WARP_SIZE, |most| most.clamp(1, WARP_SIZE));
    let needs_cluster = bounds.explicit_cluster && bounds.cluster.is_none();
    let cluster = given.cluster.or(needs_cluster.then_some([1; 3]));
    let shared = given.shared.unwrap_or_else(|| spare_shared(kernel));
    let launch = GivenLaunch { shared: Some(shared), ..given.clone() }.launch().unwrap_or_default();
    let is_large = bounds.cluster.is_some_and(|cluster| volume(cluster) > MAX_PORTABLE_CLUSTER);
    let one_cluster =
        if bounds.grid_counts_clusters { None } else { cluster.or(bounds.cluster.map(widened)) };
    Attempt {
        kernel: kernel.name.to_string(),
        grid: given.grid.or(one_cluster).unwrap_or([1; 3]),
        block: given.block.or(bounds.required_threads.map(widened)).unwrap_or([threads, 1, 1]),
        cluster,
        shared,
        shared_opt_in: if let Setting::Set(bytes) = launch.shared_opt_in {
            Some(bytes)
        } else {
            None
        },
        large_cluster: given.large_cluster.unwrap_or(is_large && given.grid.is_none()),
        stack_limit: given.stack_limit,
        ..Attempt::default()
    }
}

/// All the dynamic shared memory that is sure to be there without the opt-in, less room for the
/// alignment of the dynamic array.
fn spare_shared(kernel: &Kernel) -> u64 {
    let fixed = kernel.resources.shared_bytes.at_most().filter(|_| kernel.uses_dynamic_shared);
    fixed.map_or(0, |fixed| DEFAULT_SHARED_BYTES.saturating_sub(fixed.next_multiple_of(1024)))
}

fn heap_search(kernel: &Kernel) -> Option<Vec<String>> {
    let escapes = &kernel.hazards.heap_escapes;
    let variables = escapes.iter().filter_map(|escape| match &escape.sink {
        Sink::Variable(name) => Some(name.to_string()),
        _ => None,
    });
    (!escapes.is_empty()).then(|| variables.collect())
}

/// Each address gets a zeroed buffer. A scalar is 1, so that a count lets one element through and
/// a stride or divisor does no harm; the other members of a struct are 0.
fn make_up_arguments(attempt: &mut Attempt, signature: Signature) {
    for (index, (param, bytes)) in signature.params.iter().zip(&mut attempt.params).enumerate() {
        let offsets: Vec<usize> = match signature.knows_pointers {
            true => param.pointers.iter().map(|&offset| offset as usize).collect(),
            false if param.offset.is_multiple_of(8) => {
                (0..bytes.len()).step_by(POINTER_BYTES).collect()
            }
            false => Vec::new(),
        };
        if (1..=POINTER_BYTES).contains(&bytes.len()) {
            bytes[0] = 1;
        }
        for offset in offsets.into_iter().filter(|offset| offset + POINTER_BYTES <= bytes.len()) {
            if attempt.buffers.len() < MAX_MADE_UP_BUFFERS {
                attempt.buffers.push(Buffer {
                    bytes: MADE_UP_BUFFER_BYTES,
                    fill: 0,
                    uses: Vec::new(),
                });
            }
            let last = attempt.buffers.len() - 1;
            attempt.buffers[last].uses.push((index, offset));
        }
    }
}

fn give_arguments(attempt: &mut Attempt, args: &[Argument]) -> Result<(), String> {
    if args.len() != attempt.params.len() {
        let (given, taken) = (args.len() as u64, attempt.params.len() as u64);
        return Err(format!(
            "it has {}, the kernel {}",
            counted(given, "value"),
            counted(taken, "parameter")
        ));
    }
    args.iter().enumerate().try_for_each(|(index, argument)| {
        let whole = 0..attempt.params[index].len();
        place(attempt, index, whole, argument)
            .map_err(|fault| format!("in value {}, {fault}", index + 1))
    })
}

fn place(
    attempt: &mut Attempt,
    param: usize,
    range: std::ops::Range<usize>,
    argument: &Argument,
) -> Result<(), String> {
    let room = counted(range.len() as u64, "byte");
    match argument {
        Argument::Number(number) => encode(*number, &mut attempt.params[param][range]),
        Argument::Buffer { .. } if range.len() != POINTER_BYTES => {
            Err(format!("a buffer's address takes 8 bytes, not {room}"))
        }
        Argument::Buffer { buffer, fill } => {
            let mut word = [0; 4];
            fill.map_or(Ok(()), |fill| encode(fill, &mut word))?;
            let (fill, uses) = (u32::from_le_bytes(word), vec![(param, range.start)]);
            attempt.buffers.push(Buffer { bytes: *buffer, fill, uses });
            Ok(())
        }
        Argument::Struct { fields } => fields.iter().try_for_each(|field| {
            let usual = if matches!(field.value, Argument::Buffer { .. }) { 8 } else { 4 };
            let start = range.start + field.offset as usize;
            let end = start + field.size.unwrap_or(usual) as usize;
            if end > range.end {
                return Err(format!(
                    "the field at offset {} runs past the struct's {room}",
                    field.offset
                ));
            }
            place(attempt, param, start..end, &field.value)
        }),
    }
}

fn encode(number: Number, bytes: &mut [u8]) -> Result<(), String> {
    let fits =
        |value: i64, bits: usize| (-(1_i128 << (bits - 1))..1 << bits).contains(&value.into());
    match (number, bytes.len()) {
        (Number::Integer(value), width @ (1 | 2 | 4 | 8)) if fits(value, width * 8) => {
            bytes.copy_from_slice(&value.to_le_bytes()[..width]);
        }
        (Number::Float(value), 4) => bytes.copy_from_slice(&(value as f32).to_le_bytes()),
        (Number::Float(value), 8) => bytes.copy_from_slice(&value.to_le_bytes()),
        (Number::Integer(value), width) => {
            return Err(format!("{value} cannot be stored in {}", counted(width as u64, "byte")));
        }
        (Number::Float(_), width) => {
            return Err(format!("a float takes 4 or 8 bytes, not {width}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(sizes: &[usize], args: &str) -> Result<Attempt, String> {
        let params = sizes.iter().map(|&size| vec![0; size]).collect();
        let mut attempt = Attempt { params, ..Attempt::default() };
        give_arguments(&mut attempt, &serde_json::from_str::<Vec<Argument>>(args).unwrap())?;
        Ok(attempt)
    }

    #[test]
    fn given_arguments_are_stored_at_their_parameters_widths() {
        let args = r#"[-2, 1.0, {"fields": [{"offset": 0, "value": 7},
            {"offset": 8, "value": {"buffer": 64, "fill": 1.0}}]}]"#;
        let attempt = given(&[2, 4, 16], args).unwrap();
        assert_eq!(attempt.params[..2], [vec![0xFE, 0xFF], 1.0_f32.to_le_bytes().to_vec()]);
        assert_eq!(attempt.params[2][0], 7);
        assert_eq!(
            attempt.buffers,
            [Buffer { bytes: 64, fill: 1.0_f32.to_bits(), uses: vec![(2, 8)] }]
        );
    }

    #[test]
    fn arguments_that_do_not_fit_are_refused() {
        for (sizes, args, fault) in [
            (&[4, 4][..], "[1]", "it has 1 value, the kernel 2 parameters"),
            (&[1], "[256]", "256 cannot be stored in 1 byte"),
            (&[2], "[0.5]", "4 or 8 bytes"),
            (&[4], r#"[{"buffer": 1}]"#, "takes 8 bytes"),
            (&[8], r#"[{"fields": [{"offset": 6, "value": 1}]}]"#, "runs past"),
        ] {
            assert!(given(sizes, args).unwrap_err().contains(fault), "{args}");
        }
    }

    #[test]
    fn made_up_arguments_give_each_pointer_a_buffer() {
        let param =
            |offset, size, pointers: &[u32]| Param { offset, size, pointers: pointers.to_vec() };
        let params = [param(0, 8, &[]), param(8, 24, &[16])];
        let uses = |knows_pointers| {
            let mut attempt =
                Attempt { params: vec![vec![0; 8], vec![0; 24]], ..Attempt::default() };
            make_up_arguments(&mut attempt, Signature { params: &params, knows_pointers });
            attempt.buffers.into_iter().flat_map(|buffer| buffer.uses).collect::<Vec<_>>()
        };
        assert_eq!(uses(true), [(1, 16)]);
        assert_eq!(uses(false), [(0, 0), (1, 0), (1, 8), (1, 16)]);
    }
}
