//! The CUDA driver, loaded at run time. Only the worker process calls it.
#![allow(unsafe_code, reason = "the driver has a C interface")]

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{
    self, CUdevice_attribute, CUfunction_attribute, CUjit_option, CUlaunchAttribute,
    CUlaunchAttributeID, CUlaunchConfig, CUlimit,
};

use super::protocol::Attempt;
use crate::model::Status;

const LOG_BYTES: usize = 8192;

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub call: &'static str,
    pub status: Status,
}

pub type Answer<T> = Result<T, Failure>;

/// Calls a driver function with arguments of exactly its parameters' types.
///
/// cudarc's own wrappers return an enum, which the code of a newer driver would not fit, and
/// panic if an older driver lacks the function.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let call = stringify!($name);
        // SAFETY: a `Driver` exists only if the library does, and each caller passes what
        // `cuda.h` declares, with pointers that outlive the call.
        let status = unsafe {
            match sys::culib().get::<unsafe extern "C" fn($(call!(@any $argument)),*) -> u32>(call.as_bytes()) {
                Ok(function) => Status(function($($argument),*)),
                Err(_) => Status::NOT_FOUND,
            }
        };
        let call = call.trim_end_matches("_v2");
        if status == Status::SUCCESS { Ok(()) } else { Err(Failure { call, status }) }
    }};
    (@any $argument:expr) => { _ };
}

#[derive(Clone, Copy)]
pub struct Module(*mut c_void);

#[derive(Clone, Copy)]
pub struct Function(*mut c_void);

/// A context on one GPU, current on this thread.
pub struct Driver {
    device: i32,
}

impl Driver {
    pub fn open(index: u16) -> Result<Self, String> {
        // SAFETY: loading the library runs only NVIDIA's initialisers.
        if !unsafe { sys::is_culib_present() } {
            return Err("no NVIDIA driver was found (libcuda cannot be loaded)".into());
        }
        let refusal = |failure: Failure| match failure.status {
            Status::NO_DEVICE => "the NVIDIA driver finds no GPU".to_owned(),
            status => {
                format!("the GPU cannot be used: {} gave {}", failure.call, status.driver_name())
            }
        };
        let (mut count, mut device, mut context) = (0_i32, 0_i32, null_mut::<c_void>());
        let (count_out, device_out, context_out) =
            (&raw mut count, &raw mut device, &raw mut context);
        call!(cuInit(0_u32)).and_then(|()| call!(cuDeviceGetCount(count_out))).map_err(refusal)?;
        if i32::from(index) >= count {
            return Err(format!(
                "there is no GPU {index}: the driver finds {count}, numbered from 0"
            ));
        }
        call!(cuDeviceGet(device_out, i32::from(index))).map_err(refusal)?;
        call!(cuDevicePrimaryCtxRetain(context_out, device)).map_err(refusal)?;
        call!(cuCtxSetCurrent(context)).map_err(refusal)?;
        Ok(Self { device })
    }

    pub fn name(&self) -> Answer<String> {
        let mut name = [0_u8; 256];
        call!(cuDeviceGetName(name.as_mut_ptr(), 255_i32, self.device))?;
        Ok(text_in(&name))
    }

    /// 13000 for CUDA 13.0.
    pub fn version(&self) -> Answer<u32> {
        let mut version = 0_u32;
        call!(cuDriverGetVersion(&raw mut version)).map(|()| version)
    }

    pub fn attribute(&self, which: CUdevice_attribute) -> Answer<u64> {
        let mut value = 0_u32;
        call!(cuDeviceGetAttribute(&raw mut value, which, self.device)).map(|()| value.into())
    }

    /// Free and total bytes.
    pub fn memory(&self) -> Answer<(u64, u64)> {
        let (mut free, mut total) = (0_usize, 0_usize);
        call!(cuMemGetInfo_v2(&raw mut free, &raw mut total)).map(|()| (free as u64, total as u64))
    }

    pub fn set_limit(&self, limit: CUlimit, bytes: u64) -> Answer<()> {
        call!(cuCtxSetLimit(limit, bytes as usize))
    }

    pub fn allocate(&self, bytes: u64) -> Answer<u64> {
        let mut address = 0_u64;
        call!(cuMemAlloc_v2(&raw mut address, bytes as usize)).map(|()| address)
    }

    pub fn free(&self, address: u64) -> Answer<()> {
        call!(cuMemFree_v2(address))
    }

    pub fn fill(&self, address: u64, word: u32, words: u64) -> Answer<()> {
        call!(cuMemsetD32_v2(address, word, words as usize))
    }

    pub fn read(&self, address: u64, count: u64) -> Answer<Vec<u8>> {
        let mut bytes = vec![0_u8; count as usize];
        call!(cuMemcpyDtoH_v2(bytes.as_mut_ptr(), address, bytes.len())).map(|()| bytes)
    }

    /// Whether the address lies in an allocation or variable that the host knows.
    pub fn knows(&self, address: u64) -> bool {
        let (mut start, mut bytes) = (0_u64, 0_usize);
        call!(cuMemGetAddressRange_v2(&raw mut start, &raw mut bytes, address)).is_ok()
    }

    pub fn synchronize(&self) -> Answer<()> {
        call!(cuCtxSynchronize())
    }

    /// A refusal comes with the compiler's log.
    pub fn load(&self, mut image: Vec<u8>) -> Result<Module, (Status, String)> {
        image.push(0);
        let mut log = vec![0_u8; LOG_BYTES];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr() as usize, LOG_BYTES - 1];
        let mut module = null_mut::<c_void>();
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        call!(cuModuleLoadDataEx(&raw mut module, image.as_ptr(), 2_u32, options, values))
            .map(|()| Module(module))
            .map_err(|failure| (failure.status, text_in(&log).trim().to_owned()))
    }

    pub fn unload(&self, module: Module) {
        call!(cuModuleUnload(module.0)).ok();
    }

    pub fn function(&self, module: Module, name: &str) -> Answer<Function> {
        let (name, mut function) = (CString::new(name).unwrap_or_default(), null_mut::<c_void>());
        call!(cuModuleGetFunction(&raw mut function, module.0, name.as_ptr()))
            .map(|()| Function(function))
    }

    /// Its address and size.
    pub fn variable(&self, module: Module, name: &str) -> Answer<(u64, u64)> {
        let (name, mut address, mut bytes) =
            (CString::new(name).unwrap_or_default(), 0_u64, 0_usize);
        call!(cuModuleGetGlobal_v2(&raw mut address, &raw mut bytes, module.0, name.as_ptr()))
            .map(|()| (address, bytes as u64))
    }

    pub fn function_attribute(
        &self,
        function: Function,
        which: CUfunction_attribute,
    ) -> Option<u64> {
        let mut value = 0_u32;
        call!(cuFuncGetAttribute(&raw mut value, which, function.0)).ok().map(|()| value.into())
    }

    pub fn set_attribute(
        &self,
        function: Function,
        which: CUfunction_attribute,
        value: u64,
    ) -> Answer<()> {
        call!(cuFuncSetAttribute(function.0, which, i32::try_from(value).unwrap_or(i32::MAX)))
    }

    pub fn blocks_per_sm(&self, function: Function, threads: u64, shared: u64) -> Option<u64> {
        let (mut blocks, threads) = (0_u32, i32::try_from(threads).ok()?);
        let (blocks_out, shared) = (&raw mut blocks, shared as usize);
        call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks_out, function.0, threads, shared))
            .ok()?;
        Some(blocks.into())
    }

    /// `params` must hold as many bytes for each parameter as the kernel declares.
    pub fn launch(
        &self,
        function: Function,
        attempt: &Attempt,
        params: &mut [Vec<u8>],
    ) -> Answer<()> {
        // A size that does not fit must be refused, not wrapped into one that is legal.
        let narrow = |value: u64| u32::try_from(value).unwrap_or(u32::MAX);
        let ([gx, gy, gz], [bx, by, bz]) = (attempt.grid.map(narrow), attempt.block.map(narrow));
        let mut pointers: Vec<*mut u8> =
            params.iter_mut().map(|param| param.as_mut_ptr()).collect();
        let params = if pointers.is_empty() { null_mut() } else { pointers.as_mut_ptr() };
        let (shared, none) = (narrow(attempt.shared), null_mut::<c_void>());
        let Some([x, y, z]) = attempt.cluster.map(|cluster| cluster.map(narrow)) else {
            return call!(cuLaunchKernel(
                function.0, gx, gy, gz, bx, by, bz, shared, none, params, none
            ));
        };
        let mut cluster = CUlaunchAttribute {
            id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { pad: [0; 64] },
        };
        (cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z) =
            (x, y, z);
        let config = CUlaunchConfig {
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: shared,
            hStream: null_mut(),
            attrs: &raw mut cluster,
            numAttrs: 1,
        };
        call!(cuLaunchKernelEx(&raw const config, function.0, params, none))
    }
}

fn text_in(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

/// Ends the process without its exit handlers, where the driver would wait for a running kernel.
pub fn exit_at_once() -> ! {
    #[cfg(unix)]
    // SAFETY: it takes no pointer and does not return.
    unsafe {
        libc::_exit(0)
    }
    #[cfg(not(unix))]
    std::process::exit(0)
}
