//! Runs the program with the tracer in it, and passes its events on.

mod cupti;
mod folder;
mod listen;
mod program;
mod sites;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

pub use program::die_by;

use super::event::Event;
use super::images::Store;
use super::recording::Recorder;
use super::{Command, Ending, Session, Unstarted};
use folder::Folder;
use program::Program;
use sites::{Objects, Sites};

/// A program that outruns the analysis waits for it, so that memory stays bounded.
const QUEUED_EVENTS: usize = 4096;

pub fn run(
    command: Command,
    session: &mut Session,
    recorder: Option<&mut Recorder>,
) -> Result<Ending, Unstarted> {
    let (folder, listener) = Folder::create().map_err(Unstarted::Tracer)?;
    let mut process = std::process::Command::new(&command.words[0]);
    process.args(&command.words[1..]).envs(folder.variables()).envs(cupti::variables(&command)?);
    process.envs(command.waits.then_some(("PTXLINT_TRACE_WAIT", "1")));
    let program = Program::start(process)?;
    let (sender, events) = mpsc::sync_channel(QUEUED_EVENTS);
    let has_ended = AtomicBool::new(false);
    let mut intake = Intake {
        folder: &folder,
        session,
        recorder,
        sites: Sites::default(),
        processes: BTreeMap::new(),
    };
    std::thread::scope(|scope| {
        let listening = scope.spawn(|| listen::until(&has_ended, &listener, sender));
        let (listening, has_ended) = (listening.thread().clone(), &has_ended);
        let waiting = scope.spawn(move || {
            let ending = program.wait();
            has_ended.store(true, Ordering::SeqCst);
            listening.unpark();
            ending
        });
        events.into_iter().for_each(|(number, event)| intake.take(number, event));
        waiting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

struct Intake<'a, 's> {
    folder: &'a Folder,
    session: &'a mut Session<'s>,
    recorder: Option<&'a mut Recorder>,
    sites: Sites,
    /// By number: the id, and the files of host code.
    processes: BTreeMap<u32, (u32, Objects)>,
}

impl Intake<'_, '_> {
    /// No event means that the process has closed its connection.
    fn take(&mut self, number: u32, event: Option<Event>) {
        if let Some(Event::Start { pid, .. }) = event {
            self.processes.insert(number, (pid, Objects::default()));
        }
        let Some((pid, objects)) = self.processes.get_mut(&number) else { return };
        let pid = *pid;
        match event {
            Some(Event::Object { path, bias, end }) => objects.add(path, bias, end),
            Some(Event::Call(mut call)) => {
                call.site = self.sites.find(&call, objects);
                self.pass(number, Event::Call(call));
            }
            Some(event) => self.pass(number, event),
            None => {
                self.pass(number, self.folder.counters(pid));
                for image in self.folder.take_kept(pid) {
                    let bytes = self.folder.read(pid, image).unwrap_or_default();
                    self.recorder
                        .iter_mut()
                        .for_each(|recorder| recorder.image(pid, image, &bytes));
                }
                self.processes.remove(&number);
                self.folder.clear(pid);
            }
        }
    }

    fn pass(&mut self, number: u32, event: Event) {
        self.recorder.iter_mut().for_each(|recorder| recorder.event(number, &event));
        self.session.take(number, event, self.folder);
    }
}
