//! A cached result is used only while a compilation would still give it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{folder_with, list};
use crate::{calls, exact, path_with, stand_in};

const KERNEL: &str =
    "__global__ void k(char *o) { __shared__ char s[SIZE]; s[o[0]] = 1; o[1] = s[o[2]]; }\n";

fn size(bytes: u64) -> String {
    format!("#define SIZE {bytes}\n")
}

/// A project whose `tools/nvcc` counts its calls, and runs `after` once the real one has ended.
struct Project {
    folder: tempfile::TempDir,
    path: [(&'static str, PathBuf); 1],
}

impl Project {
    fn new(includes: &str, files: &[(&str, &str)], after: &str) -> Option<Self> {
        let path = path_with("nvcc")?;
        let source = format!("{includes}\n{KERNEL}");
        let folder = folder_with(&[files, &[("src/k.cu", &source)]].concat());
        let script = format!("nvcc \"$@\" || exit\ncd \"${{0%/*}}/..\"\n{after}");
        stand_in(&folder.path().join("tools/nvcc"), &script);
        Some(Self { folder, path })
    }

    fn at(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// The kernel's shared bytes, and the compilations so far.
    fn check(&self) -> (u64, usize) {
        let args = ["report", "src/k.cu", "--nvcc=tools/nvcc", "-Ifirst", "-Isecond"];
        let (_, report) = exact(self.folder.path(), &args, &self.path);
        let [kernel] = list(&report, "kernels") else { panic!("{report}") };
        assert_eq!(kernel["registers"]["min"], kernel["registers"]["max"], "{report}");
        (kernel["shared_bytes"]["min"].as_u64().unwrap(), calls(&self.at("tools")))
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn a_new_header_that_would_be_found_is_noticed() {
    let optional =
        |name| format!("#if __has_include({name})\n#include {name}\n#else\n{}#endif", size(100));
    for (includes, new) in [
        ("#include <size.h>".into(), "first/size.h"),
        ("#include \"size.h\"".into(), "src/size.h"),
        ("#include <lib/outer.h>".into(), "second/lib/size.h"),
        ("#include <lib/computed.h>".into(), "second/lib/size.h"),
        (format!("#include <malloc.h>\n#ifndef SIZE\n{}#endif", size(100)), "first/malloc.h"),
        (optional("<tuning/new.h>"), "first/tuning/new.h"),
        (optional("\"../new.h\""), "new.h"),
    ] {
        let files = [
            ("second/size.h", &*size(100)),
            ("second/lib/outer.h", "#include \"size.h\"\n"),
            ("second/lib/computed.h", "#define NAME \"size.h\"\n#include NAME\n"),
        ];
        let Some(project) = Project::new(&includes, &files, "") else { return };
        assert_eq!(project.check(), (100, 1), "{includes}");
        write(&project.at("first/unrelated.h"), "");
        assert_eq!(project.check(), (100, 1), "{includes}");
        write(&project.at(new), &size(200));
        assert_eq!(project.check(), (200, 2), "{includes}");
    }
}

#[test]
fn a_header_that_is_only_tested_for_counts_too() {
    for test in ["__has_include(\"flag.h\")", "__has_include(FLAG)"] {
        let text =
            format!("#define FLAG \"flag.h\"\n#if {test}\n{}#else\n{}#endif", size(100), size(200));
        let Some(project) = Project::new(&text, &[("src/flag.h", "")], "") else { return };
        assert_eq!(project.check(), (100, 1));
        fs::remove_file(project.at("src/flag.h")).unwrap();
        assert_eq!(project.check(), (200, 2), "{test}");
    }
}

#[test]
fn a_header_that_is_saved_during_the_compilation_is_compiled_again() {
    for saved in ["second/size.h", "first/size.h"] {
        let files = [("second/size.h", &*size(100)), ("first/edited", &*size(200))];
        let after = format!("[ ! -e first/edited ] || mv first/edited {saved}");
        let Some(project) = Project::new("#include <size.h>", &files, &after) else { return };
        assert_eq!(
            [project.check(), project.check(), project.check()],
            [(100, 1), (200, 2), (200, 2)]
        );
    }
}
