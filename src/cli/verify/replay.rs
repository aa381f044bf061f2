//! A saved report, standing in for the GPU that it was made on.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use crate::gpu::Gpu;
use crate::gpu::protocol::{Attempt, Card, Observation};
use crate::model::Kernel;
use crate::report::verify::json::Launch;
use crate::report::wire::SCHEMA;
use crate::source::decode;

#[derive(Deserialize)]
pub struct Recording {
    schema: u32,
    device: Card,
    kernels: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    file: Arc<str>,
    image: Option<Arc<str>>,
    name: Arc<str>,
    launch: Launch,
    observed: Observation,
}

impl Recording {
    pub fn read(path: &Path) -> Result<Self, String> {
        let name = path.display();
        let bytes =
            std::fs::read(path).map_err(|error| format!("cannot read `{name}`: {error}"))?;
        match serde_json::from_str::<Self>(&decode(&bytes)) {
            Ok(recording) if recording.schema <= SCHEMA => Ok(recording),
            Ok(_) => Err(format!("`{name}` was written by a newer ptxlint")),
            Err(error) => {
                Err(format!("`{name}` is not a report of `verify --format json`: {error}"))
            }
        }
    }
}

impl Gpu for Recording {
    fn card(&self) -> &Card {
        &self.device
    }

    fn load(&mut self, _image: Vec<u8>) {}

    fn attempt(&mut self, kernel: &Kernel, attempt: &Attempt) -> Result<Observation, String> {
        let launch = Launch::from(attempt);
        let is_same = |entry: &Entry| {
            (&entry.name, &entry.file, &entry.image)
                == (&kernel.name, &kernel.location.file, &kernel.image)
                && entry.launch == launch
        };
        match self.kernels.iter().position(is_same) {
            Some(index) => Ok(self.kernels.remove(index).observed),
            None => Err(format!(
                "the replayed report does not have this launch of `{}`",
                kernel.short_name()
            )),
        }
    }
}
