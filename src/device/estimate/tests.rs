use super::*;
use crate::device::FeatureTable;

/// Forty words are live across its barrier.
fn kernel(directive: &str) -> FeatureTable {
    let each = |line: fn(usize) -> String| (0..40).map(line).collect::<String>();
    let loads = each(|at| format!("ld.volatile.global.u32 %r{at}, [%a+{}];", 64 * at));
    let stores = each(|at| format!("st.volatile.global.u32 [%a+{}], %r{at};", 64 * at));
    let text = format!(
        ".version 8.5\n.target sm_90\n.entry k(.param .u64 p) {directive} {{
        .reg .b32 %t, %r<40>; .reg .b64 %a; ld.param.u64 %a, [p]; mov.u32 %t, %tid.x;
        mad.wide.u32 %a, %t, 4, %a; {loads} bar.sync 0; {stores} ret; }}"
    );
    FeatureTable::of(&text).unwrap()
}

#[test]
fn a_cap_below_the_least_pressure_spills() {
    let [free, capped] = ["", ".maxnreg 24"].map(|directive| {
        let (tree, bounds) = &kernel(directive).0["k"];
        Allocation::of(tree, Cap::of(bounds, USUAL_ARCH))
    });
    assert!(free.spill_stores.value == 0.0 && (40.0..=64.0).contains(&free.registers.value));
    assert!(capped.spill_stores.likely[0] > 0.0 && capped.registers.value == 24.0);
}

#[test]
fn the_model_was_fitted_on_these_features() {
    let model: serde_json::Value = serde_json::from_str(include_str!("model.json")).unwrap();
    let names: Vec<_> = kernel("").row("k", "sm_90").unwrap().into_iter().map(|it| it.0).collect();
    assert_eq!(model["features"], serde_json::json!(names));
}
