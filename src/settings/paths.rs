//! Paths compared by their spelling, without asking the file system.

use std::path::{Component, Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};

/// The way from `base` to `path`, which are absolute; `path` if they share only the root.
pub fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = base.ancestors().enumerate().find_map(|(ups, above)| {
        let rest =
            path.strip_prefix(above).ok().filter(|_| ups == 0 || above.parent().is_some())?;
        Some(std::iter::repeat_n(Component::ParentDir, ups).chain(rest.components()).collect())
    });
    shared.unwrap_or_else(|| path.to_owned())
}

/// With `/` between its parts on every system.
pub fn portable(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// An `exclude` pattern. As in `.gitignore`, one without a slash matches a name at any depth.
pub fn exclusion(pattern: &str) -> Result<Glob, String> {
    let bare = pattern.trim_end_matches('/');
    let anchored = match bare.strip_prefix("./").or(bare.strip_prefix('/')) {
        _ if bare.is_empty() => return Err("an empty pattern matches nothing".into()),
        _ if bare.starts_with('!') => return Err("patterns cannot be negated with `!`".into()),
        Some(inside) => inside.to_owned(),
        None if bare.contains('/') => bare.to_owned(),
        None => format!("**/{bare}"),
    };
    let glob = GlobBuilder::new(&anchored).literal_separator(true).build();
    glob.map_err(|error| format!("`{pattern}` is not a glob: {}", error.kind()))
}

/// Patterns that are relative to one folder.
#[derive(Clone, Debug)]
pub struct Excludes {
    root: PathBuf,
    globs: GlobSet,
}

impl Excludes {
    pub fn new(root: &Path, globs: &[Glob]) -> Result<Self, String> {
        let globs = GlobSet::new(globs).map_err(|error| format!("`exclude`: {}", error.kind()))?;
        Ok(Self { root: root.to_owned(), globs })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.globs.is_match(relative(path, &self.root))
    }

    /// The top of the container stands for the root.
    pub fn matches_member(&self, member: &str) -> bool {
        let folders = member.match_indices('/').map(|(end, _)| &member[..end]);
        folders.chain([member]).any(|path| self.globs.is_match(path))
    }

    pub fn matches_with_folders(&self, path: &Path) -> bool {
        let mut below_root = path.ancestors().take_while(|above| !self.root.starts_with(above));
        below_root.any(|above| self.matches(above))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalized_and_related() {
        use crate::source::normalized;
        assert_eq!(normalized(Path::new("/a/./b/../../../c")), Path::new("/c"));
        assert_eq!(normalized(Path::new("../a/../../b")), Path::new("../../b"));
        let from_build = |path| relative(Path::new(path), Path::new("/p/build"));
        assert_eq!(from_build("/p/src/k.cu"), Path::new("../src/k.cu"));
        assert_eq!(from_build("/opt/k.cu"), Path::new("/opt/k.cu"));
    }

    #[test]
    fn a_slash_anchors_a_pattern() {
        let globs = ["vendor/", "src/*.ptx", "/top.cu"].map(|pattern| exclusion(pattern).unwrap());
        let excludes = Excludes::new(Path::new("/vendor/p"), &globs).unwrap();
        let matches = |path| excludes.matches_with_folders(&Path::new("/vendor/p").join(path));
        assert!(["a/vendor/k.cu", "src/k.ptx", "top.cu"].into_iter().all(matches));
        assert!(
            !["vendors/k.cu", "a/src/k.ptx", "src/a/k.ptx", "a/top.cu"].into_iter().any(matches)
        );
    }
}
