//! The library, as a program that embeds it would use it.

use ptxlint::{Config, Level, Linter, Report, Severity};

const CUBIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/story/adopted.cubin");

fn linter(config: Config) -> Linter {
    Linter::new(config.isolated()).unwrap()
}

#[test]
fn a_file_and_its_bytes_give_the_same_report() {
    let linter = linter(Config::new().kernel("relax").level("register-spill", Level::Deny));
    let bytes = std::fs::read(CUBIN).unwrap();
    for report in [linter.check_paths([CUBIN]).unwrap(), linter.check_bytes(CUBIN, &bytes).unwrap()]
    {
        let ([kernel], [finding]) = (report.kernels(), report.diagnostics()) else {
            panic!("{report:?}")
        };
        assert_eq!((kernel.arch(), kernel.registers().exact()), (Some("sm_80"), Some(32)));
        assert_eq!((finding.severity(), finding.kernel()), (Severity::Error, Some(kernel.name())));
        assert!(!report.passes());
    }
}

#[test]
fn what_cannot_be_checked_does_not_pass() {
    let linter = linter(Config::new());
    let report = linter.check_paths([CUBIN, "missing.ptx"]).unwrap();
    assert_eq!((report.passes(), report.unchecked()[0].file()), (false, "missing.ptx"));
    assert_eq!(report.kernels().len(), 2);
    assert!(linter.check_bytes("notes", b"hello").is_err());
    let error = Linter::new(Config::new().arch("ampere").device("A100")).unwrap_err();
    assert!(error.to_string().contains("`ampere`"));
}

#[test]
fn its_types_can_cross_threads() {
    fn is_shareable<T: Send + Sync + 'static>(_: &T) {}
    let linter = linter(Config::new());
    is_shareable(&linter);
    let report: Report =
        std::thread::spawn(move || linter.check_paths([CUBIN]).unwrap()).join().unwrap();
    is_shareable(&report);
    assert!(report.passes());
}
