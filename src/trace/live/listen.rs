//! Reads the events of every process that connects.

use std::io::{BufRead, BufReader, Read};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::trace::event::Event;

const ACCEPT_INTERVAL: Duration = Duration::from_millis(20);
const MAX_LINE_BYTES: u64 = 1 << 20;

/// The number of a process with its next event, or with none after its last.
type Sender = SyncSender<(u32, Option<Event>)>;

/// All that was sent before `has_ended` is read. A process that lives on is then cut off.
pub fn until(has_ended: &AtomicBool, listener: &UnixListener, sender: Sender) {
    let mut open: Vec<Weak<UnixStream>> = Vec::new();
    let mut numbers = 0..;
    loop {
        let is_last_round = has_ended.load(Ordering::SeqCst);
        while let Ok((stream, _)) = listener.accept() {
            let (stream, sender, number) =
                (Arc::new(stream), sender.clone(), numbers.next().unwrap_or(0));
            open.retain(|stream| stream.strong_count() > 0);
            open.push(Arc::downgrade(&stream));
            std::thread::spawn(move || read(number, &stream, &sender));
        }
        if is_last_round {
            break;
        }
        std::thread::park_timeout(ACCEPT_INTERVAL);
    }
    for stream in open.iter().filter_map(Weak::upgrade) {
        stream.shutdown(Shutdown::Read).ok();
    }
}

fn read(number: u32, stream: &UnixStream, sender: &Sender) {
    let (mut input, mut line) = (BufReader::new(stream), Vec::new());
    while input
        .by_ref()
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .is_ok_and(|read| read > 0)
    {
        // A crash can cut the last line short.
        if let Ok(event) = serde_json::from_slice(&line) {
            sender.send((number, Some(event))).ok();
        }
        line.clear();
    }
    sender.send((number, None)).ok();
}
