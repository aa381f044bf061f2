//! Records a real program's CUDA calls for `run`.
