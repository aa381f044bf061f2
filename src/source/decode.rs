//! Turns the bytes of a text file into text, however it was saved.

use std::borrow::Cow;

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and drops trailing NULs.
/// Bytes that are not valid become U+FFFD, so a Latin-1 comment does no harm.
/// A text whose lines end in a carriage return alone gets line feeds.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=127, 0, 1..=127, 0, 1..=127, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=127, 0, 1..=127, 0, 1..=127, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    };
    if !text.contains('\n') && text.contains('\r') { text.replace('\r', "\n").into() } else { text }
}

fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let bytes = &bytes[..end];
    // The strict check is several times faster than the lossy one.
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'static, str> {
    let units = bytes.as_chunks::<2>().0.iter().map(|&pair| unit(pair));
    let mut text: String =
        char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
    text.truncate(text.trim_end_matches('\0').len());
    text.into()
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = ".version 8.0 // größe";
        let wide = |prefix: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("{prefix}{text}").encode_utf16().flat_map(order).collect()
        };
        for bytes in [
            format!("\u{feff}{text}").into_bytes(),
            format!("{text}\0\0").into_bytes(),
            wide("\u{feff}", u16::to_le_bytes),
            wide("\u{feff}", u16::to_be_bytes),
            wide("", u16::to_le_bytes),
            wide("", u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes), text);
        }
        assert_eq!([decode(b"a\rb\r"), decode(b"a\r\n")], ["a\nb\n", "a\r\n"]);
    }
}
