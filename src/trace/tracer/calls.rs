//! The calls that are watched, and how to read their arguments.

use std::ffi::c_void;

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
    /// `(handle out, image, ...)`.
    Load,
    /// `(handle out, path, ...)`.
    LoadFile,
    /// `(kernel out, library, name)`: where a lazily loaded library turns out to have no image.
    FindKernel,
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
    /// From CUPTI's name of a callback, the name that users know and what the call does.
    pub fn named(callback: &str) -> Option<(String, Self)> {
        let name = callback.replace("_ptsz", "").replace("_ptds", "");
        let known = name.split('_').next()?;
        let call =
            if name.starts_with("cuda") { Self::of_runtime(known) } else { Self::of_driver(&name) };
        Some((known.to_owned(), call?))
    }

    /// By the versioned name: the first versions of the memory calls took 32-bit arguments.
    fn of_driver(name: &str) -> Option<Self> {
        Some(match name.replace("Async_v2", "_v2").as_str() {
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
            "cuModuleLoad" | "cuLibraryLoadFromFile" => Self::LoadFile,
            "cuLibraryGetKernel" => Self::FindKernel,
            "cuCtxSynchronize"
            | "cuCtxSynchronize_v2"
            | "cuStreamSynchronize"
            | "cuEventSynchronize"
            | "cuMemcpy2D_v2"
            | "cuMemcpy2DUnaligned_v2"
            | "cuMemcpy3D_v2"
            | "cuMemcpyPeer"
            | "cuMemcpyPeerAsync"
            | "cuMemCreate"
            | "cuMemHostRegister_v2"
            | "cuGraphLaunch"
            | "cuGraphAddKernelNode_v2"
            | "cuGraphInstantiateWithFlags"
            | "cuLinkAddData_v2"
            | "cuLinkComplete" => Self::Other,
            _ => return None,
        })
    }

    fn of_runtime(name: &str) -> Option<Self> {
        Some(match name.trim_end_matches("Async") {
            "cudaMalloc" | "cudaMallocFromPool" => Self::Allocate("device"),
            "cudaMallocManaged" => Self::Allocate("managed"),
            "cudaMallocHost" | "cudaHostAlloc" => Self::Allocate("pinned"),
            "cudaFree" => Self::Free("device"),
            "cudaFreeHost" => Self::Free("pinned"),
            "cudaMemcpy" => Self::Copy(None),
            "cudaMemset" => Self::Fill(1),
            "cudaMemcpyToSymbol" => Self::CopyToSymbol,
            "cudaMemcpyFromSymbol" => Self::CopyFromSymbol,
            "cudaDeviceSetLimit" => Self::SetLimit,
            "cudaLaunchKernel" | "cudaLaunchCooperativeKernel" => Self::Launch(Form::Runtime),
            "cudaLaunchKernelExC" => Self::Launch(Form::RuntimeConfig),
            "cudaFuncSetAttribute"
            | "cudaMallocPitch"
            | "cudaMemcpy2D"
            | "cudaMemcpy3D"
            | "cudaGetSymbolAddress"
            | "cudaSetDevice"
            | "cudaDeviceReset"
            | "cudaDeviceSynchronize"
            | "cudaStreamSynchronize"
            | "cudaEventSynchronize" => Self::Other,
            _ => return None,
        })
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
        ] {
            assert_eq!(Call::named(callback), Some((name.into(), call)));
        }
        assert_eq!(Call::named("cuMemAlloc"), None);
        assert_eq!(Call::named("cudaGetLastError_v3020"), None);
    }
}
