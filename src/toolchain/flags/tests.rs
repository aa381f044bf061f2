//! The expected values are what `nvcc -dryrun` 13.0 shows.

use super::*;
use crate::model::MacroOption;

struct Build;

impl Disk for Build {
    fn locate(&self, path: &str) -> PathBuf {
        Path::new("/build").join(path)
    }

    fn read(&self, path: &Path) -> Result<String, String> {
        match path.file_name().and_then(|name| name.to_str()) {
            Some("a.rsp") => Ok(r#"-I"my include" -DA=1"#.into()),
            Some("b.rsp") => Ok("-DA=2".into()),
            Some("ptxas.rsp") => Ok("-maxrregcount 48".into()),
            Some("loop.rsp") => Ok("-optf loop.rsp".into()),
            _ => Err("it is missing".into()),
        }
    }
}

fn parse(command: &str) -> BuildFlags {
    BuildFlags::parse(&words::of_command(command), Path::new("k.cu"), &Build)
}

fn macros(command: &str) -> String {
    let spelled = |option: &MacroOption| match option {
        MacroOption::Define { name, value } => format!("{name}={value}"),
        MacroOption::Undefine { name } => format!("!{name}"),
    };
    parse(command).compilation.macros.iter().map(spelled).collect::<Vec<_>>().join(" ")
}

#[test]
fn macros_come_in_the_order_that_the_preprocessor_gets_them() {
    for (command, expected) in [
        ("nvcc -UA -DA=1,B -U B,C --define-macro=D -D=E", "!A A=1 B=1 !B !C D=1 E=1"),
        (r#"nvcc '-DA=1\,2' '-DB="x,y"'"#, r#"A=1,2 B="x,y""#),
        ("ccache /usr/bin/nvcc -DA=1,B=2", "A=1 B=2"),
        ("ccache /usr/bin/g++-12 '-DF(a,b)=a,b'", "F(a,b)=a,b"),
        ("clang++ -Wp,-DA=1,-UB -Xpreprocessor -D -Xpreprocessor C", "A=1 !B C=1"),
        ("cl.exe /DA=1,2 /U B", "A=1,2 !B"),
        ("nvcc -DX=2 -Xcompiler -DX=1,-Wall --compiler-options '-D Y' -Wp,-DZ", "X=1 Y=1 Z=1 X=2"),
        ("nvcc -Xlinker -DA -Xcudafe -DB", ""),
        ("nvcc --options-file a.rsp,b.rsp -DB", "A=1 A=2 B=1"),
        ("nvcc -DA -dc", "__CUDACC_RDC__=1 A=1"),
        ("nvcc -rdc=true -rdc false", ""),
    ] {
        assert_eq!(macros(command), expected, "{command}");
    }
}

#[test]
fn folders_are_searched_by_kind_and_then_in_order() {
    let command = "nvcc -isystem s,/t -Ii,j -optf a.rsp -Xcompiler -Ih,-iquote,q,-idirafter,z";
    let compilation = parse(command).compilation;
    let names = |is_quoted| -> Vec<_> {
        compilation.search_path(is_quoted).map(|path| path.file_name().unwrap()).collect()
    };
    assert_eq!(names(true), ["q", "h", "i", "j", "my include", "s", "t", "z"]);
    assert_eq!(names(false), names(true)[1..]);
}

#[test]
fn forced_includes_are_found_in_every_spelling() {
    for command in [
        "nvcc -include a.h,b.h",
        "nvcc --pre-include=b.h -Xcompiler -include,a.h",
        "clang++ -Xclang -include-pch -Xclang a.pch -Xclang -include -Xclang a.h -includeb.h",
    ] {
        let expected = ["a.h", "b.h"].map(PathBuf::from);
        assert_eq!(parse(command).compilation.forced_includes, expected, "{command}");
    }
}

#[test]
fn an_options_file_that_cannot_be_read_is_named() {
    assert_eq!(
        parse("nvcc -optf a.rsp,c.rsp").unread,
        [("/build/c.rsp".into(), "it is missing".into())]
    );
    assert_eq!(parse("nvcc -Xcompiler @c.rsp").unread.len(), 1);
    assert!(parse("nvcc -optf loop.rsp").unread[0].1.contains("32"));
}

#[test]
fn each_target_has_its_virtual_architecture() {
    for (options, expected) in [
        ("-arch sm_80 -arch=sm_90a", "sm_90a/sm_90a"),
        ("-code=sm_86,sm_89 -arch=compute_80", "sm_80/sm_86 sm_80/sm_89"),
        ("'--generate-code=arch=compute_80,code=[compute_80,sm_86]'", "sm_80/sm_86"),
        ("-gencode code=compute_90,arch=compute_90", "sm_90/sm_90"),
        ("--offload-arch=sm_70,sm_75", "sm_70/sm_70 sm_75/sm_75"),
        ("-arch=native", ""),
    ] {
        let targets = parse(&format!("nvcc {options}")).targets;
        let pairs: Vec<_> =
            targets.iter().map(|it| format!("{}/{}", it.virtual_arch, it.real_arch)).collect();
        assert_eq!(pairs.join(" "), expected, "{options}");
    }
    let archs = parse("nvcc -arch=compute_80 -code=sm_86,sm_89").compilation.archs;
    assert_eq!(archs, [Arch::sm(80)]);
}

#[test]
fn ptxas_gets_what_nvcc_would_give_it() {
    for (options, expected) in [
        ("-Xptxas -maxrregcount,64", "--maxrregcount=64"),
        ("-Xptxas -maxrregcount -Xptxas 64", "--maxrregcount=64"),
        ("--ptxas-options='-v --maxrregcount 64 -O2'", "--maxrregcount=64 --opt-level=2"),
        ("-maxrregcount 32 -Xptxas=-maxrregcount=64", "--maxrregcount=32"),
        ("-Xptxas -optf,ptxas.rsp,-o,elsewhere", "--maxrregcount=48"),
        ("-G", "--device-debug --dont-merge-basicblocks --return-at-end"),
        ("-G -dopt on", ""),
        ("-dc -Ofc=max", "--Ofast-compile=max --compile-only"),
    ] {
        assert_eq!(parse(&format!("nvcc {options}")).ptxas.join(" "), expected, "{options}");
    }
}

#[test]
fn only_what_shapes_device_code_is_passed_to_nvcc() {
    let flags = parse("nvcc -ccbin ./other -std=c++17 --run '-ftz=$(x)' -x c++ -c k.cu -o k.o");
    assert_eq!(flags.nvcc, ["--std=c++17"]);
    assert_eq!((flags.compilation.is_cuda, flags.compilation.standard), (Some(false), Some(17)));
    assert_eq!(parse("nvcc -c k.cu").compilation.is_cuda, Some(true));
}
