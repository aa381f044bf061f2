//! Functions that the driver or a language's runtime provides, known by name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// It may return null.
    Malloc,
    /// It allocates on the device heap and deals with failure itself.
    CheckedMalloc,
    Free,
    Printf,
    /// It reports a failed assertion, and ends the launch.
    Assertion,
}

impl Runtime {
    /// Only for functions whose body is out of view.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "malloc"
            | "__nvptx_malloc"
            | "gpu_malloc"
            | "__nv_aligned_device_malloc"
            | "_Znwm"
            | "_Znam" => Self::Malloc,
            "gpu_gc_pool_alloc" => Self::CheckedMalloc,
            _ if name.starts_with("ijl_box_") || name.starts_with("jl_box_") => Self::CheckedMalloc,
            "free" | "__nvptx_free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => Self::Free,
            "vprintf" => Self::Printf,
            "__assertfail" => Self::Assertion,
            _ => return None,
        })
    }

    pub fn allocates(self) -> bool {
        matches!(self, Self::Malloc | Self::CheckedMalloc)
    }

    /// Whether the driver provides it. The others are code that the module was linked without.
    pub fn is_driver_call(name: &str) -> bool {
        matches!(
            name,
            "malloc" | "free" | "vprintf" | "__assertfail" | "__nv_aligned_device_malloc"
        )
    }
}
