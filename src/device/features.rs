//! What a function's PTX asks for that ptxas may leave out.

use super::code::Code;
use crate::model::Feature;
use crate::ptx::Op;
use crate::source::Location;

pub fn asked(code: &Code) -> Vec<(Feature, Location)> {
    let (mut pipeline, mut setmaxnreg, mut running) = (None, None, None);
    for (index, instruction) in code.instructions() {
        match instruction.op() {
            Op::SetMaxRegisters => setmaxnreg = setmaxnreg.or(Some(index)),
            Op::Wgmma if instruction.has("mma_async") => {
                pipeline = pipeline.or(running);
                running = Some(index);
            }
            Op::Wgmma if instruction.has("wait_group") => {
                let pending =
                    code.body.operands(instruction).first().and_then(|count| count.integer());
                if pending != Some(0) {
                    pipeline = pipeline.or(running);
                }
                running = None;
            }
            _ => {}
        }
    }
    let uses = [(Feature::WgmmaPipeline, pipeline), (Feature::Setmaxnreg, setmaxnreg)];
    uses.into_iter().filter_map(|(feature, index)| Some((feature, code.location(index?)))).collect()
}
