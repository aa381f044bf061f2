//! Driver branches, and the PTX that each can compile.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PtxVersion {
    pub major: u16,
    pub minor: u16,
}

/// A driver branch, such as 535.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Driver(pub u16);

/// The first branch that compiles each PTX version, and the CUDA release that it came with.
const RELEASES: [(PtxVersion, u16, &str); 35] = {
    const fn ptx(major: u16, minor: u16) -> PtxVersion {
        PtxVersion::new(major, minor)
    }
    [
        (ptx(4, 0), 331, "6.0"),
        (ptx(4, 1), 340, "6.5"),
        (ptx(4, 2), 346, "7.0"),
        (ptx(4, 3), 352, "7.5"),
        (ptx(5, 0), 361, "8.0"),
        (ptx(6, 0), 384, "9.0"),
        (ptx(6, 1), 387, "9.1"),
        (ptx(6, 2), 396, "9.2"),
        (ptx(6, 3), 400, "10.0"),
        (ptx(6, 4), 418, "10.1"),
        (ptx(6, 5), 440, "10.2"),
        (ptx(7, 0), 445, "11.0"),
        (ptx(7, 1), 455, "11.1"),
        (ptx(7, 2), 460, "11.2"),
        (ptx(7, 3), 465, "11.3"),
        (ptx(7, 4), 470, "11.4"),
        (ptx(7, 5), 495, "11.5"),
        (ptx(7, 6), 510, "11.6"),
        (ptx(7, 7), 515, "11.7"),
        (ptx(7, 8), 520, "11.8"),
        (ptx(8, 0), 525, "12.0"),
        (ptx(8, 1), 530, "12.1"),
        (ptx(8, 2), 535, "12.2"),
        (ptx(8, 3), 545, "12.3"),
        (ptx(8, 4), 550, "12.4"),
        (ptx(8, 5), 555, "12.5"),
        (ptx(8, 5), 560, "12.6"),
        (ptx(8, 6), 565, "12.7"),
        (ptx(8, 7), 570, "12.8"),
        (ptx(8, 8), 575, "12.9"),
        (ptx(9, 0), 580, "13.0"),
        (ptx(9, 1), 590, "13.1"),
        (ptx(9, 2), 595, "13.2"),
        (ptx(9, 3), 610, "13.3"),
        (ptx(9, 4), 615, "13.4"),
    ]
};

impl PtxVersion {
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// The first branch that compiles it; `None` if it is newer than the table.
    pub fn first_driver(self) -> Option<Driver> {
        RELEASES.iter().find(|row| row.0 >= self).map(|row| Driver(row.1))
    }
}

impl Driver {
    fn release(self) -> (PtxVersion, u16, &'static str) {
        *RELEASES.iter().rev().find(|row| row.1 <= self.0).unwrap_or(&RELEASES[0])
    }

    /// The branch that came with a CUDA release such as `12.4`.
    pub fn of_cuda(release: &str) -> Option<Self> {
        RELEASES.iter().find(|row| row.2 == release).map(|row| Self(row.1))
    }

    pub fn cuda_release(self) -> &'static str {
        self.release().2
    }

    /// The newest PTX that it compiles; `None` if the driver is newer than the table.
    pub fn newest_ptx(self) -> Option<PtxVersion> {
        (self.0 < RELEASES[RELEASES.len() - 1].1 + 5).then(|| self.release().0)
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Driver {
    type Err = String;

    /// Takes `535`, `R535`, `535.104.05`, or the CUDA release that `nvidia-smi` shows, `12.2`.
    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.trim().trim_start_matches(['r', 'R']);
        let branch = bare.split('.').next().and_then(|branch| branch.parse().ok());
        let branch = branch.filter(|&branch| branch >= RELEASES[0].1).map(Self);
        branch.or_else(|| Self::of_cuda(bare)).ok_or_else(|| {
            format!(
                "`{text}` is not a driver version; write it as nvidia-smi does, 535 or 535.104.05"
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
        assert_eq!(PtxVersion::new(8, 7).first_driver(), Some(Driver(570)));
        assert!("latest".parse::<Driver>().is_err());
    }
}
