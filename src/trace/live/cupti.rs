//! Looks for CUPTI in toolkits and Python environments, for the tracer to try after the copies
//! that the program has loaded or that the loader finds.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::toolchain::installations::{
    children, named_toolkits, python_environments, site_packages, usual_toolkits,
};
use crate::trace::{Command, Unstarted};

const TOOLKIT_FOLDERS: [&str; 4] = ["extras/CUPTI/lib64", "lib64", "lib", ""];
const WHEEL_FOLDERS: [&str; 2] = ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"];

pub fn variables(command: &Command) -> Result<Vec<(&'static str, OsString)>, Unstarted> {
    let found: Vec<PathBuf> =
        prefixes(Path::new(&command.words[0])).flat_map(|prefix| under(&prefix)).collect();
    let found: Vec<_> = found.iter().map(|path| path.to_string_lossy()).collect();
    let mut variables = vec![("PTXLINT_TRACE_CUPTI_FOUND", found.join("\n").into())];
    if let Some(named) = command.cupti {
        let library =
            if named.is_file() { Some(named.to_owned()) } else { under(named).into_iter().next() };
        let library =
            library.and_then(|library| std::path::absolute(library).ok()).ok_or_else(|| {
                Unstarted::Tracer(format!(
                    "`--cupti`: there is no libcupti at `{}`",
                    named.display()
                ))
            })?;
        variables.push(("PTXLINT_CUPTI", library.into()));
    }
    Ok(variables)
}

/// Installations, those nearest to the program first.
fn prefixes(program: &Path) -> impl Iterator<Item = PathBuf> {
    let above = |program: PathBuf| Some(program.parent()?.parent()?.to_owned());
    let programs = [program, Path::new("nvcc"), Path::new("python3")].map(located);
    let nvcc = programs[1].as_ref().and_then(|nvcc| nvcc.canonicalize().ok());
    let nearest = programs.into_iter().chain([nvcc]).flatten().filter_map(above);
    let system = ["/usr/local", "/usr"].map(PathBuf::from);
    nearest
        .chain(named_toolkits())
        .chain(python_environments())
        .chain(usual_toolkits())
        .chain(system)
}

fn located(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return std::path::absolute(program).ok();
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn under(prefix: &Path) -> Vec<PathBuf> {
    let packages = site_packages(prefix).into_iter();
    let wheels = packages.flat_map(|packages| WHEEL_FOLDERS.map(|folder| packages.join(folder)));
    let folders = wheels.chain(TOOLKIT_FOLDERS.map(|folder| prefix.join(folder)));
    folders.filter_map(|folder| children(&folder, "libcupti.so").into_iter().next()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cupti_is_found_in_a_wheel_and_in_a_toolkit() {
        let prefix = tempfile::tempdir().unwrap();
        let libraries = [
            "lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12",
            "extras/CUPTI/lib64/libcupti.so.13",
        ]
        .map(|library| prefix.path().join(library));
        for library in &libraries {
            std::fs::create_dir_all(library.parent().unwrap()).unwrap();
            std::fs::write(library, "").unwrap();
        }
        assert_eq!(under(prefix.path()), libraries);
    }
}
