//! Blocks of memory: what is true of each on every path, and how values point into them.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::contents::{Contents, Fill};
use super::{BlockId, Evaluator, Pointer, Value};
use crate::cpp::sema::{Identity, Loc, Type};
use crate::cpp::syntax::ast::Name;
use crate::model::host::{self, Space};
use crate::symbolic::{Node, Op, Range, Source, Term};

/// CUDA's allocators give multiples of this.
const ALLOCATION_ALIGNMENT: i128 = 256;

pub struct Block<'p> {
    pub space: Space,
    /// In bytes.
    pub size: Option<Term>,
    /// Those of the tensor whose data it is. Its storage may be larger.
    pub tensor_bytes: Option<Term>,
    /// The call that allocated it, or the variable's name and declaration.
    pub origin: Option<(Name, Loc<'p>)>,
    /// As it was declared or made.
    pub ty: Option<Type<'p>>,
    /// For a `__device__` variable as the host names it: the variable itself.
    pub on_device: Option<BlockId>,
    /// For a string literal, or the name by which a handle was asked for.
    pub text: Option<Arc<str>>,
    /// A pointer that is not followed may lead to it.
    pub is_escaped: bool,
    /// Nothing changes it once it has its first value.
    pub is_constant: bool,
    /// What it holds on a path that has not written it.
    pub(super) initial: Rc<Contents<'p>>,
    /// Its address as a number, once that is asked for.
    pub address: Option<Term>,
}

#[derive(Default)]
pub struct Blocks<'p> {
    all: Vec<Block<'p>>,
    /// Shared by the blocks that start unwritten.
    unset: Option<Rc<Contents<'p>>>,
    pub(super) escaped: Vec<BlockId>,
    /// The objects that `make_unique` and the like have made.
    pub(super) managed: Vec<BlockId>,
    /// What a symbol points to, once it has served as a pointer.
    pub(super) pointees: FxHashMap<Term, BlockId>,
    pub(super) globals: FxHashMap<Identity, BlockId>,
    /// Members of what is out of view, by the object's block and offset.
    pub(super) members: FxHashMap<BlockId, Vec<(Term, Name, BlockId)>>,
    /// The unknowns that fills have given, by version and offset.
    pub(super) symbols: FxHashMap<(u32, Term), Term>,
    versions: u32,
}

impl<'p> Evaluator<'_, 'p> {
    pub fn block(&self, id: BlockId) -> &Block<'p> {
        &self.blocks.all[id.0 as usize]
    }

    pub fn block_mut(&mut self, id: BlockId) -> &mut Block<'p> {
        &mut self.blocks.all[id.0 as usize]
    }

    /// A block that nothing has written.
    pub fn new_block(
        &mut self,
        space: Space,
        size: Option<Term>,
        origin: Option<(Name, Loc<'p>)>,
    ) -> BlockId {
        let initial =
            self.blocks.unset.get_or_insert_with(|| Rc::new(Contents::filled(Fill::Unset))).clone();
        let block = Block {
            space,
            size,
            tensor_bytes: None,
            origin,
            ty: None,
            on_device: None,
            text: None,
            is_escaped: false,
            is_constant: false,
            initial,
            address: None,
        };
        self.blocks.all.push(block);
        BlockId(self.blocks.all.len() as u32 - 1)
    }

    /// A block that was there before, and holds values from this source.
    pub fn foreign_block(&mut self, source: Source) -> BlockId {
        let (id, fill) = (self.new_block(Space::Unknown, None, None), self.fresh_fill(source));
        self.block_mut(id).initial = Rc::new(Contents::filled(fill));
        id
    }

    pub(super) fn fresh_fill(&mut self, source: Source) -> Fill {
        self.blocks.versions += 1;
        Fill::Symbols { version: self.blocks.versions, shift: 0, source }
    }

    pub fn contents(&self, id: BlockId) -> &Rc<Contents<'p>> {
        self.state.memory.get(&id).unwrap_or(&self.block(id).initial)
    }

    /// The value, or the side of it that the path has settled on.
    pub fn settled(&self, value: &Value<'p>) -> Value<'p> {
        let Value::Choice(choice) = value else { return value.clone() };
        match self.decide(choice.condition) {
            Some(true) => self.settled(&choice.yes),
            Some(false) => self.settled(&choice.no),
            None => value.clone(),
        }
    }

    /// The value as an address: a pointer, a choice of them, or a number that leads nowhere known.
    pub fn as_address(&mut self, value: &Value<'p>) -> Value<'p> {
        let value = self.settled(value);
        let Some(term) = value.term() else { return value };
        let (base, offset) = self.terms.split_offset(term);
        match self.terms.node(base) {
            Node::Symbol(source) => {
                let block = match self.blocks.pointees.get(&base) {
                    Some(known) => *known,
                    None => {
                        let block = self.foreign_block(
                            if source == Source::Input || source == Source::Data {
                                source
                            } else {
                                Source::Unknown
                            },
                        );
                        self.block_mut(block).address = Some(base);
                        self.blocks.pointees.insert(base, block);
                        block
                    }
                };
                Value::Pointer(Pointer {
                    offset: self.terms.constant(offset),
                    ..Pointer::to(block)
                })
            }
            Node::Select(condition, yes, no) if offset == 0 => {
                let [yes, no] = [yes, no].map(|arm| self.as_address(&arm.into()));
                let chosen = self.choose(condition, &yes, &no);
                self.settled(&chosen)
            }
            Node::Wrap(width, inner) if width.bits == 64 && offset == 0 => {
                self.as_address(&inner.into())
            }
            _ => value,
        }
    }

    /// The one block that the value leads to, or that stands for those that it may lead to.
    pub fn pointer(&mut self, value: &Value<'p>) -> Option<Pointer> {
        if let Value::Pointer(only) = value {
            return Some(*only);
        }
        let mut all = SmallVec::<[Pointer; 4]>::new();
        let mut is_open = false;
        self.as_address(value).for_each_leaf(&mut |leaf| match leaf {
            Value::Pointer(pointer) => all.push(*pointer),
            _ => is_open |= *leaf != Value::ZERO,
        });
        let (&first, others) = all.split_first()?;
        let space = self.block(first.block).space;
        if others.is_empty() && !is_open {
            return Some(first);
        }
        // What one thread stores is there for the host, whatever the others did.
        let heap = all.iter().find(|it| self.block(it.block).space == Space::DeviceHeap).copied();
        let is_alike = !is_open && others.iter().all(|it| self.block(it.block).space == space);
        let mut chosen = heap.or(is_alike.then_some(first))?;
        chosen.is_exact = false;
        if all.iter().any(|it| it.offset != chosen.offset) && heap.is_none() {
            chosen.offset = self.terms.symbol(Source::Unknown, Range::ANY);
        }
        Some(chosen)
    }

    /// The block that the value is known to point into, without making one.
    pub fn existing_block(&self, leaf: &Value<'p>) -> Option<BlockId> {
        match leaf {
            Value::Pointer(pointer) => Some(pointer.block),
            Value::Int(int) if !self.blocks.pointees.is_empty() => {
                self.blocks.pointees.get(&self.terms.split_offset(int.term).0).copied()
            }
            _ => None,
        }
    }

    pub fn address_of(&mut self, pointer: Pointer) -> Term {
        let block = self.block(pointer.block);
        if !pointer.is_exact || !pointer.is_measured {
            return self.terms.symbol(Source::Unknown, Range::between(1, 1 << 47));
        }
        let base = block.address.unwrap_or_else(|| {
            let alignment = if self.block(pointer.block).space.is_cuda_allocation() {
                ALLOCATION_ALIGNMENT
            } else {
                1
            };
            self.terms
                .symbol(Source::Unknown, Range::between(1 << 40, 1 << 47).with_stride(alignment, 0))
        });
        self.block_mut(pointer.block).address = Some(base);
        self.terms.apply(Op::Add, base, pointer.offset)
    }

    /// The blocks that can be reached from these values.
    pub fn reachable<'v>(
        &self,
        roots: impl IntoIterator<Item = &'v Value<'p>>,
    ) -> FxHashSet<BlockId>
    where
        'p: 'v,
    {
        let (mut reached, mut pending) = (FxHashSet::default(), Vec::new());
        let mut add = |value: &Value<'p>, pending: &mut Vec<BlockId>| {
            value.for_each_leaf(&mut |leaf| {
                pending.extend(self.existing_block(leaf).filter(|id| reached.insert(*id)))
            });
        };
        roots.into_iter().for_each(|root| add(root, &mut pending));
        while let Some(id) = pending.pop() {
            self.contents(id).values().for_each(|value| add(value, &mut pending));
            for member in self.blocks.members.get(&id).into_iter().flatten() {
                add(&member.2.into(), &mut pending);
            }
        }
        reached
    }

    /// The `__device__` variables that have been named so far.
    pub fn device_variables(&self) -> Vec<BlockId> {
        self.variables
            .iter()
            .copied()
            .filter(|id| self.block(*id).space == Space::Variable)
            .collect()
    }

    /// The blocks that a pointer which is not followed may lead to. A smart pointer does not lose its
    /// object, so one that has not ended is among them.
    pub fn escaped(&self) -> Vec<Value<'p>> {
        let managed =
            self.blocks.managed.iter().filter(|it| !self.state.machine.has_ended(it.number()));
        self.blocks.escaped.iter().chain(managed).copied().map(Value::from).collect()
    }

    /// Whether the run's caller chose what it holds.
    pub fn is_input(&self, id: BlockId) -> bool {
        matches!(self.block(id).initial.rest, Fill::Symbols { source: Source::Input, .. })
    }

    /// The unknown that the start of a foreign block has been read as.
    pub fn first_symbol(&self, id: BlockId) -> Option<Term> {
        let Fill::Symbols { version, .. } = self.block(id).initial.rest else { return None };
        self.blocks.symbols.get(&(version, Term::ZERO)).copied()
    }

    /// The value goes where it can no longer be followed.
    pub fn escape(&mut self, value: &Value<'p>) {
        if matches!(value, Value::Pointer(_) | Value::Choice(_)) {
            for id in self.reachable([value]) {
                if !std::mem::replace(&mut self.block_mut(id).is_escaped, true) {
                    self.blocks.escaped.push(id);
                }
            }
        }
    }

    /// The block as the host machine and the rules know it.
    pub fn describe_block(&self, id: BlockId) -> Arc<host::Block> {
        let block = self.block(id);
        Arc::new(host::Block {
            id: id.number(),
            space: block.space,
            bytes: block.size.and_then(|size| self.range(size).unsigned()),
            origin: block.origin.map(|(name, at)| host::Call::new(name.as_str(), at.location())),
        })
    }

    pub fn describe(&self, pointer: Pointer, written: Option<Arc<str>>) -> host::Pointer {
        let offset = self
            .range(pointer.offset)
            .exact()
            .filter(|_| pointer.is_measured)
            .and_then(|it| it.try_into().ok());
        host::Pointer {
            is_exact: pointer.is_exact,
            written,
            ..host::Pointer::to(self.describe_block(pointer.block), offset)
        }
    }
}
