//! The library, as a program that embeds it would use it.

mod common;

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

#[test]
fn each_file_has_its_nearest_configuration_within_its_repository() {
    let (cubin, deny) = (std::fs::read(CUBIN).unwrap(), "[rules]\nregister-spill = 'deny'");
    let folder = common::folder_with(&[
        ("ptxlint.toml", deny.as_bytes()),
        ("repo/.git/HEAD", b""),
        ("repo/a.cubin", &cubin),
        ("repo/strict/ptxlint.toml", deny.as_bytes()),
        ("repo/strict/b.cubin", &cubin),
    ]);
    let (linter, repo) = (Linter::new(Config::new()).unwrap(), folder.path().join("repo"));
    let report = linter.check_paths([&repo]).unwrap();
    let severities: Vec<_> = report.diagnostics().iter().map(|found| found.severity()).collect();
    assert_eq!(severities, [Severity::Warning, Severity::Error]);
    assert!(linter.check_bytes(repo.join("new.cubin").to_str().unwrap(), &cubin).unwrap().passes());
}

#[test]
fn a_finding_is_displayed_as_one_harmless_line() {
    let bytes = std::fs::read(CUBIN).unwrap();
    let report = linter(Config::new()).check_bytes("::notice::\n##[error]", &bytes).unwrap();
    let line = report.diagnostics()[0].to_string();
    assert!(!line.starts_with("::") && !line.contains('\n') && !line.contains("##["), "{line}");
}
