//! Assembles PTX.

use std::fs;

use super::cache::hash;
use super::cleanup::Scratch;
use super::{Failure, Tool};
use crate::target::Arch;

const INPUT: &str = "input.ptx";
const OUTPUT: &str = "output.cubin";

pub struct Assembled {
    pub cubin: Vec<u8>,
    /// What `ptxas -v` printed.
    pub log: String,
}

/// Code that calls functions of other modules is assembled for a later link.
pub fn assemble(
    ptxas: &Tool,
    ptx: &str,
    arch: Arch,
    flags: &[String],
) -> Result<Assembled, Failure> {
    let mut arguments = vec!["-v".to_owned(), format!("-arch={arch}")];
    arguments.extend_from_slice(flags);
    let mut assembled = cached_run(ptxas, ptx, &arguments)?;
    if assembled.cubin.is_empty() && assembled.log.contains("Unresolved extern") {
        arguments.push("--compile-only".into());
        assembled = cached_run(ptxas, ptx, &arguments)?;
    }
    if assembled.cubin.is_empty() {
        return Err(ptxas.refusal(&assembled.log.replace(&format!("ptxas {INPUT}, "), "PTX ")));
    }
    Ok(assembled)
}

/// A refusal gives no cubin.
fn cached_run(ptxas: &Tool, ptx: &str, arguments: &[String]) -> Result<Assembled, Failure> {
    let key = hash(&[ptxas.version.as_bytes(), arguments.join("\n").as_bytes(), ptx.as_bytes()]);
    if let Some((log, cubin)) = ptxas.cache.load(&key) {
        return Ok(Assembled { cubin, log });
    }
    let scratch = Scratch::new()?;
    // ptxas refuses other characters even in comments.
    fs::write(scratch.path().join(INPUT), ptx.replace(|c: char| !c.is_ascii(), "?"))?;
    let finished =
        ptxas.run(ptxas.command(scratch.path()).args(arguments).args([INPUT, "-o", OUTPUT]))?;
    let cubin = fs::read(scratch.path().join(OUTPUT)).ok().filter(|_| finished.succeeded());
    // A crash or a full disk may not happen again; a fault in the input will.
    let blames_input = ["Unresolved extern", "aborted due to errors", "uses too much"];
    if cubin.is_some() || blames_input.iter().any(|phrase| finished.output.contains(phrase)) {
        ptxas.cache.store(&key, &finished.output, cubin.as_deref().unwrap_or_default());
    }
    Ok(Assembled { cubin: cubin.unwrap_or_default(), log: finished.output })
}
