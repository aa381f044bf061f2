//! CUDA's error codes, as the runtime, the driver and frameworks print them.

pub struct CudaError {
    pub number: u16,
    /// In the runtime's enum, then in the driver's.
    pub names: &'static [&'static str],
    /// The runtime's wording first.
    pub messages: &'static [&'static str],
    /// The causes that no rule looks for.
    pub advice: Option<&'static str>,
}

const fn error(
    number: u16,
    names: &'static [&'static str],
    messages: &'static [&'static str],
    advice: Option<&'static str>,
) -> CudaError {
    CudaError { number, names, messages, advice }
}

const FAULT: Option<&str> = Some(
    "A kernel faulted while it ran, and a later call reported it. The usual cause is a bad index \
     or pointer, which `compute-sanitizer` locates.",
);
const INSTALLATION: Option<&str> = Some(
    "The cause is usually in the installation, not in the code. Check that `nvidia-smi` works and \
     shows a CUDA version no older than the program's, and check CUDA_VISIBLE_DEVICES.",
);
const FULL: Option<&str> =
    Some("The memory may also really be full: `nvidia-smi` shows what each process holds.");
const NAME: Option<&str> = Some(
    "The name may be misspelt or mangled: `ptxlint report --format json` lists each kernel's symbol.",
);
const CONTEXT: Option<&str> = Some(
    "A context, stream, event or module was used before it was made, after it was destroyed, or \
     with another device current.",
);

#[rustfmt::skip]
static ERRORS: &[CudaError] = &[
    error(1, &["cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE"], &["invalid argument", "invalid value"], None),
    error(2, &["cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY"], &["out of memory", "out of GPU memory"], FULL),
    error(3, &["cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED"], &["initialization error"], Some("`cuInit` was not called, or the process was forked after its parent had used CUDA.")),
    error(4, &["cudaErrorCudartUnloading", "CUDA_ERROR_DEINITIALIZED"], &["driver shutting down"], Some("CUDA was called while the process was exiting, often from the destructor of a global.")),
    error(9, &["cudaErrorInvalidConfiguration"], &["invalid configuration argument"], None),
    error(13, &["cudaErrorInvalidSymbol"], &["invalid device symbol"], Some("Pass the `__device__` variable itself, not its name or address, and build it for this GPU.")),
    error(17, &["cudaErrorInvalidDevicePointer"], &["invalid device pointer"], Some("Newer runtimes report the same faults as `invalid argument`.")),
    error(21, &["cudaErrorInvalidMemcpyDirection"], &["invalid copy direction"], Some("The copy's kind is not one that this call takes.")),
    error(35, &["cudaErrorInsufficientDriver"], &["CUDA driver version is insufficient for CUDA runtime version"], INSTALLATION),
    error(46, &["cudaErrorDevicesUnavailable", "CUDA_ERROR_DEVICE_UNAVAILABLE"], &["busy or unavailable"], Some("Another process holds the GPU in exclusive mode.")),
    error(98, &["cudaErrorInvalidDeviceFunction"], &["invalid device function"], None),
    error(100, &["cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE"], &["no CUDA-capable device is detected"], INSTALLATION),
    error(101, &["cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE"], &["invalid device ordinal"], Some("Devices are numbered from 0, among those that CUDA_VISIBLE_DEVICES lets through.")),
    error(200, &["cudaErrorInvalidKernelImage", "CUDA_ERROR_INVALID_IMAGE"], &["device kernel image is invalid"], Some("The module is damaged, or was built by a toolkit newer than the driver.")),
    error(201, &["cudaErrorDeviceUninitialized", "CUDA_ERROR_INVALID_CONTEXT"], &["invalid device context"], CONTEXT),
    error(209, &["cudaErrorNoKernelImageForDevice", "CUDA_ERROR_NO_BINARY_FOR_GPU"], &["no kernel image is available", "no kernel image"], None),
    error(218, &["cudaErrorInvalidPtx", "CUDA_ERROR_INVALID_PTX"], &["a PTX JIT compilation failed", "PTX JIT compilation failed"], None),
    error(221, &["cudaErrorJitCompilerNotFound", "CUDA_ERROR_JIT_COMPILER_NOT_FOUND"], &["PTX JIT compiler library not found"], INSTALLATION),
    error(222, &["cudaErrorUnsupportedPtxVersion", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"], &["the provided PTX was compiled with an unsupported toolchain", "unsupported toolchain"], None),
    error(400, &["cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE"], &["invalid resource handle"], CONTEXT),
    error(500, &["cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND"], &["named symbol not found"], NAME),
    error(700, &["cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS"], &["an illegal memory access was encountered", "illegal memory access"], FAULT),
    error(701, &["cudaErrorLaunchOutOfResources", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"], &["too many resources requested for launch", "too many resources"], None),
    error(702, &["cudaErrorLaunchTimeout", "CUDA_ERROR_LAUNCH_TIMEOUT"], &["the launch timed out and was terminated", "launch timed out"], Some("A GPU that drives a display ends kernels that run for more than a few seconds.")),
    error(710, &["cudaErrorAssert", "CUDA_ERROR_ASSERT"], &["device-side assert triggered", "device-side assert"], Some("The failed assertion is printed on standard error, with its file and line.")),
    error(714, &["cudaErrorHardwareStackError", "CUDA_ERROR_HARDWARE_STACK_ERROR"], &["hardware stack error"], FAULT),
    error(715, &["cudaErrorIllegalInstruction", "CUDA_ERROR_ILLEGAL_INSTRUCTION"], &["an illegal instruction was encountered", "illegal instruction"], FAULT),
    error(716, &["cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS"], &["misaligned address"], FAULT),
    error(717, &["cudaErrorInvalidAddressSpace", "CUDA_ERROR_INVALID_ADDRESS_SPACE"], &["operation not supported on global/shared address space"], FAULT),
    error(718, &["cudaErrorInvalidPc", "CUDA_ERROR_INVALID_PC"], &["invalid program counter"], FAULT),
    error(719, &["cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED"], &["unspecified launch failure"], FAULT),
    error(720, &["cudaErrorCooperativeLaunchTooLarge", "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"], &["too many blocks in cooperative launch"], Some("All blocks must be resident at once. `ptxlint report --block N --format json` gives the blocks per SM.")),
    error(803, &["cudaErrorSystemDriverMismatch", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"], &["system has unsupported display driver / cuda driver combination"], INSTALLATION),
    error(912, &["cudaErrorInvalidClusterSize", "CUDA_ERROR_INVALID_CLUSTER_SIZE"], &["a kernel launch error has occurred due to cluster misconfiguration", "cluster misconfiguration"], None),
    error(999, &["cudaErrorUnknown", "CUDA_ERROR_UNKNOWN"], &["unknown error"], INSTALLATION),
];

impl CudaError {
    pub fn names() -> impl Iterator<Item = &'static str> {
        ERRORS.iter().flat_map(|error| error.names).copied()
    }

    /// By a name or message anywhere in `text`; failing that, by a name without its prefix or by
    /// a number.
    pub fn find(text: &str) -> Option<&'static Self> {
        let text = text.to_lowercase();
        let is_short_for = |name: &&str| !bare(&text).is_empty() && bare(name) == bare(&text);
        let number = text.split(|c: char| !c.is_alphanumeric()).filter(|word| {
            !["", "cuda", "error", "code", "status", "curesult", "cudaerror"].contains(word)
        });
        let number = number.collect::<Vec<_>>().join(" ").parse().ok();
        (ERRORS.iter().filter_map(|error| Some((error.longest_mention(&text)?, error))))
            .max_by_key(|&(length, _)| length)
            .map(|(_, error)| error)
            .or_else(|| ERRORS.iter().find(|error| error.names.iter().any(is_short_for)))
            .or_else(|| ERRORS.iter().find(|error| Some(error.number) == number))
    }

    /// Whether a text in lower case names or quotes it.
    pub fn is_in(&self, text: &str) -> bool {
        self.longest_mention(text).is_some()
    }

    fn longest_mention(&self, text: &str) -> Option<usize> {
        let is_mentioned = |phrase: &&&str| {
            let phrase = phrase.to_lowercase();
            let goes_on = |at: usize| text[at + phrase.len()..].starts_with(is_in_word);
            text.match_indices(&phrase).any(|(at, _)| !goes_on(at))
        };
        self.names.iter().chain(self.messages).filter(is_mentioned).map(|phrase| phrase.len()).max()
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// `CUDA_ERROR_INVALID_PTX`, `ERROR_INVALID_PTX` and `InvalidPtx` all give `invalidptx`.
fn bare(name: &str) -> String {
    let letters = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    letters.trim_start_matches("cuda").trim_start_matches("error").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_found_however_it_was_printed() {
        for (text, number) in [
            ("cudaErrorInvalidValue", Some(1)),
            ("RuntimeError: CUDA error: invalid configuration argument", Some(9)),
            ("CUDA error: invalid argument (code 1, ERROR_INVALID_VALUE)", Some(1)),
            ("Out of GPU memory trying to allocate 700 MiB", Some(2)),
            ("cudaErrorInvalidDeviceFunction", Some(98)),
            ("LAUNCH_OUT_OF_RESOURCES", Some(701)),
            ("error 701", Some(701)),
            ("209", Some(209)),
            ("line 1", None),
            ("error", None),
        ] {
            assert_eq!(CudaError::find(text).map(|error| error.number), number, "{text}");
        }
    }
}
