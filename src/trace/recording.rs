//! Saved traces: one JSON object to a line, with the images that findings rest on.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::event::Event;
use super::images::Store;
use super::{Ending, Session};
use crate::source::{MAX_TEXT_BYTES, decode};

const SCHEMA: u32 = 1;
const MAX_IMAGE_BYTES: usize = 64 << 20;
const MAX_LINE_BYTES: u64 = 3 * MAX_IMAGE_BYTES as u64;
const FOREIGN: &str = "it is not a trace from `ptxlint run --save-trace`";
/// How every saved trace starts.
pub const MAGIC: &str = "{\"ptxlint_trace\":";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    PtxlintTrace(u32),
    /// With the number of its process.
    Event(u32, Event),
    /// Compressed with zstd, in hexadecimal.
    Image {
        pid: u32,
        image: u64,
        bytes: String,
    },
    Ending(Ending),
}

/// Writes as events arrive. The first error is kept for the end, so that the program runs on.
pub struct Recorder {
    out: io::Result<BufWriter<File>>,
}

impl Recorder {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut recorder = Self { out: Ok(BufWriter::new(File::create(path)?)) };
        recorder.write(&Line::PtxlintTrace(SCHEMA));
        Ok(recorder)
    }

    pub(super) fn event(&mut self, process: u32, event: &Event) {
        self.write(&Line::Event(process, event.clone()));
    }

    pub(super) fn image(&mut self, pid: u32, image: u64, bytes: &[u8]) {
        if let Ok(packed) = zstd::bulk::compress(bytes, 0) {
            let bytes = hex::encode(packed);
            self.write(&Line::Image { pid, image, bytes });
        }
    }

    pub fn finish(mut self, ending: Ending) -> io::Result<()> {
        self.write(&Line::Ending(ending));
        self.out?.flush()
    }

    fn write(&mut self, line: &Line) {
        if let Ok(out) = &mut self.out
            && let Err(error) = serde_json::to_writer(&mut *out, line)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out))
        {
            self.out = Err(error);
        }
    }
}

#[derive(Default)]
struct Images(BTreeMap<(u32, u64), String>);

impl Store for Images {
    fn read(&self, pid: u32, image: u64) -> Option<Vec<u8>> {
        let packed = hex::decode(self.0.get(&(pid, image))?).ok()?;
        let mut bytes = Vec::new();
        let decoder = zstd::Decoder::new(&packed[..]).ok()?;
        decoder.take(MAX_IMAGE_BYTES as u64).read_to_end(&mut bytes).ok().map(|_| bytes)
    }
}

pub fn replay(path: &Path, session: &mut Session) -> Result<Ending, String> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(FOREIGN.into());
    }
    let unreadable = |error: io::Error| error.kind().to_string();
    let mut input = BufReader::new(File::open(path).map_err(unreadable)?);
    let head = input.fill_buf().map_err(unreadable)?;
    if head.starts_with(MAGIC.as_bytes()) || !decode(head).starts_with(MAGIC) {
        return replay_from(input, session);
    }
    // It was saved again in another encoding.
    let mut bytes = Vec::new();
    input.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > MAX_TEXT_BYTES {
        return Err("a trace this large must be UTF-8 with no byte order mark".into());
    }
    replay_from(Cursor::new(decode(&bytes).as_bytes()), session)
}

/// It is read twice: images come after the events that need them.
pub fn replay_from(
    mut input: impl BufRead + Seek,
    session: &mut Session,
) -> Result<Ending, String> {
    let (mut images, mut ending) = (Images::default(), None);
    each_line(&mut input, |line| match line {
        Line::Image { pid, image, bytes } => drop(images.0.insert((pid, image), bytes)),
        Line::Ending(how) => ending = Some(how),
        _ => {}
    })?;
    let ending = ending.ok_or("it is cut short")?;
    input.rewind().map_err(|error| error.to_string())?;
    each_line(&mut input, |line| {
        if let Line::Event(process, event) = line {
            session.take(process, event, &images);
        }
    })?;
    Ok(ending)
}

fn each_line(mut input: impl BufRead, mut visit: impl FnMut(Line)) -> Result<(), String> {
    let mut text = Vec::new();
    for number in 1_u64.. {
        text.clear();
        let read = input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut text);
        let is_end = read.map_err(|error| error.to_string())? == 0;
        match serde_json::from_slice(&text) {
            Ok(Line::PtxlintTrace(..=SCHEMA)) => {}
            Ok(Line::PtxlintTrace(_)) => return Err("it was written by a newer ptxlint".into()),
            _ if number == 1 => return Err(FOREIGN.into()),
            _ if is_end => break,
            Ok(line) => visit(line),
            Err(error) => return Err(format!("line {number} is damaged: {error}")),
        }
    }
    Ok(())
}
