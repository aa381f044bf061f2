//! Frames on standard input. lsp-server's own reader ends at the first malformed one.

use std::io::{self, BufRead, Read, Write};

use crossbeam_channel::{Receiver, unbounded};
use lsp_server::{ErrorCode, Message};
use serde_json::{Value, json};

use crate::text::{MIB, size};

const MAX_MESSAGE_BYTES: u64 = 512 * MIB;
const MAX_HEADER_BYTES: u64 = 64 * 1024;

/// A frame that is no message, and the error to answer it with.
pub struct Malformed {
    id: Value,
    code: ErrorCode,
    reason: String,
}

pub type Incoming = Result<Message, Malformed>;

/// The channel closes when standard input does.
pub fn listen() -> Receiver<Incoming> {
    let (sender, receiver) = unbounded();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Ok(incoming) = read(&mut input)
            && sender.send(incoming).is_ok()
        {}
    });
    receiver
}

/// A client that has gone away also closes standard input, which ends the server.
pub fn send(message: impl Into<Message>) {
    let _ = message.into().write(&mut io::stdout().lock());
}

pub fn refuse(Malformed { id, code, reason }: Malformed) {
    let error = json!({"code": code as i32, "message": reason});
    let body = json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string();
    let mut out = io::stdout().lock();
    let _ = write!(out, "Content-Length: {}\r\n\r\n{body}", body.len()).and_then(|()| out.flush());
}

fn read(input: &mut impl BufRead) -> io::Result<Incoming> {
    let length = read_length(input)?;
    if length > MAX_MESSAGE_BYTES {
        let reason = format!("the message is over the limit of {}", size(MAX_MESSAGE_BYTES));
        return Ok(Err(Malformed { id: Value::Null, code: ErrorCode::InvalidRequest, reason }));
    }
    let mut body = Vec::new();
    if (input.take(length).read_to_end(&mut body)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(parse(body))
}

/// Skips all up to the end of the next header that has a length. The header may follow the rest of
/// a body on the same line, which is how the stream recovers from a wrong length.
fn read_length(input: &mut impl BufRead) -> io::Result<u64> {
    let (mut length, mut line) = (None, Vec::new());
    loop {
        line.clear();
        if input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (line.rsplit_once("content-length:"), length) {
            (Some((_, number)), _) => length = number.trim().parse().ok(),
            (None, Some(length)) if line.trim().is_empty() => return Ok(length),
            (None, _) => {}
        }
    }
}

fn parse(body: Vec<u8>) -> Incoming {
    let text = String::from_utf8(body)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    let value = serde_json::from_str(&text).or_else(|_| serde_json::from_str(&paired(&text)));
    let value: Value = value.map_err(|error| Malformed {
        id: Value::Null,
        code: ErrorCode::ParseError,
        reason: format!("the message is not JSON: {error}"),
    })?;
    let id = value.get("id").filter(|id| id.is_string() || id.is_number()).cloned();
    match serde_json::from_value(value) {
        Ok(Message::Notification(_)) if id.is_some() => None,
        parsed => parsed.ok(),
    }
    .ok_or_else(|| Malformed {
        id: id.unwrap_or_default(),
        code: ErrorCode::InvalidRequest,
        reason: "the message is no valid request or notification".into(),
    })
}

/// Replaces each escape for half a surrogate pair, which an editor's buffer can hold and a Rust
/// string cannot. Dropping the whole edit would put the two copies of the text out of step.
fn paired(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut fixed, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        fixed += &rest[..at];
        rest = &rest[at..];
        let (length, text) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\\ufffd")),
            _ => (rest.ceil_char_boundary(2), None),
        };
        fixed += text.unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    fixed + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_surrogates_are_replaced() {
        let text = r#""\ud83d\ude00 \ud83d \\ud83d \ude00\n""#;
        assert_eq!(super::paired(text), r#""\ud83d\ude00 \ufffd \\ud83d \ufffd\n""#);
    }
}
