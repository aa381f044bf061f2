use super::print;
use crate::cpp::fixture::with_last_function;

fn printed(text: &str) -> String {
    with_last_function(text, |sema, function| print::body(sema.body(function).unwrap()))
}

fn assert_has(text: &str, expected: &str) {
    let body = printed(text);
    assert!(body.contains(expected), "{text}\ngave {body}");
}

#[test]
fn the_best_overload_is_called() {
    let overloads =
        "void g(int); void g(double); void g(const char *); template <class T> void g(T *);";
    for (call, chosen) in [
        ("g('a')", "g[int]"),
        ("g(1.0f)", "g[double]"),
        ("g(\"a\")", "g[char const*]"),
        ("g((long *)0)", "g<long>"),
    ] {
        assert_has(&format!("{overloads} void f() {{ {call}; }}"), chosen);
    }
}

#[test]
fn a_call_that_could_mean_several_is_unknown() {
    assert_has("void g(int); void g(float); void f() { g(undeclared); }", "unknown g");
}

#[test]
fn a_name_is_found_where_the_language_looks() {
    let spaces = "namespace a { struct T {}; void g(T); void h(); } namespace b { void h(); }";
    assert_has(&format!("{spaces} void f(a::T t) {{ g(t); }}"), "a::g");
    assert_has(&format!("{spaces} using namespace b; void f() {{ h(); }}"), "b::h");
    assert_has(&format!("{spaces} void f() {{ h(); }}"), "unknown h");
}

#[test]
fn a_class_may_take_its_own_address() {
    assert_has("struct R { int *operator&(); }; void f(R r) { &r; }", "R::operator&");
}

#[test]
fn layouts_and_constants_are_the_compilers() {
    for (declarations, expression, value) in [
        ("struct A { char c; double d; short s; };", "sizeof(A)", 24),
        ("union U { char c[5]; int i; };", "sizeof(U)", 8),
        ("struct alignas(32) V { float4 x; };", "sizeof(V)", 32),
        ("struct E {}; struct D : E { int i; };", "sizeof(D)", 4),
        (
            "template <int N> struct F { enum { V = N * F<N - 1>::V }; }; template <> struct F<0> { enum { V = 1 }; };",
            "F<5>::V",
            120,
        ),
        (
            "constexpr int up(int n) { int p = 1; while (p < n) p *= 2; return p; }",
            "sizeof(char[up(100)])",
            128,
        ),
    ] {
        assert_has(
            &format!("{declarations} unsigned long f() {{ return {expression}; }}"),
            &format!("return {value};"),
        );
    }
}
