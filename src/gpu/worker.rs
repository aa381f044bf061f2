//! The process that talks to the driver, so that a kernel that faults or hangs ends only it.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc;

use cudarc::driver::sys::CUdevice_attribute as DeviceAttribute;
use cudarc::driver::sys::CUfunction_attribute as FunctionAttribute;
use cudarc::driver::sys::CUlimit;

use super::causes::Attributes;
use super::driver::{Answer, Driver, Function, Module, exit_at_once};
use super::protocol::{Attempt, Card, HeapPointer, MARK, Observation, Outcome, Reply, Request};
use crate::model::Status;
use crate::target::limits::DEFAULT_STACK_BYTES;
use crate::text::{MIB, size};

/// If a launch leaves more than this taken, the next kernel gets a new context.
const LEFTOVER_BYTES: u64 = 8 * MIB;
const ALLOCATION_UNIT: u64 = 2 * MIB;
/// How much of each buffer, and how many values in all, are searched for a heap pointer.
const SEARCHED_BYTES: u64 = 16 * MIB;
const SEARCHED_VALUES: usize = 4096;
const DEVICE_ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 57;

/// Answers requests until standard input closes, as it does however the parent ends.
pub fn serve(index: u16, leave_free: Option<u64>) -> ! {
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while read_request(&mut input).is_some_and(|request| sender.send(request).is_ok()) {}
        exit_at_once()
    });
    match start(index, leave_free) {
        Ok((driver, card)) => {
            reply(&Reply::Ready(card));
            let mut worker = Worker { driver, module: None };
            requests.iter().for_each(|(request, image)| reply(&worker.answer(request, image)));
        }
        Err(reason) => reply(&Reply::Unavailable(reason)),
    }
    exit_at_once()
}

fn read_request(input: &mut impl BufRead) -> Option<(Request, Vec<u8>)> {
    let (mut line, mut image) = (String::new(), Vec::new());
    input.read_line(&mut line).ok()?;
    let request = serde_json::from_str(&line).ok()?;
    if let Request::Load(bytes) = request {
        input.take(bytes as u64).read_to_end(&mut image).ok()?;
    }
    Some((request, image))
}

fn reply(reply: &Reply) {
    let line = format!("\n{MARK}{}\n", serde_json::to_string(reply).unwrap_or_default());
    io::stdout().write_all(line.as_bytes()).and_then(|()| io::stdout().flush()).ok();
}

fn start(index: u16, leave_free: Option<u64>) -> Result<(Driver, Card), String> {
    let driver = Driver::open(index)?;
    let failed = |failure: super::driver::Failure| {
        format!("the GPU cannot be used: {} gave {}", failure.call, failure.status.driver_name())
    };
    if let Some(wanted) = leave_free {
        let (free, _) = driver.memory().map_err(failed)?;
        let excess = free.checked_sub(wanted).ok_or_else(|| {
            format!("`--free-memory` is {}, but only {} is free", size(wanted), size(free))
        })?;
        if excess >= ALLOCATION_UNIT {
            driver.allocate(excess / ALLOCATION_UNIT * ALLOCATION_UNIT).map_err(failed)?;
        }
    }
    let card = describe(&driver).map_err(failed)?;
    Ok((driver, card))
}

fn describe(driver: &Driver) -> Answer<Card> {
    use DeviceAttribute::*;
    let (free_bytes, memory_bytes) = driver.memory()?;
    let major = driver.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = driver.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let version = driver.version()?;
    Ok(Card {
        name: driver.name()?,
        capability: (major * 10 + minor) as u16,
        sms: driver.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        memory_bytes,
        free_bytes,
        threads_per_sm: driver.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        registers_per_block: driver.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        shared_per_block: driver
            .attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        cuda: format!("{}.{}", version / 1000, version % 1000 / 10),
        driver: kernel_module_version(),
    })
}

fn kernel_module_version() -> Option<String> {
    let text = std::fs::read_to_string("/proc/driver/nvidia/version").ok()?;
    let is_version =
        |word: &&str| word.contains('.') && word.split('.').all(|n| n.parse::<u32>().is_ok());
    text.lines().next()?.split_whitespace().find(is_version).map(str::to_owned)
}

struct Worker {
    driver: Driver,
    module: Option<Module>,
}

impl Worker {
    fn answer(&mut self, request: Request, image: Vec<u8>) -> Reply {
        match (request, self.module) {
            (Request::Load(_), old) => {
                old.inspect(|&old| self.driver.unload(old));
                let loaded = self.driver.load(image);
                self.module = loaded.as_ref().ok().copied();
                Reply::Loaded(loaded.err().map(|(code, log)| Outcome::LoadRefused { code, log }))
            }
            (Request::Attempt(attempt), Some(module)) => self.attempt(module, &attempt),
            (Request::Attempt(_), None) => Reply::Unavailable("no module is loaded".into()),
        }
    }

    fn attempt(&self, module: Module, attempt: &Attempt) -> Reply {
        let (mut seen, mut buffers) = (Observation::default(), Vec::new());
        seen.outcome = match self.driver.function(module, &attempt.kernel) {
            // A module that is loaded lazily is refused only now.
            Err(failure) => Outcome::LoadRefused { code: failure.status, log: String::new() },
            Ok(function) => {
                self.run(function, attempt, &mut buffers, &mut seen).unwrap_or_else(|failure| {
                    Outcome::SetupRefused { call: failure.call.into(), code: failure.status }
                })
            }
        };
        if let (Outcome::Completed, Some(variables)) = (&seen.outcome, &attempt.heap_search) {
            seen.heap_pointer = self.find_heap_pointer(module, attempt, &buffers, variables);
        }
        let is_clean = attempt.heap_limit.is_none() && self.clean_up(&buffers, &seen);
        Reply::Done { observation: seen, is_spoiled: !is_clean }
    }

    fn run(
        &self,
        function: Function,
        attempt: &Attempt,
        buffers: &mut Vec<u64>,
        seen: &mut Observation,
    ) -> Answer<Outcome> {
        let driver = &self.driver;
        seen.attributes = self.attributes(function);
        self.configure(function, attempt)?;
        seen.blocks_per_sm = driver.blocks_per_sm(function, attempt.threads(), attempt.shared);
        let mut params = self.arguments(attempt, buffers)?;
        let (free, _) = driver.memory()?;
        seen.free_bytes = Some(free);
        reply(&Reply::Running(seen.clone()));
        if let Err(failure) = driver.launch(function, attempt, &mut params) {
            return Ok(Outcome::LaunchRefused { code: failure.status });
        }
        seen.reserved_bytes = driver.memory().ok().map(|(left, _)| free.saturating_sub(left));
        reply(&Reply::Running(seen.clone()));
        Ok(match driver.synchronize() {
            Ok(()) => Outcome::Completed,
            Err(failure) => Outcome::Faulted { code: failure.status },
        })
    }

    fn attributes(&self, function: Function) -> Attributes {
        use FunctionAttribute::*;
        let attribute = |which| self.driver.function_attribute(function, which);
        Attributes {
            registers: attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
            local_bytes: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
            shared_bytes: attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
            max_threads: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        }
    }

    fn configure(&self, function: Function, attempt: &Attempt) -> Answer<()> {
        use FunctionAttribute::*;
        let driver = &self.driver;
        if let Some(bytes) = attempt.heap_limit {
            driver.set_limit(CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE, bytes)?;
        }
        if let Some(bytes) = attempt.stack_limit {
            driver.set_limit(CUlimit::CU_LIMIT_STACK_SIZE, bytes)?;
        }
        if let Some(bytes) = attempt.shared_opt_in {
            driver.set_attribute(
                function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                bytes,
            )?;
        }
        if attempt.large_cluster {
            driver.set_attribute(
                function,
                CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                1,
            )?;
        }
        Ok(())
    }

    /// The parameters, with the addresses of new buffers put in.
    fn arguments(&self, attempt: &Attempt, buffers: &mut Vec<u64>) -> Answer<Vec<Vec<u8>>> {
        let mut params = attempt.params.clone();
        for buffer in &attempt.buffers {
            let words = buffer.bytes.div_ceil(4).max(1);
            let address = self.driver.allocate(words.saturating_mul(4))?;
            buffers.push(address);
            self.driver.fill(address, buffer.fill, words)?;
            for &(param, offset) in &buffer.uses {
                params[param][offset..offset + 8].copy_from_slice(&address.to_le_bytes());
            }
        }
        self.driver.synchronize()?;
        Ok(params)
    }

    fn find_heap_pointer(
        &self,
        module: Module,
        attempt: &Attempt,
        buffers: &[u64],
        variables: &[String],
    ) -> Option<HeapPointer> {
        let driver = &self.driver;
        let buffers = attempt.buffers.iter().zip(buffers).filter_map(|(buffer, &address)| {
            let (param, _) = buffer.uses.first()?;
            Some((format!("the buffer of parameter {}", param + 1), (address, buffer.bytes)))
        });
        let variables = (variables.iter())
            .filter_map(|name| Some((format!("`{name}`"), driver.variable(module, name).ok()?)));
        let values = buffers.chain(variables).flat_map(|(place, (address, bytes))| {
            let content = driver.read(address, bytes.min(SEARCHED_BYTES)).unwrap_or_default();
            let values = content.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            let values = values.filter(|value| DEVICE_ADDRESSES.contains(value));
            values.take(SEARCHED_VALUES).map(|value| (place.clone(), value)).collect::<Vec<_>>()
        });
        let reserved = reserved_ranges();
        let (found_in, address) = values.take(SEARCHED_VALUES).find(|(_, value)| {
            let is_reserved =
                |all: &Vec<_>| all.iter().any(|range: &std::ops::Range<u64>| range.contains(value));
            reserved.as_ref().is_none_or(is_reserved) && !driver.knows(*value)
        })?;
        let status =
            |answer: Answer<()>| answer.map_or_else(|failure| failure.status, |()| Status::SUCCESS);
        let copy = status(driver.read(address, 1).map(drop));
        Some(HeapPointer { address, found_in, copy, free: status(driver.free(address)) })
    }

    /// Gives back what the launch took. False if the context has faulted or still holds some.
    fn clean_up(&self, buffers: &[u64], seen: &Observation) -> bool {
        let driver = &self.driver;
        let free = driver
            .set_limit(CUlimit::CU_LIMIT_STACK_SIZE, DEFAULT_STACK_BYTES)
            .and_then(|()| driver.memory());
        let is_restored = |(free, _): (u64, u64)| {
            seen.free_bytes.is_none_or(|before| free + LEFTOVER_BYTES > before)
        };
        !matches!(seen.outcome, Outcome::Faulted { .. })
            && free.is_ok_and(is_restored)
            && buffers.iter().all(|&address| driver.free(address).is_ok())
    }
}

/// The addresses that the process has set aside with no access, as the driver does for device
/// memory. They tell a pointer from a number that looks like one. `None` where they are unknown.
fn reserved_ranges() -> Option<Vec<std::ops::Range<u64>>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let range = |line: &str| {
        let (start, end) = line.split_once(" ---")?.0.split_once('-')?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    };
    Some(String::from_utf8_lossy(&maps).lines().filter_map(range).collect())
}
