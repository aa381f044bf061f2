//! Driver branches, the CUDA release that each came with, and the PTX that it can compile.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PtxVersion {
    pub major: u16,
    pub minor: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CudaRelease {
    pub major: u16,
    pub minor: u16,
}

/// Of one that is newer than the table, only the half that the user named is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Driver {
    /// Such as 535.
    branch: Option<u16>,
    cuda: Option<CudaRelease>,
}

const fn cuda(major: u16, minor: u16) -> CudaRelease {
    CudaRelease { major, minor }
}

/// The first branch that compiles each PTX version, and the CUDA release that it came with.
const RELEASES: [(PtxVersion, u16, CudaRelease); 35] = {
    const fn ptx(major: u16, minor: u16) -> PtxVersion {
        PtxVersion::new(major, minor)
    }
    [
        (ptx(4, 0), 331, cuda(6, 0)),
        (ptx(4, 1), 340, cuda(6, 5)),
        (ptx(4, 2), 346, cuda(7, 0)),
        (ptx(4, 3), 352, cuda(7, 5)),
        (ptx(5, 0), 361, cuda(8, 0)),
        (ptx(6, 0), 384, cuda(9, 0)),
        (ptx(6, 1), 387, cuda(9, 1)),
        (ptx(6, 2), 396, cuda(9, 2)),
        (ptx(6, 3), 400, cuda(10, 0)),
        (ptx(6, 4), 418, cuda(10, 1)),
        (ptx(6, 5), 440, cuda(10, 2)),
        (ptx(7, 0), 445, cuda(11, 0)),
        (ptx(7, 1), 455, cuda(11, 1)),
        (ptx(7, 2), 460, cuda(11, 2)),
        (ptx(7, 3), 465, cuda(11, 3)),
        (ptx(7, 4), 470, cuda(11, 4)),
        (ptx(7, 5), 495, cuda(11, 5)),
        (ptx(7, 6), 510, cuda(11, 6)),
        (ptx(7, 7), 515, cuda(11, 7)),
        (ptx(7, 8), 520, cuda(11, 8)),
        (ptx(8, 0), 525, cuda(12, 0)),
        (ptx(8, 1), 530, cuda(12, 1)),
        (ptx(8, 2), 535, cuda(12, 2)),
        (ptx(8, 3), 545, cuda(12, 3)),
        (ptx(8, 4), 550, cuda(12, 4)),
        (ptx(8, 5), 555, cuda(12, 5)),
        (ptx(8, 5), 560, cuda(12, 6)),
        (ptx(8, 6), 565, cuda(12, 7)),
        (ptx(8, 7), 570, cuda(12, 8)),
        (ptx(8, 8), 575, cuda(12, 9)),
        (ptx(9, 0), 580, cuda(13, 0)),
        (ptx(9, 1), 590, cuda(13, 1)),
        (ptx(9, 2), 595, cuda(13, 2)),
        (ptx(9, 3), 610, cuda(13, 3)),
        (ptx(9, 4), 615, cuda(13, 4)),
    ]
};

const NEWEST: (PtxVersion, u16, CudaRelease) = RELEASES[RELEASES.len() - 1];
/// Branches are at least this far apart; the numbers between are a branch's Windows drivers.
const BRANCH_STEP: u16 = 5;
/// JetPack 6 keeps this branch while its CUDA moves on: 12.2 up to 540.3, and then 12.6.
const JETPACK_6: u16 = 540;
const FIRST_JETPACK_WITH_12_6: u16 = 4;
/// A larger first number is no CUDA release. Those of Jetson Linux, such as 36.4, lie above.
const MAX_CUDA_MAJOR: u16 = 29;

impl PtxVersion {
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// The first branch that compiles it; `None` if it is newer than the table.
    pub fn first_driver(self) -> Option<Driver> {
        RELEASES.iter().find(|row| row.0 >= self)?.2.first_driver()
    }
}

impl CudaRelease {
    /// The first whose driver reads a fatbin that is compressed with zstd.
    pub const FIRST_WITH_ZSTD: Self = cuda(12, 4);

    /// The branch that came with it; `None` if the table lacks it.
    pub fn first_driver(self) -> Option<Driver> {
        let (_, branch, _) = RELEASES.iter().find(|row| row.2 == self)?;
        Some(Driver { branch: Some(*branch), cuda: Some(self) })
    }
}

impl Driver {
    /// The driver that came with a CUDA release such as `12.4` or `12.4.1`.
    pub fn of_cuda(release: &str) -> Option<Self> {
        let (&[major, minor] | &[major, minor, _]) = &numbers(release)?[..] else { return None };
        let release = cuda(major, minor);
        let is_newer = release > NEWEST.2 && major <= MAX_CUDA_MAJOR;
        if is_newer {
            Some(Self { branch: None, cuda: Some(release) })
        } else {
            release.first_driver()
        }
    }

    fn of_branch(branch: u16, minor: Option<u16>) -> Option<Self> {
        let (_, _, release) = RELEASES.iter().rev().find(|row| row.1 <= branch)?;
        // Of the two, a bare 540 is taken for the newer, so that an error holds for both.
        let is_late_jetpack =
            branch == JETPACK_6 && minor.is_none_or(|minor| minor >= FIRST_JETPACK_WITH_12_6);
        let release = if is_late_jetpack { cuda(12, 6) } else { *release };
        let is_known = branch < NEWEST.1 + BRANCH_STEP;
        Some(Self { branch: Some(branch), cuda: is_known.then_some(release) })
    }

    pub fn branch(self) -> Option<u16> {
        self.branch
    }

    pub fn cuda_release(self) -> Option<CudaRelease> {
        self.cuda
    }

    /// Whether it came with `release` or a later one.
    pub fn is_at_least(self, release: CudaRelease) -> bool {
        self.cuda.is_none_or(|own| own >= release)
    }

    pub fn is_older_than(self, other: Self) -> bool {
        other.cuda.is_some_and(|release| !self.is_at_least(release))
    }

    /// The newest PTX that it compiles; `None` if the driver is newer than the table.
    pub fn newest_ptx(self) -> Option<PtxVersion> {
        RELEASES.iter().find(|row| Some(row.2) == self.cuda).map(|row| row.0)
    }
}

fn numbers(dotted: &str) -> Option<Vec<u16>> {
    dotted.split('.').map(|number| number.parse::<u16>().ok()).collect()
}

impl fmt::Display for CudaRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.branch, self.cuda) {
            (Some(branch), _) => branch.fmt(f),
            (None, Some(release)) => write!(f, "for CUDA {release}"),
            (None, None) => Ok(()),
        }
    }
}

impl FromStr for Driver {
    type Err = String;

    /// Takes `535`, `R535`, `535.104.05`, or a CUDA release: `12.2`, `12.2.1`, `CUDA 12.2`.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let bare = lower.trim_start_matches("cuda").trim_start_matches(['r', 'v', ' ', '-']);
        let mut parts = bare.split('.').map(|part| part.parse().ok());
        let (branch, minor) = (parts.next().flatten(), parts.next().flatten());
        let driver = branch.and_then(|branch| Self::of_branch(branch, minor));
        driver.or_else(|| Self::of_cuda(bare)).ok_or_else(|| {
            format!(
                "`{text}` is not a driver version; write it as nvidia-smi does, 535 or 535.104.05, \
                 or give its CUDA release, 12.2"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_compiles_the_ptx_of_its_release() {
        let newest = |text: &str| text.parse::<Driver>().unwrap().newest_ptx();
        assert_eq!(newest("535.104.05"), Some(PtxVersion::new(8, 2)));
        assert_eq!(newest("R576"), Some(PtxVersion::new(8, 8)));
        assert_eq!(newest("13.0"), Some(PtxVersion::new(9, 0)));
        assert_eq!(newest("700"), None);
        assert_eq!(newest("540.3.0"), Some(PtxVersion::new(8, 2)));
        assert_eq!(newest("540.4.0"), Some(PtxVersion::new(8, 5)));
        assert_eq!(PtxVersion::new(8, 7).first_driver(), "570".parse().ok());
    }

    #[test]
    fn a_cuda_release_names_its_driver() {
        let shown = |text: &str| text.parse::<Driver>().map(|driver| driver.to_string()).ok();
        for text in ["12.4", "12.4.1", "12.4.131", "CUDA 12.4", "V12.4.131"] {
            assert_eq!(shown(text).as_deref(), Some("550"), "{text}");
        }
        assert_eq!(shown("14.1.2").as_deref(), Some("for CUDA 14.1"));
        assert_eq!("13.9".parse::<Driver>().unwrap().newest_ptx(), None);
        for text in ["latest", "12", "11.9", "36.4.0", "12.4.x"] {
            assert_eq!(shown(text), None, "{text}");
        }
    }
}
