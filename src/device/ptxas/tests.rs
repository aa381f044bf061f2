//! Each pass, on a kernel with `%t` from its thread, `%n` and the pointer `%p` from its parameters.

use super::class::Class;
use super::coalesce::Variables;
use super::fold::Folded;
use super::predicate::Regions;
use super::unroll::{Count, Doubt, Unrolling, counted_loops};
use super::*;
use crate::device::code::Code;
use crate::ptx::{self, Op};
use crate::source::Location;

fn module(body: &str) -> String {
    format!(
        ".version 8.5\n.target sm_90\n.entry k(.param .u64 p, .param .u32 n) {{
        .reg .b32 %t, %n, %r<40>; .reg .b64 %p, %a; .reg .pred %q;
        ld.param.u64 %p, [p]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
        mad.wide.u32 %a, %t, 4, %p; {body} ret; }}"
    )
}

fn with_code<T>(body: &str, look: impl FnOnce(&Code) -> T) -> T {
    let text = module(body);
    let (modules, _) = ptx::parse(&text);
    let (module, locate) = (&modules[0], |_| Location::whole("k.ptx".into()));
    let (body, _) = module.body(&module.functions[0]);
    look(&Code::new(module, &module.functions[0], &body, &locate))
}

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn writes_share_a_variable_only_where_they_meet() {
    let count = |body: &str| {
        with_code(body, |code| {
            let variables = Variables::of(code);
            let loads = code.body.instructions.iter().filter(|it| it.text.starts_with("ld.global"));
            let mut written: Vec<_> = loads.flat_map(|it| variables.written(code, it)).collect();
            written.dedup();
            written.len()
        })
    };
    let (load, store) = ("ld.global.u32 %r0, [%a];", "st.global.u32 [%a], %r0;");
    assert_eq!(count(&format!("{load} {store} {load} {store}")), 2);
    assert_eq!(count(&format!("{load} setp.eq.u32 %q, %t, 0; @%q bra A; {load} A: {store}")), 1);
}

#[test]
fn copies_offsets_and_dead_code_are_folded_away() {
    let body = "mov.u32 %r0, %t; mov.u32 %r1, %r0; mul.lo.u32 %r2, %r1, %r1; add.u64 %p, %a, 16;
                st.global.u32 [%p], %r1;";
    let ops = with_code(body, |code| {
        Folded::of(code, &Regions::of(code)).steps.iter().map(|it| it.op).collect::<Vec<_>>()
    });
    assert_eq!(ops, [Op::Load, Op::Mov, Op::Mad, Op::Store, Op::Ret]);
}

#[test]
fn only_a_short_branch_becomes_a_guard() {
    let blocks = |stores| {
        let side = repeated(stores, |at| format!("st.global.u32 [%a+{}], %t;", 4 * at));
        let body = format!("setp.ge.u32 %q, %t, %n; @%q bra A; {side} A: st.global.u32 [%p], %t;");
        with_code(&body, |code| Regions::of(code).blocks.cfg.block_count())
    };
    assert_eq!([blocks(3), blocks(30)], [1, 3]);
}

#[test]
fn a_loop_is_unrolled_by_its_count_and_what_it_waits_for() {
    let of = |work: &str, bound: &str| {
        let body = format!(
            "mov.u32 %r0, 0; mov.u32 %r1, 0; L: {work} add.u32 %r1, %r1, %r2; add.u64 %a, %a, 4;
             add.u32 %r0, %r0, 2; setp.lt.u32 %q, %r0, {bound}; @%q bra L; st.global.u32 [%p], %r1;"
        );
        with_code(&body, |code| {
            let regions = Regions::of(code);
            let found = counted_loops(code, &regions, &Folded::of(code, &regions)).remove(0);
            (matches!(found.count, Count::Constant(_)), found.unrolling, found.doubt)
        })
    };
    let load = "ld.global.u32 %r2, [%a];";
    assert_eq!(of(load, "16"), (true, Unrolling::Whole(8), None));
    assert_eq!(of(load, "%n"), (false, Unrolling::Partial, None));
    assert_eq!(of(&format!("{load} st.global.u32 [%p], %r2;"), "%n").2, Some(Doubt::Aliased));
    assert_eq!(of(&format!(".pragma \"nounroll\"; {load}"), "%n").1, Unrolling::None);
}

#[test]
fn hiding_latency_takes_more_registers_than_the_least() {
    let sums = repeated(16, |at| {
        format!("ld.global.u32 %r{at}, [%a+{}]; add.u32 %t, %t, %r{at};", 64 * at)
    });
    let profile = with_code(&format!("{sums} st.global.u32 [%a], %t;"), Profile::of);
    assert!(
        profile.peaks.least <= 5 * 4 && profile.peaks.latency_hiding >= 16 * 4,
        "{:?}",
        profile.peaks
    );
    assert_eq!(profile.work.of(Class::Global), 17);
}
