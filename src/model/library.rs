//! Which library of a wheel an image belongs to.
//!
//! It is told from the image's name, which is all that a finding or a saved report keeps.

use crate::source::extension::{self, ARCHIVES, OBJECTS, ZIP_FILES};

/// The member of the wheel or zip file `file` that holds `image`. A static library is one member,
/// since its objects are linked together, so an image in a file of any other kind has none.
pub fn member<'a>(file: &str, image: &'a str) -> Option<&'a str> {
    let holder = holder(image)?;
    if extension::is_among(file, &ARCHIVES) {
        return None;
    }
    let mut folders = holder.match_indices('/').map(|(end, _)| &holder[..end]);
    if let Some(archive) = folders.find(|folder| extension::is_among(folder, &ARCHIVES)) {
        return Some(archive);
    }
    // The second object of one name in an archive is `name#2`.
    let unnumbered = holder.split('#').next().unwrap_or(holder);
    if extension::is_among(unnumbered, &OBJECTS) && !extension::is_among(file, &ZIP_FILES) {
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
