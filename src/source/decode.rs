//! Turns the bytes of a text file into text.

use std::borrow::Cow;

/// Decodes UTF-8, or what a byte order mark names. Bytes that are not valid become U+FFFD, so a
/// Latin-1 comment does no harm. The NULs that end a compiler's string are dropped, and a text whose
/// lines end in a carriage return alone gets line feeds.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (mut text, ..) = encoding_rs::UTF_8.decode(bytes);
    let length = text.trim_end_matches('\0').len();
    match &mut text {
        Cow::Borrowed(text) => *text = &text[..length],
        Cow::Owned(text) => text.truncate(length),
    }
    if !text.contains('\n') && text.contains('\r') { text.replace('\r', "\n").into() } else { text }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = ".version 8.0 // größe";
        let wide = |order: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
        };
        for bytes in [
            format!("\u{feff}{text}").into_bytes(),
            format!("{text}\0\0").into_bytes(),
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes), text);
        }
        assert_eq!([decode(b"a\rb\r"), decode(b"a\r\n")], ["a\nb\n", "a\r\n"]);
    }
}
