//! The statements of a body: scopes, declarations, labels and directives.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::{delimited, terminated};
use rustc_hash::FxHashMap;

use super::declaration::{declaration, linkage, parameters};
use super::expression::count;
use super::header::pragma;
use super::labels::{Labels, Use};
use super::scan::after_statement;
use super::scope::Names;
use super::token::{
    Error, MAX_NESTING, Parsed, after_line, comma_list, dotted, expected, fail, mark, name, peek,
    span_of,
};
use super::{
    Base, Body, Fault, Function, Label, LabelKind, LineEntry, MAX_FAULTS, Mnemonic, Module,
    Signature, Space, Variable, debug,
};

/// Compilers write about this much text for each instruction.
const BYTES_PER_INSTRUCTION: usize = 40;

impl<'a> Module<'a> {
    /// Parses a function's body, which is empty if it has none.
    pub fn body(&self, function: &Function<'a>) -> (Body<'a>, Vec<Fault>) {
        let input = function.body.map_or("", |span| &self.text[span.range()]);
        let mut parser = BodyParser {
            module: self,
            body: Body::default(),
            names: Names::for_body(input.len()),
            labels: Labels::default(),
            scopes: Vec::new(),
            faults: Vec::new(),
            mnemonics: FxHashMap::default(),
            list_members_left: input.len() as u64,
        };
        parser.body.instructions.reserve(input.len() / BYTES_PER_INSTRUCTION);
        parser.body.operands.reserve(3 * input.len() / BYTES_PER_INSTRUCTION);
        function
            .results
            .iter()
            .chain(&function.params)
            .for_each(|param| parser.declare_parameter(param));
        parser.statements(input);
        parser.finish()
    }
}

pub(super) struct BodyParser<'a, 'm> {
    pub module: &'m Module<'a>,
    pub body: Body<'a>,
    pub names: Names<'a>,
    pub labels: Labels<'a>,
    pub faults: Vec<Fault>,
    pub mnemonics: FxHashMap<&'a str, Mnemonic>,
    /// Where each open scope began, among names and among labels.
    scopes: Vec<(usize, (usize, usize))>,
    /// `L<n>` in a target list cannot name more labels than the body has room for.
    list_members_left: u64,
}

impl<'a> BodyParser<'a, '_> {
    fn declare_parameter(&mut self, param: &Variable<'a>) {
        self.names.declare(param.clone(), &mut self.body);
        let mut register = None;
        if param.space == Space::Register {
            self.body.variables.push(param.clone());
            if let Some((Base::Register(id), _)) = self.names.resolve(param.name, &mut self.body) {
                register = Some(id);
            }
        }
        self.body.signature_registers.push(register);
    }

    fn statements(&mut self, mut input: &'a str) {
        while self.faults.len() < MAX_FAULTS {
            let (start, first) = peek(input);
            let (operands, labels) = (self.body.operands.len(), self.labels.depth());
            let parsed = match first {
                0 => return,
                b'{' if self.scopes.len() == MAX_NESTING => {
                    let message = "scopes are nested deeper than the limit of 4,096".to_owned();
                    return self
                        .faults
                        .push(Fault { span: span_of(self.module.text, &start[..1]), message });
                }
                b'{' | b'}' | b';' => Ok((&start[1..], self.punctuation(first))),
                b'.' => self.directive(start),
                b'@' if start.starts_with("@@") => Ok((after_line(start), ())),
                b'@' => self.guarded_instruction(start),
                _ => self
                    .familiar_instruction(start)
                    .unwrap_or_else(|| self.label_or_instruction(start)),
            };
            input = parsed.map_or_else(
                |error| {
                    let error = Error::of(error);
                    self.body.operands.truncate(operands);
                    self.labels.forget_since(labels);
                    self.faults.push(error.fault(self.module.text));
                    if error.is_unended_line() { error.at } else { after_statement(start) }
                },
                |(rest, ())| rest,
            );
        }
    }

    fn punctuation(&mut self, byte: u8) {
        if byte == b'{' {
            self.scopes.push((self.names.depth(), self.labels.depth()));
        } else if byte == b'}'
            && let Some((names, labels)) = self.scopes.pop()
        {
            self.names.leave(names);
            self.labels.leave(labels, &mut self.body, &mut self.faults);
        }
    }

    fn directive(&mut self, start: &'a str) -> Parsed<'a, ()> {
        let (input, linkage) = linkage(start);
        let (rest, word) = dotted(input)?;
        match word {
            "loc" => {
                let (rest, (at, inlined_at)) = debug::loc(rest)?;
                let first_instruction = self.body.instructions.len() as u32;
                self.body.lines.push(LineEntry { first_instruction, at, inlined_at });
                Ok((rest, ()))
            }
            "loc_intermediate" => debug::place.map(drop).parse(rest),
            "file" => debug::file.map(drop).parse(rest),
            "pragma" => {
                let (rest, strings) = pragma(rest)?;
                if strings.contains(&"nounroll") {
                    self.body.no_unroll.push(self.body.instructions.len() as u32);
                }
                Ok((rest, ()))
            }
            // A prototype from inline assembly. Calls to it count as undeclared.
            "func" => Ok((after_statement(rest), ())),
            _ => declaration(self.module.text, input, linkage, |variable| {
                self.names.declare(variable, &mut self.body)
            }),
        }
    }

    fn label_or_instruction(&mut self, start: &'a str) -> Parsed<'a, ()> {
        let (rest, word) = name(start).or_else(|_| expected(start, "an instruction"))?;
        let (colon, b':') = peek(rest) else { return self.instruction(start, word, rest, None) };
        let (rest, kind) = match dotted(&colon[1..]) {
            Ok((rest, "branchtargets")) => self.branch_targets(rest)?,
            Ok((rest, "calltargets")) => self.call_targets(rest)?,
            Ok((rest, "callprototype")) => self.prototype(rest)?,
            _ => (&colon[1..], LabelKind::Code(self.body.instructions.len() as u32)),
        };
        let span = span_of(self.module.text, word);
        self.labels.define(Label { name: word.into(), kind, span }, &mut self.body);
        Ok((rest, ()))
    }

    fn branch_targets(&mut self, input: &'a str) -> Parsed<'a, LabelKind> {
        let target = (name, opt(delimited(mark(b'<'), cut(count), cut(mark(b'>')))));
        let (rest, targets) = terminated(comma_list(target), mark(b';')).parse(input)?;
        let list = Use::List(self.body.labels.len() as u32);
        for (prefix, count) in targets {
            let span = span_of(self.module.text, prefix);
            let Some(count) = count else {
                self.labels.mention(prefix.into(), span, list);
                continue;
            };
            let Some(left) = self.list_members_left.checked_sub(count) else {
                return fail(input, "this list names more labels than the function can have");
            };
            self.list_members_left = left;
            (0..count).for_each(|index| {
                self.labels.mention(format!("{prefix}{index}").into(), span, list)
            });
        }
        Ok((rest, LabelKind::Branches(Vec::new())))
    }

    fn call_targets(&self, input: &'a str) -> Parsed<'a, LabelKind> {
        let (rest, names) = terminated(comma_list(name), mark(b';')).parse(input)?;
        let functions = names.into_iter().filter_map(|name| self.module.function_named(name));
        Ok((rest, LabelKind::Calls(functions.collect())))
    }

    fn prototype(&self, input: &'a str) -> Parsed<'a, LabelKind> {
        let list =
            || opt(|input| parameters(self.module.text, input)).map(Option::unwrap_or_default);
        let (rest, (results, _, params)) = (list(), name, list()).parse(input)?;
        Ok((after_statement(rest), LabelKind::Prototype(Signature::of(&results, &params))))
    }

    fn finish(mut self) -> (Body<'a>, Vec<Fault>) {
        // Labels further on were never seen, so they are not known to be missing.
        let is_cut_short = !self.scopes.is_empty();
        while !self.scopes.is_empty() {
            self.punctuation(b'}');
        }
        let mut missing = Vec::new();
        self.labels.finish(self.module.text, &mut self.body, &mut missing);
        self.faults.extend(missing.into_iter().filter(|_| !is_cut_short));
        self.faults.truncate(MAX_FAULTS);
        (self.body, self.faults)
    }
}
