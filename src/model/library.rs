//! Which library of a wheel an image belongs to.
//!
//! It is told from the image's name, which is all that a finding or a saved report keeps.

use std::path::Path;

const ARCHIVES: [&str; 2] = ["a", "lib"];
const OBJECTS: [&str; 2] = ["o", "obj"];
const ZIP_FILES: [&str; 2] = ["whl", "zip"];

/// The member of the wheel or zip file `file` that holds `image`. A static library is one member,
/// since its objects are linked together, so an image in a file of any other kind has none.
pub fn member<'a>(file: &str, image: &'a str) -> Option<&'a str> {
    let holder = holder(image)?;
    if has_extension(file, &ARCHIVES) {
        return None;
    }
    let mut folders = holder.match_indices('/').map(|(end, _)| &holder[..end]);
    if let Some(archive) = folders.find(|folder| has_extension(folder, &ARCHIVES)) {
        return Some(archive);
    }
    // The second object of one name in an archive is `name#2`.
    let unnumbered = holder.split('#').next().unwrap_or(holder);
    if has_extension(unnumbered, &OBJECTS) && !has_extension(file, &ZIP_FILES) {
        return None;
    }
    Some(holder)
}

/// An image's name without its number: the innermost file that holds it, unless that is the input.
pub fn holder(image: &str) -> Option<&str> {
    let (folder, last) = image.rsplit_once('/').unwrap_or(("", image));
    let holder = if last.parse::<u32>().is_ok() { folder } else { image };
    (!holder.is_empty()).then_some(holder)
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

#[cfg(test)]
mod tests {
    use super::member;

    #[test]
    fn a_library_is_a_member_of_a_zip_file() {
        for (file, image, expected) in [
            ("p.whl", "p/libk.so.1/12", Some("p/libk.so.1")),
            ("p.whl", "p/libk.so", Some("p/libk.so")),
            ("p.whl", "p/k.cubin", Some("p/k.cubin")),
            ("p.whl", "p/libk.a/m.o/2", Some("p/libk.a")),
            ("p.zip", "m.o/2", Some("m.o")),
            ("-", "q.whl/p/libk.so/1", Some("q.whl/p/libk.so")),
            ("libk.a", "m.o/2", None),
            ("-", "m.o#2/1", None),
            ("libk.so", "3", None),
        ] {
            assert_eq!(member(file, image), expected, "{image} in {file}");
        }
    }
}
