//! Finds a CUDA error as the runtime, the driver or a framework prints it, and advises on it.

use crate::model::{CudaError, Effect};

/// How frameworks, the driver and people put an error, where that is not the runtime's message.
const OTHER_WORDINGS: [(u32, &str); 15] = [
    (1, "invalid value"),
    (2, "out of GPU memory"),
    (21, "invalid copy direction"),
    (46, "busy or unavailable"),
    (209, "no kernel image"),
    (209, "no kernel image is available"),
    (218, "PTX JIT compilation failed"),
    (222, "unsupported toolchain"),
    (700, "illegal memory access"),
    (701, "too many resources"),
    (702, "launch timed out"),
    (710, "device-side assert"),
    (715, "illegal instruction"),
    (900, "stream is capturing"),
    (912, "cluster misconfiguration"),
];

/// By a name or message anywhere in `text`; failing that, by a name without its prefix or by a
/// number.
pub fn find(text: &str) -> Option<&'static CudaError> {
    let text = text.to_lowercase();
    let all = CudaError::all();
    // Where two errors share a message, the first is the usual one.
    let mentions = all.iter().rev().filter_map(|error| Some((mention(error, &text)?, error)));
    if let Some((_, error)) = mentions.max_by_key(|&(mention, _)| mention) {
        return Some(error);
    }
    let is_short_for = |name: &str| !bare(&text).is_empty() && bare(name) == bare(&text);
    let number = text.split(|c: char| !c.is_alphanumeric()).filter(|word| {
        !["", "cuda", "error", "code", "status", "curesult", "cudaerror"].contains(word)
    });
    let number = number.collect::<Vec<_>>().join(" ").parse().ok();
    all.iter().find(|error| error.names().any(is_short_for) || Some(error.status.0) == number)
}

/// Whether a text in lower case names or quotes it.
pub fn is_in(error: &CudaError, text: &str) -> bool {
    mention(error, text).is_some()
}

/// The higher, the surer: a name, and then the longest wording.
fn mention(error: &CudaError, text: &str) -> Option<(bool, usize)> {
    let is_mentioned = |(_, phrase): &(bool, &str)| {
        let phrase = phrase.to_lowercase();
        let goes_on = |at: usize| text[at + phrase.len()..].starts_with(is_in_word);
        text.match_indices(&phrase).any(|(at, _)| !goes_on(at))
    };
    let others = OTHER_WORDINGS.iter().filter(|(number, _)| *number == error.status.0);
    let wordings = others.map(|(_, wording)| *wording).chain([error.message]);
    let phrases = error.names().map(|name| (true, name)).chain(wordings.map(|it| (false, it)));
    phrases.filter(is_mentioned).map(|(is_name, phrase)| (is_name, phrase.len())).max()
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// `CUDA_ERROR_INVALID_PTX`, `ERROR_INVALID_PTX` and `InvalidPtx` all give `invalidptx`.
fn bare(name: &str) -> String {
    let letters = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    letters.trim_start_matches("cuda").trim_start_matches("error").to_owned()
}

/// The causes that no rule looks for.
pub fn advice(error: &CudaError) -> Option<&'static str> {
    Some(match error.status.0 {
        2 => "The memory may also really be full: `nvidia-smi` shows what each process holds.",
        3 => "`cuInit` was not called, or the process was forked after its parent had used CUDA.",
        4 => {
            "CUDA was called while the process was exiting, often from the destructor of a global."
        }
        13 => {
            "Pass the `__device__` variable itself, not its name or address, and build it for \
               this GPU."
        }
        17 => "Newer runtimes report the same faults as `invalid argument`.",
        21 => "The copy's kind is not one that this call takes.",
        34 => {
            "The program loaded the toolkit's `stubs/libcuda.so`, which is only for linking. Take \
               that folder out of the library path."
        }
        35 | 36 | 100 | 221 | 803 | 804 | 999 => {
            "The cause is usually in the installation, not in the code. Check that `nvidia-smi` \
             works and shows a CUDA version no older than the program's, and check \
             CUDA_VISIBLE_DEVICES."
        }
        46 => "Another process holds the GPU in exclusive mode.",
        101 => "Devices are numbered from 0, among those that CUDA_VISIBLE_DEVICES lets through.",
        200 | 300 => "The module is damaged, or was built by a toolkit newer than the driver.",
        201 | 400 | 709 => {
            "A context, stream, event or module was used before it was made, after it was \
             destroyed, or with another device current."
        }
        500 => {
            "The name may be misspelt or mangled: `ptxlint report --format json` lists each \
                kernel's symbol."
        }
        600 => "This is an answer and no failure: the work that was asked about is still running.",
        702 => "A GPU that drives a display ends kernels that run for more than a few seconds.",
        710 => "The failed assertion is printed on standard error, with its file and line.",
        720 => {
            "All blocks must be resident at once. `ptxlint report --block N --format json` \
                gives the blocks per SM."
        }
        721 => "A kernel ended without a `tcgen05.dealloc` for each `tcgen05.alloc`.",
        802 => "On a system with NVSwitch, check that NVIDIA's fabric manager is running.",
        900..=908 => {
            "A stream was being captured into a graph. Until the capture ends, a call may not wait \
             for that stream or query it, and each stream that joined must be joined back. The \
             first such error spoils the capture, so look for that one."
        }
        _ => match error.effect {
            Effect::CallFails => return None,
            Effect::KernelFault => {
                "A kernel faulted while it ran, and a later call reported it. The usual cause is a \
                 bad index or pointer, which `compute-sanitizer` locates."
            }
            Effect::ContextLost => {
                "Every later call fails too, until the process is started again. The cause lies \
                 outside this process's kernels, or in a peer GPU's memory: look for an Xid line in \
                 the system's log."
            }
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Option<u32> {
        find(text).map(|error| error.status.0)
    }

    #[test]
    fn an_error_is_found_however_it_was_printed() {
        for (text, expected) in [
            ("RuntimeError: CUDA error: invalid configuration argument", Some(9)),
            ("CUDA error: invalid argument (code 1, ERROR_INVALID_VALUE)", Some(1)),
            ("Out of GPU memory trying to allocate 700 MiB", Some(2)),
            ("CUDA_ERROR_INVALID_SOURCE: device kernel image is invalid", Some(300)),
            ("LAUNCH_OUT_OF_RESOURCES", Some(701)),
            ("error 701", Some(701)),
            ("line 1", None),
            ("error", None),
        ] {
            assert_eq!(number(text), expected, "{text}");
        }
    }

    #[test]
    fn every_error_is_found_by_number_name_and_message() {
        for error in CudaError::all() {
            for text in error.names().map(String::from).chain([error.status.0.to_string()]) {
                assert_eq!(number(&text), Some(error.status.0), "{text}");
            }
            assert_eq!(find(error.message).map(|found| found.message), Some(error.message));
        }
    }
}
