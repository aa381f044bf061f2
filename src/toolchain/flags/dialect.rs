//! How each family of compilers spells its options.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Most values are lists.
    Nvcc,
    Gcc,
    /// Options may start with a slash.
    Msvc,
}

impl Dialect {
    /// By the words before the first option, which may be launchers such as ccache.
    pub fn of(command: &[String]) -> Self {
        let mut dialect = Self::Nvcc;
        for word in command.iter().take_while(|word| !word.starts_with('-')).take(3) {
            let file = word.rsplit(['/', '\\']).next().unwrap_or(word).to_ascii_lowercase();
            let unversioned = |c: char| c.is_ascii_digit() || c == '.' || c == '-';
            let name = file.trim_end_matches(".exe").trim_end_matches(unversioned);
            let is_gcc = ["cc", "++", "cxx", "clang", "icx", "icpx", "nvcc_wrapper"];
            if name.ends_with("nvcc") {
                return Self::Nvcc;
            } else if name == "cl" || name == "clang-cl" {
                dialect = Self::Msvc;
            } else if dialect == Self::Nvcc && is_gcc.iter().any(|end| name.ends_with(end)) {
                dialect = Self::Gcc;
            }
        }
        dialect
    }
}

/// An option's name without dashes, and its value if that is attached.
pub fn split(argument: &str, dialect: Dialect) -> Option<(&str, Option<&str>)> {
    if let Some(file) = argument.strip_prefix('@') {
        return Some(("@", Some(file)));
    }
    if let Some(long) = argument.strip_prefix("--") {
        return Some(
            long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value))),
        );
    }
    let short = match dialect {
        Dialect::Msvc => argument.strip_prefix(['-', '/'])?,
        Dialect::Nvcc | Dialect::Gcc => argument.strip_prefix('-')?,
    };
    let joined: &[&str] = match dialect {
        Dialect::Nvcc => &["I", "D", "U"],
        Dialect::Gcc => &["I", "D", "U", "Wp,", "isystem", "iquote", "idirafter", "imacros", "x"],
        Dialect::Msvc => &["I", "D", "U", "FI", "external:I"],
    };
    for name in joined {
        if let Some(value) = short.strip_prefix(name).filter(|value| !value.is_empty()) {
            return Some((name, Some(value.strip_prefix('=').unwrap_or(value))));
        }
    }
    // gcc takes `-includecfg.h`, and clang has options such as `-include-pch`.
    if let Some(header) = short.strip_prefix("include")
        && dialect == Dialect::Gcc
        && !header.is_empty()
        && !header.starts_with(['-', '='])
    {
        return Some(("include", Some(header)));
    }
    Some(short.split_once('=').map_or((short, None), |(name, value)| (name, Some(value))))
}
