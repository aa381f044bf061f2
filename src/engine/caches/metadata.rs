//! The launches that Triton and Warp record in a file beside the code.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::engine::Facts;
use crate::model::Cached;
use crate::source::Sources;
use crate::target::limits::WARP_SIZE;

/// `NAME.json`, beside `NAME.cubin` and `NAME.ptx`.
#[derive(Deserialize)]
struct Triton {
    name: String,
    shared: u64,
    num_warps: u64,
    num_stages: Option<u64>,
    num_ctas: Option<u64>,
    maxnreg: Option<u64>,
}

/// `wp_MODULE.meta`, beside `wp_MODULE.sm90.cubin`: `KERNEL_smem_bytes` for each kernel.
type Warp = FxHashMap<String, serde_json::Value>;

fn beside<T: DeserializeOwned>(path: &Path, extension: &str, sources: &dyn Sources) -> Option<T> {
    // Only numbers are taken from it, so it need not be a file that may be quoted.
    let file = sources.inspect(&path.with_extension(extension).to_string_lossy())?;
    serde_json::from_str(file.text()).ok()
}

fn warp(path: &Path, sources: &dyn Sources) -> Option<Warp> {
    let is_warps = path.file_name()?.as_encoded_bytes().starts_with(b"wp_");
    if is_warps { beside(path, "meta", sources) } else { None }
}

/// The C++ that Warp generated, whose kernels are there compiled too.
pub fn is_generated_source(name: &str, sources: &dyn Sources) -> bool {
    warp(Path::new(name), sources).is_some()
}

/// Gives the kernels of the cubin or PTX file `name` their launches, if it is in a cache.
pub fn attach(name: &str, facts: &mut Facts, sources: &dyn Sources) {
    let path = Path::new(name);
    if !path.extension().is_some_and(|it| it == "cubin" || it == "ptx") {
        return;
    }
    let triton: Option<Triton> = beside(path, "json", sources);
    let warp = warp(&path.with_extension(""), sources);
    for image in &mut facts.images {
        for kernel in &mut image.kernels {
            let cached = match (&triton, &warp) {
                (Some(triton), _) if *triton.name == *kernel.name => triton.launch(),
                (_, Some(sizes)) => {
                    let shared = sizes.get(&format!("{}_smem_bytes", kernel.name));
                    Cached { shared_bytes: shared.and_then(|it| it.as_u64()), ..Cached::default() }
                }
                _ => continue,
            };
            kernel.cached = Some(Arc::new(cached));
            image.packing.is_cached = true;
        }
    }
}

impl Triton {
    fn launch(&self) -> Cached {
        let options = [
            ("num_warps", Some(self.num_warps)),
            ("num_stages", self.num_stages),
            ("num_ctas", self.num_ctas.filter(|&count| count > 1)),
            ("maxnreg", self.maxnreg),
        ];
        let options =
            options.iter().filter_map(|(key, value)| Some(format!("{key}={}", (*value)?)));
        Cached {
            threads: self.num_warps.checked_mul(WARP_SIZE),
            shared_bytes: Some(self.shared),
            options: Some(options.collect::<Vec<_>>().join(", ")),
        }
    }
}
