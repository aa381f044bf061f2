use crate::model::{Diagnostic, Image, Severity, Status};
use crate::rules::{Context, Rule, rule};
use crate::target::limits::MAX_CONSTANT_BYTES;
use crate::text::grouped;

pub const RULE: Rule = Rule {
    bundle: Some(check),
    load_errors: |_| Status::OF_BAD_CODE,
    ..rule!("constant-memory-limit")
};

fn check(images: &[Image], context: &mut Context) {
    for image in images {
        let bytes = image.constant_bytes;
        let Some(severity) = Severity::of(bytes.exceeds(MAX_CONSTANT_BYTES)) else { continue };
        let message = format!(
            "the module holds {bytes} bytes of constant memory, the limit is {}",
            grouped(MAX_CONSTANT_BYTES)
        );
        let found = match &image.largest_constant {
            Some(place) => Diagnostic::new(severity, place, message).label("the largest variable"),
            None => Diagnostic::new(severity, &image.location, message),
        };
        let found = found.measure(bytes.guess_or_least()).help(
            "ptxas refuses it with \"File uses too much global constant data\", and loading the \
             PTX fails with CUDA_ERROR_INVALID_PTX. Make the largest table `__device__ const`, \
             which lives in global memory.",
        );
        let (image, archs) = (image.name.clone(), image.target.into_iter().collect());
        context.report(Diagnostic { image, archs, ..found });
    }
}
