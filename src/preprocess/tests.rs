use super::*;
use crate::source::Position;

struct Folder(&'static [(&'static str, &'static str)]);

impl Sources for Folder {
    fn open(&self, name: &str) -> Option<Arc<SourceFile<'static>>> {
        let (name, text) = self.0.iter().find(|file| file.0 == name)?;
        Some(Arc::new(SourceFile::new(*name, *text)))
    }
}

const HEADERS: Folder = Folder(&[
    ("src/once.h", "#pragma once\nint once;"),
    ("lib/guard.h", "#ifndef G\n#define G 7\nint guard;\n#endif"),
    ("src/self.h", "#include \"self.h\""),
]);

fn run(text: &str) -> (Expanded, Vec<Fault>) {
    let macros = ["ON", "SIZE=4"].map(MacroOption::define).into();
    let compilation =
        Compilation { include_dirs: vec!["lib".into()], macros, ..Default::default() };
    expand(&SourceFile::new("src/a.cu", text), Options::new(&HEADERS, &compilation))
}

#[test]
fn directives_and_macros_give_what_a_compiler_would() {
    let cases = [
        ("#define F(a, b) a##b #a\nF(x, 1) F(, y)", "x1 \"x\" y \"\""),
        ("#define A A + B\n#define B A\nA", "A + A"),
        ("#define F(x) (x)\n#define G F\nF(F(1)) G(2) F", "((1)) (2) F"),
        ("#define P(f, ...) p(f, ##__VA_ARGS__)\nP(1) P(1, 2, 3)", "p(1) p(1,2, 3)"),
        ("#define P(f, ...) p(f __VA_OPT__(,) __VA_ARGS__)\nP(1) P(1, 2)", "p(1) p(1 , 2)"),
        ("#define N -1\n-N /* N */ \"N\" R\"x(N\n#if)x\"", "- -1 \"N\" R\"x(N #if)x\""),
        ("#if defined ON && SIZE * 2 == 010\na\n#elif 1\nb\n#else\nc\n#endif", "a"),
        ("#if 0\n#if 1\ndon't\n#endif\n#elif X ? 0 : (1 << 2) > 3\nb\n#endif", "b"),
        ("#define L(k) k<<<1, \\\r\n SIZE>>>()\r\nL(go);", "go<<<1, 4>>>();"),
        (
            "#define T u32\n#define R(n) %r##n\n$L__BB0_1: ld.global.T R(1), 0f3F800000;",
            "$L__BB0_1: ld.global.u32 %r1, 0f3F800000;",
        ),
        (
            "#include \"once.h\"\n#include \"../src/once.h\"\n#include <guard.h>\n#include <guard.h>\nG",
            "int once; int guard; 7",
        ),
    ];
    for (text, expected) in cases {
        let (expanded, faults) = run(text);
        assert_eq!(expanded.text.split_whitespace().collect::<Vec<_>>().join(" "), expected);
        assert_eq!(faults, []);
    }
}

#[test]
fn arguments_keep_their_place_and_bodies_take_the_calls() {
    let (expanded, _) = run("#define CHECK(x) test(x)\n#include \"once.h\"\n  CHECK(\nfree(p));");
    let span = |word: &str| {
        let start = expanded.text.find(word).unwrap();
        Span::new(start, start + word.len())
    };
    assert_eq!(expanded.locate(span("free(p)")).start(), Some(Position::new(4, 1)));
    assert_eq!(expanded.locate(span("test")).start(), Some(Position::new(3, 3)));
    assert_eq!(expanded.locate(span("once")).to_string(), "src/once.h:2:5");
}

#[test]
fn bad_text_is_named_and_limits_stop_the_work() {
    let doubling: String = (0..40).map(|n| format!("#define M{n} M{0} M{0}\n", n + 1)).collect();
    let nested = format!("#define F(x) x\n{}1{}", "F(".repeat(500), ")".repeat(500));
    let cases = [
        ("#include \"gone.h\"\n#include <stdio.h>", FaultKind::MissingInclude),
        ("#if 1\n", FaultKind::Syntax),
        ("#if 1 +\n#endif", FaultKind::Syntax),
        ("#define F(x) x\nF(1", FaultKind::Syntax),
        ("#include \"self.h\"", FaultKind::Limit),
        (&(doubling + "M0"), FaultKind::Limit),
        (&nested, FaultKind::Limit),
    ];
    for (text, kind) in cases {
        assert_eq!(run(text).1.iter().map(|fault| fault.kind).collect::<Vec<_>>(), [kind]);
    }
}
