//! What stays the same about the name of a wheel or shared library from one release to the next.

use crate::source::extension::SHARED_LIBRARIES;

const WHEEL: &str = ".whl";
/// auditwheel puts this many digits of a hash into the names of the libraries that it bundles.
const HASH_DIGITS: usize = 8;

/// The name of a wheel or a shared library, taken apart.
#[derive(Debug, PartialEq, Eq)]
pub struct Release {
    /// `my_pkg.whl` or `libfoo.so`.
    pub name: String,
    /// The Python and the platform that it is for.
    pub tags: String,
    pub version: Vec<u64>,
}

impl Release {
    /// `None` for a file of any other kind.
    pub fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        Self::of_wheel(name).or_else(|| Self::of_library(name))
    }

    /// `DISTRIBUTION-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl`.
    fn of_wheel(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let parts: Vec<&str> = name.strip_suffix(WHEEL)?.split('-').collect();
        let tags = &parts[parts.len().saturating_sub(3).max(2).min(parts.len())..];
        Some(Self {
            name: parts[0].replace('.', "_") + WHEEL,
            tags: tags.join("-"),
            version: numbers(parts.get(1).unwrap_or(&"")),
        })
    }

    /// `libfoo.so.1.2`, `libfoo-1.2.so`, `libfoo-0a1b2c3d.so.1` or `_ext.cpython-312-x86_64-linux-gnu.so`.
    fn of_library(name: &str) -> Option<Self> {
        let parts: Vec<&str> = name.split('.').collect();
        let at = parts.iter().rposition(|part| !part.starts_with(|c: char| c.is_ascii_digit()))?;
        let extension = parts[at].to_lowercase();
        if at == 0 || !SHARED_LIBRARIES.contains(&&*extension) {
            return None;
        }
        let (stem, tags) = match &parts[..at] {
            [stem @ .., tags] if !stem.is_empty() && is_python_tag(tags) => (stem.join("."), *tags),
            stem => (stem.join("."), ""),
        };
        let mut bare = stem.as_str();
        while let Some((start, end)) = bare.rsplit_once('-')
            && (is_version(end) || is_hash(end))
        {
            bare = start;
        }
        let version = [numbers(&stem[bare.len()..]), numbers(&parts[at + 1..].join("."))].concat();
        Some(Self { name: format!("{bare}.{extension}"), tags: tags.to_owned(), version })
    }

    pub fn is_wheel(&self) -> bool {
        self.name.ends_with(WHEEL)
    }
}

fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// A bare number, as in `libgemm-80.so`, may as well be an architecture.
fn is_version(text: &str) -> bool {
    text.contains('.') && text.starts_with(|c: char| c.is_ascii_digit())
}

fn is_hash(text: &str) -> bool {
    text.len() == HASH_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_python_tag(text: &str) -> bool {
    ["cpython-", "cp3", "abi3", "pypy"].iter().any(|start| text.starts_with(start))
}

/// A path, on disk or inside a wheel, without the versions in it.
pub fn unversioned(path: &str) -> String {
    let part = |part: &str| match (Release::of(part), part.split_once('-')) {
        (Some(release), _) => release.name,
        // A wheel keeps its scripts and data in `DISTRIBUTION-VERSION.data`.
        (None, Some((name, rest))) if rest.ends_with(".data") => format!("{name}.data"),
        _ => part.to_owned(),
    };
    path.split('/').map(part).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_dropped_and_nothing_else() {
        for (path, bare) in [
            ("dist/My.Pkg-1.0+cu126-1-cp312-cp312-linux_x86_64.whl", "dist/my_pkg.whl"),
            ("libfoo.so.12.9.1", "libfoo.so"),
            ("libfoo-2.1.so", "libfoo.so"),
            ("pkg.libs/libfoo-0a1b2c3d.so.1/3", "pkg.libs/libfoo.so/3"),
            ("pkg-1.0.data/_C.cpython-312-x86_64-linux-gnu.so", "pkg.data/_C.so"),
            ("libgemm-80.so", "libgemm-80.so"),
            ("libfoo_cuda126.so", "libfoo_cuda126.so"),
            ("v1.0/k-1.0.ptx", "v1.0/k-1.0.ptx"),
            ("so", "so"),
        ] {
            assert_eq!(unversioned(path), bare);
        }
    }

    #[test]
    fn releases_are_ordered_by_their_numbers() {
        let release = |path| Release::of(path).unwrap();
        assert!(
            release("p-1.10-py3-none-any.whl").version > release("p-1.9-py3-none-any.whl").version
        );
        assert_eq!(release("p-1.0-7-py3-none-any.whl").tags, "py3-none-any");
        assert_eq!(release("libfoo.so.1.2").version, [1, 2]);
    }
}
