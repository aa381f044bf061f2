//! What each call does, and how to read its arguments.

use std::ffi::{c_int, c_void};

pub const INVALID_VALUE: c_int = 1;
pub const NOT_FOUND: c_int = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// `(pointer out, bytes, ...)`, with the kind of memory.
    Allocate(&'static str),
    /// `(pointer out, pitch out, width, height, ...)`.
    AllocatePitched,
    /// `(pointer, ...)`, with the kind of memory that it releases.
    Free(&'static str),
    /// `(to, from, bytes, ...)`, with the direction unless that is the fourth argument.
    Copy(Option<&'static str>),
    /// `(pointer, value, count, ...)`, with the bytes in each element.
    Fill(u64),
    /// `(symbol, from, bytes, offset, ...)`.
    CopyToSymbol,
    /// `(to, symbol, bytes, offset, ...)`.
    CopyFromSymbol,
    SetLimit,
    /// `(function, attribute, value)`.
    SetFunctionAttribute,
    /// `(attribute, value, kernel, device)`.
    SetKernelAttribute,
    Launch(Form),
    /// It waits for the stream that is its first argument, or else for the context.
    Wait {
        has_stream: bool,
    },
    BeginCapture,
    EndCapture,
    /// `(executable out, graph, ...)`.
    Instantiate,
    /// `(executable, stream)`.
    LaunchGraph,
    /// `(executable, ...)`.
    ChangeGraph,
    /// `(pointer, bytes, ...)`.
    Register,
    /// `(handle out, image, ...)`.
    Load,
    /// `(handle out, path, ...)`.
    LoadFile,
    /// `(kernel out, library, name)`: where a lazily loaded library turns out to have no image.
    FindKernel,
    /// The same for a module.
    FindFunction,
    /// It returns the error of an earlier call, and with `true` forgets it.
    LastError(bool),
    /// A question to which this status is an answer, and no failure.
    Question(c_int),
    /// Only its failure is recorded.
    Other,
}

/// How a launch's sizes are passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Driver,
    Runtime,
    DriverConfig,
    RuntimeConfig,
}

impl Call {
    /// From CUPTI's name of a callback, the name that users know and what the call does. `None` if
    /// it is not watched.
    pub fn named(callback: &str) -> Option<(String, Self)> {
        let name = callback.replace("_ptsz", "").replace("_ptds", "");
        let call = match name.split('_').next()? {
            // The calls that nvcc generates start with two underscores. What fails in them is seen
            // in the driver, or as the last error.
            "" => return None,
            // These return no status.
            "cudaGetErrorString" | "cudaGetErrorName" | "cudaCreateChannelDesc" => {
                return None;
            }
            // Frameworks ask these several times for each launch, and each callback has its cost.
            // "No context" is an answer, after which the runtime makes one.
            "cudaGetDevice" | "cuCtxGetDevice" | "cuDevicePrimaryCtxGetState" => return None,
            // The runtime asks these of a kernel as it launches it.
            "cuKernelGetName" | "cuKernelGetAttribute" => return None,
            known if known.starts_with("cuda") => (known.to_owned(), Self::of_runtime(known)),
            known => (known.to_owned(), Self::of_driver(&name)),
        };
        Some(call)
    }

    /// By the versioned name: the first versions of the memory calls took 32-bit arguments.
    fn of_driver(name: &str) -> Self {
        match name.replace("Async_v2", "_v2").as_str() {
            "cuMemAlloc_v2" | "cuMemAllocAsync" | "cuMemAllocFromPoolAsync" => {
                Self::Allocate("device")
            }
            "cuMemAllocManaged" => Self::Allocate("managed"),
            "cuMemAllocHost_v2" | "cuMemHostAlloc" => Self::Allocate("pinned"),
            "cuMemAllocPitch_v2" => Self::AllocatePitched,
            "cuMemFree_v2" | "cuMemFreeAsync" => Self::Free("device"),
            "cuMemFreeHost" => Self::Free("pinned"),
            "cuMemcpy" | "cuMemcpyAsync" => Self::Copy(Some("inferred")),
            "cuMemcpyHtoD_v2" => Self::Copy(Some("host-to-device")),
            "cuMemcpyDtoH_v2" => Self::Copy(Some("device-to-host")),
            "cuMemcpyDtoD_v2" => Self::Copy(Some("device-to-device")),
            "cuMemsetD8_v2" | "cuMemsetD8Async" => Self::Fill(1),
            "cuMemsetD16_v2" | "cuMemsetD16Async" => Self::Fill(2),
            "cuMemsetD32_v2" | "cuMemsetD32Async" => Self::Fill(4),
            "cuCtxSetLimit" => Self::SetLimit,
            "cuFuncSetAttribute" => Self::SetFunctionAttribute,
            "cuKernelSetAttribute" => Self::SetKernelAttribute,
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => Self::Launch(Form::Driver),
            "cuLaunchKernelEx" => Self::Launch(Form::DriverConfig),
            "cuModuleLoadData"
            | "cuModuleLoadDataEx"
            | "cuModuleLoadFatBinary"
            | "cuLibraryLoadData" => Self::Load,
            "cuCtxSynchronize" | "cuCtxSynchronize_v2" => Self::Wait { has_stream: false },
            "cuStreamSynchronize" | "cuStreamQuery" => Self::Wait { has_stream: true },
            "cuStreamBeginCapture" | "cuStreamBeginCapture_v2" | "cuStreamBeginCaptureToGraph" => {
                Self::BeginCapture
            }
            "cuStreamEndCapture" => Self::EndCapture,
            "cuGraphLaunch" => Self::LaunchGraph,
            "cuGraphExecDestroy"
            | "cuGraphExecUpdate"
            | "cuGraphExecUpdate_v2"
            | "cuGraphExecNodeSetParams"
            | "cuGraphExecKernelNodeSetParams"
            | "cuGraphExecKernelNodeSetParams_v2"
            | "cuGraphNodeSetEnabled" => Self::ChangeGraph,
            "cuGraphInstantiate"
            | "cuGraphInstantiate_v2"
            | "cuGraphInstantiateWithFlags"
            | "cuGraphInstantiateWithParams" => Self::Instantiate,
            "cuMemHostRegister_v2" => Self::Register,
            "cuModuleLoad" | "cuLibraryLoadFromFile" => Self::LoadFile,
            "cuLibraryGetKernel" => Self::FindKernel,
            "cuModuleGetFunction" => Self::FindFunction,
            "cuGetProcAddress" | "cuGetProcAddress_v2" => Self::Question(NOT_FOUND),
            // Of memory that is not CUDA's.
            "cuPointerGetAttribute" => Self::Question(INVALID_VALUE),
            _ => Self::Other,
        }
    }

    fn of_runtime(name: &str) -> Self {
        match name.trim_end_matches("Async") {
            "cudaMalloc" | "cudaMallocFromPool" => Self::Allocate("device"),
            "cudaMallocManaged" => Self::Allocate("managed"),
            "cudaMallocHost" | "cudaHostAlloc" => Self::Allocate("pinned"),
            "cudaFree" => Self::Free("device"),
            "cudaFreeHost" => Self::Free("pinned"),
            "cudaMemcpy" => Self::Copy(None),
            "cudaMemset" => Self::Fill(1),
            "cudaMemcpyToSymbol" => Self::CopyToSymbol,
            "cudaMemcpyFromSymbol" => Self::CopyFromSymbol,
            "cudaDeviceSetLimit" | "cudaThreadSetLimit" => Self::SetLimit,
            "cudaLaunchKernel" | "cudaLaunchCooperativeKernel" => Self::Launch(Form::Runtime),
            "cudaLaunchKernelExC" => Self::Launch(Form::RuntimeConfig),
            "cudaLibraryLoadData" => Self::Load,
            "cudaLibraryLoadFromFile" => Self::LoadFile,
            "cudaGetLastError" => Self::LastError(true),
            "cudaPeekAtLastError" => Self::LastError(false),
            _ => Self::Other,
        }
    }
}

/// A C structure of arguments, read by byte offset.
#[derive(Clone, Copy)]
pub struct Params(*const u8);

impl Params {
    /// # Safety
    /// `start` must be null, or a structure that holds every offset that will be read.
    pub unsafe fn new(start: *const c_void) -> Self {
        Self(start.cast())
    }

    fn read<T: Default>(self, offset: usize) -> T {
        // SAFETY: by the contract of `new`.
        if self.0.is_null() {
            T::default()
        } else {
            unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
        }
    }

    pub fn word(self, offset: usize) -> u64 {
        self.read(offset)
    }

    pub fn int(self, offset: usize) -> u32 {
        self.read(offset)
    }

    pub fn extents(self, offset: usize) -> [u32; 3] {
        self.read(offset)
    }

    pub fn bytes<'a>(self, offset: usize, count: usize) -> Option<&'a [u8]> {
        // SAFETY: by the contract of `new`.
        (!self.0.is_null())
            .then(|| unsafe { std::slice::from_raw_parts(self.0.add(offset), count) })
    }

    /// The members from `offset` on.
    pub fn at(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset))
    }

    /// What the pointer at `offset` points at.
    pub fn follow(self, offset: usize) -> Self {
        Self(self.word(offset) as *const u8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callbacks_are_known_under_every_suffix() {
        for (callback, name, call) in [
            ("cudaMemcpyAsync_ptsz_v7000", "cudaMemcpyAsync", Call::Copy(None)),
            ("cuMemcpyDtoHAsync_v2_ptsz", "cuMemcpyDtoHAsync", Call::Copy(Some("device-to-host"))),
            ("cuLaunchKernelEx_ptsz", "cuLaunchKernelEx", Call::Launch(Form::DriverConfig)),
            ("cuMemAlloc", "cuMemAlloc", Call::Other),
            ("cudaEventQuery_v3020", "cudaEventQuery", Call::Other),
        ] {
            assert_eq!(Call::named(callback), Some((name.into(), call)));
        }
        assert_eq!(Call::named("cudaGetErrorString_v3020"), None);
        assert_eq!(Call::named("__cudaRegisterFatBinary_v13000"), None);
    }
}
