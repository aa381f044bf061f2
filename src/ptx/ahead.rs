//! Reads the kernel definitions of a large text in parallel, from places that are guessed.
//!
//! The outline takes a definition only if it arrives at that very place, so a wrong guess, such as
//! one inside a comment, changes nothing.

use std::iter::{Flatten, Peekable};
use std::vec;

use memchr::memmem;
use rayon::prelude::*;

use super::Function;
use super::header::header;
use super::scan::after_braces;
use super::token::{between, peek, span_of};

const PIECE_BYTES: usize = 256 << 10;
const OPENING: &str = "\n.visible .entry ";

/// With the offset at which its statement starts.
type Definition<'a> = (usize, Function<'a>);

pub struct Ahead<'a>(Peekable<Flatten<vec::IntoIter<Vec<Definition<'a>>>>>);

impl<'a> Ahead<'a> {
    pub fn of(text: &'a str) -> Self {
        let is_worth_it = text.len() > 4 * PIECE_BYTES && rayon::current_num_threads() > 1;
        Self::in_pieces(if is_worth_it { text } else { "" }, PIECE_BYTES)
    }

    pub fn in_pieces(text: &'a str, piece_bytes: usize) -> Self {
        let finder = memmem::Finder::new(OPENING);
        let pieces = text.as_bytes().par_chunks(piece_bytes).enumerate();
        let mut starts: Vec<usize> = pieces
            .filter_map(|(number, piece)| Some(number * piece_bytes + finder.find(piece)?))
            .collect();
        starts.push(text.len());
        let read = |ends: &[usize]| {
            let mut rest = &text[ends[0]..ends[1]];
            let mut found = Vec::new();
            while let Some(at) = finder.find(rest.as_bytes()) {
                let start = span_of(text, rest).start as usize + at + 1;
                let Some((after, kernel)) = definition(text, &rest[at + OPENING.len()..]) else {
                    break;
                };
                found.push((start, kernel));
                rest = after;
            }
            found
        };
        let found: Vec<_> = starts.par_windows(2).map(read).collect();
        Self(found.into_iter().flatten().peekable())
    }

    /// The kernel whose definition starts at `offset`. Offsets must come in rising order.
    pub fn take(&mut self, offset: usize) -> Option<Function<'a>> {
        while self.0.next_if(|(start, _)| *start < offset).is_some() {}
        self.0.next_if(|(start, _)| *start == offset).map(|(_, kernel)| kernel)
    }
}

fn definition<'a>(text: &'a str, input: &'a str) -> Option<(&'a str, Function<'a>)> {
    let (rest, mut kernel) = header(text, input, true).ok()?;
    let (start, b'{') = peek(rest) else { return None };
    let rest = after_braces(start)?;
    kernel.body = Some(span_of(text, between(start, rest)));
    Some((rest, kernel))
}
