//! The estimates from PTX against what ptxas 13.0 gave.

mod common;

use std::collections::HashMap;

use common::{folder_with, json, list, repo};
use serde_json::Value;

type Row = HashMap<String, String>;

/// Each row of the recorded figures, with the estimate for it.
fn labelled() -> Vec<(Row, Value)> {
    let folder = repo("corpus/accuracy");
    let report =
        json(&folder, &["report", "--isolated", "--arch=80", "--arch=90", "--arch=120", "ptx"]);
    let table = std::fs::read_to_string(folder.join("truth.tsv")).unwrap();
    let mut lines = table.lines().map(|line| line.split('\t').map(String::from));
    let columns: Vec<String> = lines.next().unwrap().collect();
    let with_estimate = |row: Row| {
        let is_it = |k: &&Value| {
            k["file"] == row["file"] && k["name"] == row["kernel"] && k["arch"] == row["arch"]
        };
        let kernel = list(&report, "kernels").iter().find(is_it).expect("it is reported").clone();
        (row, kernel)
    };
    lines.map(|cells| columns.iter().cloned().zip(cells).collect()).map(with_estimate).collect()
}

fn pair((row, kernel): &(Row, Value), figure: &str) -> (f64, f64) {
    (row[figure].parse().unwrap(), kernel[figure]["value"].as_f64().unwrap())
}

/// The median and the 90th percentile, in percent.
fn errors(pairs: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let mut errors: Vec<f64> =
        pairs.map(|(truth, guess)| 100.0 * (guess / truth - 1.0).abs()).collect();
    errors.sort_by(f64::total_cmp);
    (errors[errors.len() / 2], errors[errors.len() * 9 / 10])
}

#[test]
fn errors_stay_under_their_ceilings() {
    let rows = labelled();
    let calm = || rows.iter().filter(|row| pair(row, "spill_store_bytes").0 == 0.0);
    let registers = errors(calm().map(|row| pair(row, "registers")));
    let sizes = errors(rows.iter().map(|row| pair(row, "sass_instructions")));
    assert!(registers.0 <= 11.0 && registers.1 <= 27.0, "registers: {registers:?}");
    assert!(sizes.0 <= 8.0 && sizes.1 <= 35.0, "instructions: {sizes:?}");

    let spills = rows.iter().map(|row| pair(row, "spill_store_bytes"));
    let wrong = spills.filter(|(truth, guess)| (*truth > 0.0) != (*guess > 0.0)).count();
    assert!(wrong * 6 <= rows.len() - calm().count(), "{wrong} wrong verdicts on spills");
    for row in calm() {
        for figure in ["stack_bytes", "shared_bytes"] {
            let (truth, guess) = pair(row, figure);
            assert_eq!(guess, truth, "{figure} of {}", row.0["kernel"]);
        }
    }
}

#[test]
fn no_bound_is_violated() {
    for (row, kernel) in labelled() {
        for (figure, truth) in
            row.iter().filter_map(|(name, cell)| Some((name, cell.parse::<u64>().ok()?)))
        {
            let (least, most) =
                (kernel[figure]["min"].as_u64().unwrap(), kernel[figure]["max"].as_u64());
            assert!(
                (least..=most.unwrap_or(u64::MAX)).contains(&truth),
                "{figure} of {}",
                row["kernel"]
            );
        }
    }
}

/// The guess and the bounds of one figure of a kernel with `%t` from its thread, `%n` and the
/// pointer `%p` from its parameters, and `%i`, a run-time offset.
fn figure(name: &str, above: &str, directives: &str, body: &str) -> (u64, u64, Option<u64>) {
    let ptx = format!(
        ".version 8.5\n.target sm_90\n.address_size 64\n{above}
        .entry k(.param .u64 p, .param .u32 n) {directives} {{
            .reg .b32 %t, %n, %r; .reg .b64 %p, %i, %a; .reg .pred %more;
            ld.param.u64 %p, [p]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x; mul.wide.u32 %i, %t, 4;
            {body}
            ret;
        }}"
    );
    let report = json(folder_with(&[("k.ptx", ptx)]).path(), &["report", "--isolated", "k.ptx"]);
    assert!(!report["unchecked"].to_string().contains("syntax"), "{report}");
    let figure = &list(&report, "kernels")[0][name];
    (figure["value"].as_u64().unwrap(), figure["min"].as_u64().unwrap(), figure["max"].as_u64())
}

#[test]
fn a_local_array_is_proven_only_if_ptxas_must_keep_it() {
    let fill = |bound| {
        format!(
            "mov.u32 %r, 0; again: st.local.u32 [%a], %t; add.u64 %a, %a, 4; add.u32 %r, %r, 1;
            setp.lt.u32 %more, %r, {bound}; @%more bra again;"
        )
    };
    let indexed = "add.u64 %a, %a, %i; st.local.u32 [%a], %t;";
    // Bytes, what is done with the address `%a`, the guess, and the proven part.
    for (bytes, code, guess, proven) in [
        (4000, "", 0, 0),
        (4000, "st.local.u32 [%a+8], %t;", 0, 0),
        (4000, "cvta.local.u64 %a, %a; st.u32 [%a+8], %t;", 4000, 0),
        (4000, "st.local.u32 [%a], %t; add.u64 %a, %p, %i; st.u64 [%a], %a;", 0, 0),
        (4000, indexed, 4000, 4000),
        (4004, indexed, 4008, 4004),
        (4000, "mul.lo.u64 %i, %i, 0; add.u64 %a, %a, %i; st.local.u32 [%a], %t;", 0, 0),
        (4000, &format!("bra past; {indexed} past:"), 0, 0),
        (4000, &fill("100"), 0, 0),
        (4000, &fill("%n"), 4000, 4000),
        (80_000, &fill("20000"), 80_000, 80_000),
        (4000, "st.global.u64 [%p], %a;", 4000, 4000),
        (4000, "{ .param .b64 x; st.param.b64 [x], %a; call.uni elsewhere, (x); }", 4000, 4000),
        (
            8,
            "st.local.u32 [%a], %t; { .reg .b64 %z; add.u64 %z, %a, %i; ld.local.u32 %r, [%z]; }",
            0,
            0,
        ),
    ] {
        let body = format!(".local .align 4 .b8 array[{bytes}]; mov.u64 %a, array; {code}");
        let found = figure("stack_bytes", ".extern .func elsewhere(.param .b64 x);", "", &body);
        assert_eq!(found, (guess, proven, None), "{code}");
    }
}

#[test]
fn shared_memory_is_laid_out_as_ptxas_does() {
    let own = ".shared .align 4 .b8 own[4001]; st.shared.u32 [own], %t;";
    for (above, more, guess) in [
        ("", "", 4001),
        (".shared .align 16 .b8 unused[20];", "", 4001),
        (".shared .align 16 .b8 used[20];", "st.shared.u32 [used], %t;", 4021),
        (".extern .shared .align 4 .b8 dynamic[];", "st.shared.u32 [dynamic], %t;", 4016),
        (".extern .shared .align 128 .b8 dynamic[];", "", 4096),
    ] {
        let (found, least, most) = figure("shared_bytes", above, "", &format!("{own} {more}"));
        assert_eq!(found, guess, "{above}");
        assert!(least >= 4001 && most.is_some(), "{above}");
    }
}

#[test]
fn directives_cap_the_registers_as_ptxas_reads_them() {
    for (directives, cap) in [
        ("", 255),
        (".maxnreg 8", 24),
        (".maxnreg 25", 25),
        (".maxntid 1024", 64),
        (".reqntid 700", 80),
        (".maxntid 1024 .maxnreg 128", 128),
        (".maxntid 1024 .minnctapersm 4", 64),
        (".maxntid 256 .minnctapersm 3 .maxnreg 128", 80),
        (".maxntid 32 .minnctapersm 40", 255),
        (".minnctapersm 8", 255),
    ] {
        assert_eq!(figure("registers", "", directives, "").2, Some(cap), "{directives}");
    }
}
