//! Parses CUDA C++ with tree-sitter, and lowers it to a small owned form.

pub mod ir;
mod lower;
mod repair;
mod scrub;

use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, Weak};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::model::Compilation;
use crate::preprocess::{self, Expanded, Fault};
use crate::source::{SourceFile, Sources};
use ir::Part;
pub use lower::{MAX_DEPTH, SNIPPET};

/// One file with all that it includes.
#[derive(Clone, Debug)]
pub struct Unit {
    pub name: Arc<str>,
    pub included: Vec<Arc<str>>,
    pub faults: Vec<Fault>,
    parts: Parts,
    /// What the device's pass sees, if that may differ.
    device_parts: Parts,
}

type Parts = Vec<Arc<OnceLock<Part>>>;

/// What nvcc defines for the host's pass.
const PREDEFINED: &str = "#define __CUDACC__ 1\n#define __NVCC__ 1\n#define __cplusplus 201703L\n\
    #define __linux__ 1\n#define __x86_64__ 1\n#define __GNUC__ 12\n#define __LP64__ 1\n\
    #define __CUDACC_VER_MAJOR__ 13\n#define __CUDACC_VER_MINOR__ 0\n\
    #define CUDART_VERSION 13000\n#define CUDA_VERSION 13000\n";

/// Parts that some unit still holds, so that a header is parsed once however often it is included.
static PARSED: LazyLock<Mutex<FxHashMap<u128, Weak<OnceLock<Part>>>>> =
    LazyLock::new(Mutex::default);

impl Unit {
    pub fn parse(file: &SourceFile, sources: &dyn Sources, compilation: &Compilation) -> Self {
        let options = preprocess::Options::new(sources, compilation);
        let options = options.with_prelude(PREDEFINED).following(|name| !is_library_header(name));
        let (expanded, faults) = preprocess::expand(file, options);
        let has_two_faces = expanded.files().any(|file| file.text().contains("__CUDA_ARCH__"));
        let on_device = format!("{PREDEFINED}#define __CUDA_ARCH__ 900\n");
        let on_device =
            has_two_faces.then(|| preprocess::expand(file, options.with_prelude(&on_device)).0);
        let names = expanded.files().map(|file| file.name().clone());
        Self {
            name: file.name().clone(),
            included: names.filter(|name| name != file.name()).collect(),
            faults,
            parts: shared_parts(&expanded),
            device_parts: on_device.as_ref().map_or_else(Vec::new, shared_parts),
        }
    }

    /// Whether both came out of the preprocessor alike.
    pub fn is_same_code(&self, other: &Self) -> bool {
        let addresses = |parts: &Parts| parts.iter().map(Arc::as_ptr).collect::<Vec<_>>();
        addresses(&self.parts) == addresses(&other.parts)
            && addresses(&self.device_parts) == addresses(&other.device_parts)
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter_map(|part| part.get())
    }

    pub fn device_parts(&self) -> impl Iterator<Item = &Part> {
        self.device_parts.iter().filter_map(|part| part.get())
    }
}

fn shared_parts(text: &Expanded) -> Parts {
    text.parts().collect::<Vec<_>>().into_par_iter().map(shared_part).collect()
}

fn shared_part(text: Expanded) -> Arc<OnceLock<Part>> {
    let key = text.fingerprint();
    let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    if parsed.len() == parsed.capacity() {
        parsed.retain(|_, part| part.strong_count() > 0);
    }
    let part = parsed.get(&key).and_then(Weak::upgrade).unwrap_or_default();
    parsed.insert(key, Arc::downgrade(&part));
    drop(parsed);
    part.get_or_init(|| lower::part(Arc::new(text)));
    part
}

/// The toolkit's and the standard library's headers are modelled, not read.
pub fn is_library_header(name: &str) -> bool {
    const FOLDERS: [&str; 8] =
        ["thrust", "cub", "cuda/std", "cooperative_groups", "crt", "sys", "nvtx3", "bits"];
    const STEMS: &str = "builtin_types cooperative_groups cublasLt cublasXt cuComplex cuda cudaEGL \
        cudaGL cuda_bf16 cuda_fp16 cuda_fp8 cuda_gl_interop cuda_pipeline cuda_profiler_api \
        cuda_runtime cuda_runtime_api cufftXt cusolverDn cusolverRf cusolverSp device_functions \
        device_launch_parameters driver_types math math_constants mma nccl nvjpeg nvrtc nvToolsExt \
        stdint stdio stdlib string vector_functions vector_types";
    const LIBRARIES: [&str; 7] =
        ["cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn", "npp"];
    let stem = name.strip_suffix(".h").unwrap_or(name);
    STEMS.split(' ').any(|known| known == stem)
        || LIBRARIES.contains(&stem.trim_end_matches("_v2").trim_end_matches("_kernel"))
        || name.rsplit_once('/').is_some_and(|(folder, file)| {
            FOLDERS.iter().any(|known| std::path::Path::new(folder).starts_with(known))
                || !file.contains('.')
        })
        || !name.contains('.')
}
