//! Finds where things end without parsing them: bodies, sections and broken statements.

use memchr::{memchr, memchr_iter, memchr2, memchr3};

use super::token::{after_block_comment, after_line};

/// What follows the string or comment at the start of `input`, or else its first byte, which must
/// be ASCII. `None` for a comment that is never closed.
fn after_piece(input: &str) -> Option<&str> {
    match input.as_bytes() {
        [b'/', b'/', ..] => Some(after_line(input)),
        [b'/', b'*', ..] => after_block_comment(input),
        [b'"', content @ ..] => {
            Some(&input[memchr2(b'"', b'\n', content).map_or(input.len(), |end| end + 2)..])
        }
        _ => Some(&input[1..]),
    }
}

/// What follows the `}` that matches the `{` at the start of `input`.
pub fn after_braces(mut input: &str) -> Option<&str> {
    let mut depth = 0_usize;
    loop {
        let next = memchr3(b'{', b'}', b'/', input.as_bytes())?;
        let stop = input.len() - next;
        // Two fast searches beat one for four bytes. A string may run past `stop`.
        while let Some(before) = input.len().checked_sub(stop)
            && let Some(quote) = memchr(b'"', &input.as_bytes()[..before])
        {
            input = after_piece(&input[quote..])?;
        }
        let Some(before) = input.len().checked_sub(stop) else { continue };
        input = &input[before..];
        match input.as_bytes()[0] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(&input[1..]),
            b'}' => depth -= 1,
            _ => {}
        }
        input = after_piece(input)?;
    }
}

/// What follows the next `;`, or else the rest from the `}` that closes the enclosing scope.
pub fn after_statement(mut input: &str) -> &str {
    let mut depth = 0_usize;
    let end = &input[input.len()..];
    while let Some(next) = input.find([';', '{', '}', '/', '"']) {
        input = &input[next..];
        match input.as_bytes()[0] {
            b';' => return &input[1..],
            b'{' => depth += 1,
            b'}' if depth == 0 => return input,
            b'}' => depth -= 1,
            _ => {}
        }
        input = after_piece(input).unwrap_or(end);
    }
    end
}

/// The rest from the next line, after the first, that starts with one of `words`.
pub fn next_line_with<'a>(input: &'a str, words: &[&str]) -> &'a str {
    memchr_iter(b'\n', input.as_bytes())
        .map(|newline| input[newline + 1..].trim_start_matches([' ', '\t']))
        .find(|line| words.iter().any(|word| line.starts_with(word)))
        .unwrap_or(&input[input.len()..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_strings_and_comments_do_not_count() {
        assert_eq!(after_braces("{ \"a\" \"}/*\" { /* } */ } // }\n \"x\" }rest"), Some("rest"));
        assert_eq!(after_braces("{ { }"), None);
        assert_eq!(after_braces("{ /* }"), None);
    }

    #[test]
    fn a_broken_statement_ends_at_its_semicolon_or_scope() {
        assert_eq!(after_statement("st {a, b} \";\"; next"), " next");
        assert_eq!(after_statement("st {a} } next"), "} next");
    }
}
