use crate::cpp::fixture::{unit, with_last_function};

fn unparsed_declarations(text: &str) -> usize {
    unit(text).host.iter().map(|part| part.unparsed.len()).sum()
}

fn is_whole(statements: &str) -> bool {
    let text = format!("template <class... Rest> void f(int a, int b) {{ {statements} }}");
    with_last_function(&text, |sema, function| sema.body(function).unwrap().unparsed.is_none())
}

#[test]
fn declarations_that_the_grammar_lacks_are_read() {
    for text in [
        "template <class T, std::enable_if_t<is_real<T>> * = nullptr> void f(T);",
        "void f(Span<const float> weights = {}, Matrix * = nullptr);",
        "API_EXPORT int f(int) NO_THROW;",
        "struct ALIGNED(16) A final : B { A() noexcept : B{1} {} explicit operator bool() const; };",
        "template __global__ void k<float, 4>(float *);",
        "__device__ void f(int) = delete;",
        "TEST(Gemm, 64x64) { f(); }",
    ] {
        assert_eq!(unparsed_declarations(text), 0, "{text}");
    }
}

#[test]
fn statements_that_the_grammar_lacks_are_read() {
    for statements in [
        "using Tag = std::conditional_t<a >= 90, New, Old>;",
        "int last = a - sizeof...(Rest) - 1;",
        "CHECK_OP(_GT, >, a, b) << \"text\";",
        "auto get = [&]() -> decltype(auto) { return a; };",
        "if (a and not b) UNROLLED for (;;) {}",
        "DISPATCH(a, float, { k<<<1, 2>>>(); })",
        "printf(\"%\" PRId64, unsigned(a));",
        "switch (0) case 0: default: if (a) ; else b++;",
        "k << <1, 2 >> > (a);",
        "operator++(); return operator[](a - 1);",
        "b = 2 * decltype(a)(1) + f(decltype(a + b)(b - 1));",
        "b = size<1>(decltype(a){}) + f(decltype(a){1, 2});",
        "f(*reinterpret_cast<Item (*)[4]>(&a), (const Item (*)[4])b);",
        "delete[] ((char *)a); ::delete[] (float *)b;",
    ] {
        assert!(is_whole(statements), "{statements}");
    }
}

#[test]
fn a_call_in_a_members_braces_is_no_statement() {
    let text = "int first(); struct A { int a{first()}; int b; A() : b{first()} {} };";
    assert!(with_last_function(text, |sema, function| sema
        .body(function)
        .unwrap()
        .unparsed
        .is_none()));
}

#[test]
fn what_is_no_code_spoils_only_itself() {
    assert!(!is_whole("a = = ) b;"));
    let text = "template <= void ) g;\nvoid f() {}";
    assert_eq!(unparsed_declarations(text), 1);
    assert_eq!(with_last_function(text, |_, function| function.name()), "f");
}
