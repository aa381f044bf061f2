//! Keeps a worker process, holds it to the time limits, and replaces it when it is spoiled.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::Gpu;
use super::protocol::{Attempt, Card, MARK, Observation, Outcome, Reply, Request};
use crate::model::Kernel;

/// A driver that has to wake the GPU first can take many seconds.
const START_LIMIT: Duration = Duration::from_secs(120);
/// Longer lines are a kernel's, not the worker's.
const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct TimeLimits {
    pub load: Duration,
    pub run: Duration,
}

pub struct Supervisor {
    /// What makes this program a worker.
    arguments: Vec<OsString>,
    limits: TimeLimits,
    card: Card,
    process: Option<Process>,
    image: Vec<u8>,
    /// Why the image in hand cannot be loaded, once that is known.
    refusal: Option<Outcome>,
}

impl Supervisor {
    pub fn start(arguments: Vec<OsString>, limits: TimeLimits) -> Result<Self, String> {
        let (process, card) = Process::start(&arguments)?;
        Ok(Self {
            arguments,
            limits,
            card,
            process: Some(process),
            image: Vec::new(),
            refusal: None,
        })
    }

    /// A process that holds the image; `None` once the image is refused.
    fn loaded(&mut self, must_be_new: bool) -> Result<Option<Process>, String> {
        let mut process = match self.process.take().filter(|process| !must_be_new || process.is_new)
        {
            Some(process) => process,
            None => Process::start(&self.arguments)?.0,
        };
        if !process.has_image {
            process.send(&Request::Load(self.image.len()), &self.image);
            self.refusal = match process.replies.recv_timeout(self.limits.load) {
                Ok(Reply::Loaded(None)) => None,
                Ok(Reply::Loaded(refusal)) => {
                    self.process = Some(process);
                    self.refusal = refusal;
                    return Ok(None);
                }
                Err(RecvTimeoutError::Timeout) => Some(Outcome::LoadTimedOut),
                _ => Some(Outcome::Crashed),
            };
            process.has_image = true;
        }
        Ok(self.refusal.is_none().then_some(process))
    }
}

impl Gpu for Supervisor {
    fn card(&self) -> &Card {
        &self.card
    }

    fn load(&mut self, image: Vec<u8>) {
        (self.image, self.refusal) = (image, None);
        self.process.iter_mut().for_each(|process| process.has_image = false);
    }

    fn attempt(&mut self, _: &Kernel, attempt: &Attempt) -> Result<Observation, String> {
        // The heap's size can be set only before a kernel has used it.
        let process =
            if self.refusal.is_none() { self.loaded(attempt.heap_limit.is_some())? } else { None };
        let Some(mut process) = process else {
            return Ok(self.refusal.clone().unwrap_or_default().into());
        };
        process.is_new = false;
        process.send(&Request::Attempt(Box::new(attempt.clone())), &[]);
        let (mut seen, mut limit) = (Observation::from(Outcome::LoadTimedOut), self.limits.load);
        loop {
            match process.replies.recv_timeout(limit) {
                Ok(Reply::Running(so_far)) => (seen, limit) = (so_far, self.limits.run),
                Ok(Reply::Done { observation, is_spoiled }) => {
                    self.process = (!is_spoiled).then_some(process);
                    return Ok(observation);
                }
                Err(RecvTimeoutError::Timeout) => return Ok(seen),
                _ => return Ok(Observation { outcome: Outcome::Crashed, ..seen }),
            }
        }
    }
}

/// Dropping it kills it, which ends whatever kernel it has running.
struct Process {
    child: Child,
    replies: Receiver<Reply>,
    has_image: bool,
    is_new: bool,
}

impl Process {
    fn start(arguments: &[OsString]) -> Result<(Self, Card), String> {
        let spawned = std::env::current_exe().and_then(|program| {
            let mut command = Command::new(program);
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
            // A kernel's failed `assert` prints a line for each thread.
            command.stderr(Stdio::null()).spawn()
        });
        let mut child =
            spawned.map_err(|error| format!("cannot start a worker process: {error}"))?;
        let (sender, replies) = mpsc::channel();
        let mut output = BufReader::new(child.stdout.take().expect("it was piped"));
        std::thread::spawn(move || {
            let mut line = Vec::new();
            while output
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                .is_ok_and(|read| read > 0)
            {
                let reply = line.strip_prefix(MARK.as_bytes()).map(serde_json::from_slice);
                if let Some(Ok(reply)) = reply {
                    sender.send(reply).ok();
                }
                line.clear();
            }
        });
        let process = Self { child, replies, has_image: false, is_new: true };
        match process.replies.recv_timeout(START_LIMIT) {
            Ok(Reply::Ready(card)) => Ok((process, card)),
            Ok(Reply::Unavailable(reason)) => Err(reason),
            Err(RecvTimeoutError::Timeout) => Err("the NVIDIA driver does not answer".into()),
            _ => Err("the worker process died while it opened the GPU".into()),
        }
    }

    /// If the worker has died, its missing reply shows that.
    fn send(&mut self, request: &Request, payload: &[u8]) {
        let line = serde_json::to_string(request).unwrap_or_default() + "\n";
        if let Some(input) = &mut self.child.stdin {
            input.write_all(line.as_bytes()).and_then(|()| input.write_all(payload)).ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
