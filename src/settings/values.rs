//! Values as people write them, the same in flags and in the configuration.

use super::invalid::unknown;
use crate::rules::Rule;
use crate::target::Arch;
use crate::text::{GIB, KIB, MIB};

/// Real architectures from before the table of limits.
const RETIRED_ARCHS: [u16; 10] = [10, 11, 12, 13, 20, 21, 30, 32, 35, 37];
/// Room for architectures newer than the table.
const FUTURE_ARCHS: std::ops::Range<u16> = 122..200;

/// One architecture, refusing numbers that can only be slips.
pub fn arch(text: &str) -> Result<Arch, String> {
    // The suffixes are those of CMAKE_CUDA_ARCHITECTURES and TORCH_CUDA_ARCH_LIST.
    let suffixes = ["-real", "-virtual", "+PTX"];
    let bare = suffixes.iter().find_map(|suffix| text.strip_suffix(suffix)).unwrap_or(text);
    let arch: Arch = bare.parse()?;
    if arch.is_known()
        || RETIRED_ARCHS.contains(&arch.number)
        || FUTURE_ARCHS.contains(&arch.number)
    {
        return Ok(arch);
    }
    let nearest = Arch::sm(arch.limits().number);
    Err(format!("there is no architecture {arch}; did you mean {nearest}?"))
}

/// A whole number, with `_` between digits or in hexadecimal if wanted.
pub fn number(text: &str) -> Result<u64, String> {
    let digits = text.trim().replace('_', "");
    let (digits, radix) = digits.strip_prefix("0x").map_or((&*digits, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).map_err(|error| match error.kind() {
        std::num::IntErrorKind::PosOverflow => format!("`{}` is too large", text.trim()),
        _ => format!("`{}` is not a whole number of 0 or more", text.trim()),
    })
}

/// `49152`, `48K`, `48 KiB` or `1MB`. As in CUDA's own documents, the units are powers of 1,024.
pub fn bytes(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    if lower.starts_with("0x") {
        return number(&lower);
    }
    let digits = lower.trim_end_matches(char::is_alphabetic);
    let unit = match &lower[digits.len()..] {
        "" | "b" | "bytes" => Some(1),
        "k" | "kb" | "kib" => Some(KIB),
        "m" | "mb" | "mib" => Some(MIB),
        "g" | "gb" | "gib" => Some(GIB),
        _ => None,
    };
    let size = number(digits).ok().zip(unit).and_then(|(count, unit)| count.checked_mul(unit));
    size.ok_or_else(|| format!("`{text}` is not a size; write it as 49152 or 48KiB"))
}

/// `256`, `16,16`, `16x16x4` or `(16, 16, 4)`. Those left out are 1.
pub fn extents(text: &str) -> Result<[u64; 3], String> {
    let bare = text.trim().trim_start_matches(['(', '[']).trim_end_matches([')', ']']);
    let separators: &[char] = if bare.contains(',') { &[','] } else { &['x', 'X', '×'] };
    let parts: Result<Vec<u64>, String> = bare.split(separators).map(number).collect();
    padded(&parts.map_err(|fault| format!("{fault}; write it as X,Y,Z"))?)
}

pub fn padded(extents: &[u64]) -> Result<[u64; 3], String> {
    match *extents {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err(format!("expected one to three extents, found {}", extents.len())),
    }
}

/// `NAME`, `NAME=VALUE` or `NAME(x)=VALUE`.
pub fn define(text: &str) -> Result<String, String> {
    let name = text.split(['=', '(']).next().unwrap_or_default();
    let is_name = name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|character| character.is_alphanumeric() || character == '_');
    if is_name && !text.contains(['\n', '\r']) {
        return Ok(text.to_owned());
    }
    Err(format!("`{text}` is not a macro definition; write it as NAME or NAME=VALUE"))
}

/// Names are compared in any letter case, and with `_` for `-`.
pub fn canonical(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('_', "-")
}

pub fn rule(name: &str) -> Result<&'static Rule, String> {
    Rule::named(&canonical(name)).ok_or_else(|| {
        let names = Rule::all().map(|rule| rule.name);
        unknown("rule", name, names, "`ptxlint explain` lists the rules")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_extents_are_read_as_people_write_them() {
        for text in ["49152", "49_152", "48K", "48 KiB", "48kb", "0xC000"] {
            assert_eq!(bytes(text), Ok(49_152), "{text}");
        }
        for text in ["16,8", "16x8", "(16, 8, 1)", "16 X 8 X 1"] {
            assert_eq!(extents(text), Ok([16, 8, 1]), "{text}");
        }
        assert_eq!(extents("0x4"), Ok([0, 4, 1]));
        assert!(["", "-1", "1.5K", "4Q", "99999999999G"].iter().all(|text| bytes(text).is_err()));
        assert!(["", "1,,2", "1,2,3,4", "-1", "a"].iter().all(|text| extents(text).is_err()));
    }

    #[test]
    fn an_architecture_must_be_real_or_still_to_come() {
        assert!(["sm_35", "90-real", "8.6+PTX", "sm_130"].iter().all(|text| arch(text).is_ok()));
        assert_eq!(
            arch("sm_91").unwrap_err(),
            "there is no architecture sm_91; did you mean sm_90?"
        );
        assert!(arch("900").is_err());
    }
}
