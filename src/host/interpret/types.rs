//! Resolves written types, and instantiates class templates.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Frame, Interpreter};
use crate::cuda::ir::*;
use crate::host::domain::*;

/// Types that refer to themselves without end stop here.
const MAX_NESTING: u32 = 48;
const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub struct Table {
    classes: FxHashMap<(usize, String), Rc<Class>>,
    pub layouts: FxHashMap<usize, Rc<Layout>>,
    /// The classes that are being laid out.
    pub open: Vec<usize>,
    /// Made-up offsets for the members of types that are not declared.
    pub unknown_members: FxHashMap<Name, u64>,
    pub nesting: u32,
}

/// Skips the names of anonymous namespaces.
pub fn qualified(head: &Head, arguments: &[Meaning]) -> String {
    let names = head.scope.iter().filter(|name| !name.is_empty()).chain([&head.name]);
    let name = names.map(|name| &**name).collect::<Vec<_>>().join("::");
    let arguments: Vec<_> = arguments.iter().map(Meaning::to_string).collect();
    if arguments.is_empty() { name } else { format!("{name}<{}>", arguments.join(", ")) }
}

/// What `bindings` give each of the template's parameters.
pub fn arguments_of(head: &Head, bindings: &[Local]) -> Vec<Meaning> {
    let bound =
        |parameter: &TemplateParameter| bindings.iter().find(|local| local.name == parameter.name);
    head.template.iter().filter_map(bound).map(|local| local.meaning.clone()).collect()
}

impl Interpreter<'_> {
    /// A reference resolves to what it refers to.
    pub(super) fn resolve(&mut self, ty: &Type) -> Ty {
        match ty {
            Type::Unknown | Type::Auto => Ty::Unknown,
            Type::Void => Ty::Void,
            Type::Bool => Ty::Bool,
            Type::Int { bytes, is_signed } => Ty::Int { bytes: *bytes, is_signed: *is_signed },
            Type::Float { bytes } => Ty::Float { bytes: *bytes },
            Type::Function => Ty::Function,
            Type::Const(inner) | Type::Reference { to: inner, .. } => self.resolve(inner),
            Type::Pointer(to) => self.resolve(to).pointer(),
            Type::Array(element, count) => {
                let element = Rc::new(self.resolve(element));
                Ty::Array(
                    element,
                    count.as_ref().and_then(|count| self.evaluate(count).value.unsigned()),
                )
            }
            // The grammar cannot tell whether the `x` of `sizeof(x)` is a type.
            Type::Of(expr) if let ExprKind::Name(path) = &expr.kind => {
                self.resolve(&Type::Named(path.clone()))
            }
            Type::Of(expr) => self.unevaluated(|this| this.eval(expr).ty),
            Type::Record(record) => {
                let frame = self.frame();
                let is_constant = |local: &&Local| {
                    super::unknown::object(local).is_none_or(|it| it.form != Form::Place)
                };
                let bindings = frame.locals.iter().filter(is_constant).cloned().collect();
                self.class(record, frame.unit, frame.class.clone(), Vec::new(), bindings)
            }
            Type::Named(path) => {
                match self.nested_type(|this| this.find(&path.qualifiers, &path.last, true)) {
                    Some(Meaning::Type(ty)) => ty,

                    Some(Meaning::Object(object)) => object.ty,
                    _ if &*path.last.name == "function" => Ty::Function,
                    _ => Ty::Unknown,
                }
            }
        }
    }

    pub(super) fn nested_type<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        self.fuel -= 1;
        if self.types.nesting >= MAX_NESTING || self.fuel < 0 {
            return None;
        }
        self.types.nesting += 1;
        let result = work(self);
        self.types.nesting -= 1;
        result
    }

    /// The operand of `sizeof`, where `a[0]` is parsed as an array type.
    pub(super) fn operand_type(&mut self, ty: &Type) -> Ty {
        let mut base = (ty, 0);
        while let Type::Array(element, _) = base.0 {
            base = (element, base.1 + 1);
        }
        match base {
            (Type::Named(path), depth @ 1..)
                if let Some(Meaning::Object(object)) = self.look_up(path) =>
            {
                (0..depth).fold(object.ty, |ty, _| ty.element().cloned().unwrap_or_default())
            }
            _ => self.resolve(ty),
        }
    }

    pub(super) fn template_arguments(&mut self, written: &[Argument]) -> Vec<Meaning> {
        written.iter().map(|argument| self.template_argument(argument)).collect()
    }

    fn template_argument(&mut self, argument: &Argument) -> Meaning {
        match argument {
            Argument::Value(expr) => Meaning::Object(self.evaluate(expr)),
            Argument::Type(Type::Named(path)) => {
                match self.nested_type(|this| this.look_up(path)) {
                    Some(Meaning::Object(object)) => Meaning::Object(self.rvalue(object)),
                    other => other.unwrap_or(Meaning::Type(Ty::Unknown)),
                }
            }
            Argument::Type(ty) => Meaning::Type(self.resolve(ty)),
        }
    }

    /// Gives each parameter what is written for it, what was deduced, its default, or else nothing.
    pub(super) fn bind_template(
        &mut self,
        head: &Head,
        unit: usize,
        class: Option<&Rc<Class>>,
        written: &[Meaning],
        deduced: Vec<Local>,
    ) -> Vec<Local> {
        if head.template.is_empty() {
            return Vec::new();
        }
        self.within(Frame::new(head, unit, class.cloned(), Vec::new()), |this| {
            let is_inherited = |name: &Name| {
                class.is_some_and(|it| it.bindings.iter().any(|local| local.name == *name))
            };
            for (index, parameter) in
                head.template.iter().filter(|it| !is_inherited(&it.name)).enumerate()
            {
                let found = deduced
                    .iter()
                    .find(|local| local.name == parameter.name)
                    .map(|local| &local.meaning);
                let given = written.get(index).or(found).cloned();
                let given =
                    given.or_else(|| Some(this.template_argument(parameter.default.as_ref()?)));
                let meaning = match (given, &parameter.ty) {
                    (given, None) => given.unwrap_or(Meaning::Type(Ty::Unknown)),
                    (given, Some(ty)) => {
                        let value = if let Some(Meaning::Object(value)) = given {
                            value
                        } else {
                            Typed::unknown()
                        };
                        let ty = Some(this.resolve(ty))
                            .filter(|ty| *ty != Ty::Unknown)
                            .unwrap_or(value.ty.clone());
                        Meaning::Object(Typed::new(ty.clone(), this.convert(&value, &ty)))
                    }
                };
                this.frame_mut().locals.push(Local::alias(&parameter.name, meaning));
            }
            std::mem::take(&mut this.frame_mut().locals)
        })
    }

    /// The type that these declarations of one name give, with these template arguments.
    pub(super) fn named_type(
        &mut self,
        items: &[&Item],
        unit: usize,
        outer: Option<&Rc<Class>>,
        written: Option<Vec<Meaning>>,
    ) -> Ty {
        let aliases = items
            .iter()
            .filter_map(|item| if let Item::Alias(alias) = item { Some(alias) } else { None });
        let primary = aliases.clone().filter(|alias| alias.head.specializes.is_none());
        // In `typedef struct A A;` the class is what counts.
        let Some(primary) = primary.min_by_key(|alias| !matches!(alias.ty, Type::Record(_))) else {
            return Ty::Unknown;
        };
        let bindings = self.bind_template(
            &primary.head,
            unit,
            outer,
            &written.unwrap_or_default(),
            Vec::new(),
        );
        let Type::Record(record) = &primary.ty else {
            let frame = Frame::new(&primary.head, unit, outer.cloned(), bindings);
            return self.within(frame, |this| this.resolve(&primary.ty));
        };
        let arguments = arguments_of(&primary.head, &bindings);
        let mut chosen = vec![];
        for alias in aliases {
            if let (Some(pattern), Type::Record(special)) = (&alias.head.specializes, &alias.ty) {
                match self.specializes(&alias.head, unit, pattern, &arguments) {
                    None => return Ty::Unknown,
                    Some(bindings) => chosen.extend(bindings.map(|bindings| (special, bindings))),
                }
            }
        }
        let (record, bindings) =
            chosen.into_iter().min_by_key(|it| it.1.len()).unwrap_or((record, bindings));
        self.class(record, unit, outer.cloned(), arguments, bindings)
    }

    /// The bindings if the specialization applies; `None` if that cannot be told.
    pub(super) fn specializes(
        &mut self,
        head: &Head,
        unit: usize,
        pattern: &[Argument],
        arguments: &[Meaning],
    ) -> Option<Option<Vec<Local>>> {
        let mut deduced = Vec::new();
        pattern
            .iter()
            .zip(arguments)
            .for_each(|(written, actual)| deduce_argument(head, written, actual, &mut deduced));
        let bindings = self.bind_template(head, unit, None, &[], deduced);
        let own = self.within(Frame::new(head, unit, None, bindings.clone()), |this| {
            this.template_arguments(pattern)
        });
        let pairs: Vec<_> =
            own.iter().zip(arguments).map(|(a, b)| [a, b].map(Meaning::to_string)).collect();
        let is_unknown = |name: &String| name.contains('?');
        if pairs.iter().any(|[own, actual]| own != actual && !is_unknown(actual) && own != "?") {
            return Some(None);
        }
        (!pairs.as_flattened().iter().any(is_unknown)).then_some(Some(bindings))
    }

    fn class(
        &mut self,
        record: &Arc<Record>,
        unit: usize,
        outer: Option<Rc<Class>>,
        arguments: Vec<Meaning>,
        bindings: Vec<Local>,
    ) -> Ty {
        let mut name = qualified(&record.head, &arguments);
        if record.head.name.is_empty() {
            name += &format!("(unnamed {})", record.head.span.start);
        }
        if name.len() > MAX_NAME_BYTES {
            return Ty::Unknown;
        }
        let context: Vec<String> = bindings.iter().map(|local| local.meaning.to_string()).collect();
        let key = (
            Arc::as_ptr(record) as usize,
            format!("{name} {context:?} {:?}", outer.as_ref().map(|it| it.id)),
        );
        let (id, record) = (self.types.classes.len() + 1, record.clone());
        let make = || Rc::new(Class { id, name, record, unit, arguments, bindings, outer });
        Ty::Class(self.types.classes.entry(key).or_insert_with(make).clone())
    }
}

/// Finds the template parameters of `head` that make `written` into `actual`.
pub fn deduce(head: &Head, written: &Type, actual: &Ty, deduced: &mut Vec<Local>) {
    match (written, actual) {
        (_, Ty::Unknown | Ty::List(_)) => {}
        (Type::Const(inner) | Type::Reference { to: inner, .. }, _) => {
            deduce(head, inner, actual, deduced)
        }
        (Type::Pointer(to), Ty::Pointer(element) | Ty::Array(element, _)) => {
            deduce(head, to, element, deduced)
        }
        (Type::Array(written, count), Ty::Array(element, actual)) => {
            deduce(head, written, element, deduced);
            if let (Some(ExprKind::Name(path)), Some(actual)) =
                (count.as_ref().map(|it| &it.kind), actual)
            {
                deduce_name(head, path, Meaning::Object(Typed::int(Ty::SIZE, *actual)), deduced);
            }
        }
        (Type::Named(path), Ty::Class(class)) if let Some(arguments) = &path.last.arguments => {
            arguments
                .iter()
                .zip(&class.arguments)
                .for_each(|(written, actual)| deduce_argument(head, written, actual, deduced));
        }
        (Type::Named(path), _) => deduce_name(head, path, Meaning::Type(actual.clone()), deduced),
        _ => {}
    }
}

fn deduce_argument(head: &Head, written: &Argument, actual: &Meaning, deduced: &mut Vec<Local>) {
    match (written, actual) {
        (Argument::Type(written), Meaning::Type(actual)) => deduce(head, written, actual, deduced),
        (Argument::Type(Type::Named(path)), _) => deduce_name(head, path, actual.clone(), deduced),
        _ => {}
    }
}

fn deduce_name(head: &Head, path: &Path, meaning: Meaning, deduced: &mut Vec<Local>) {
    if path.qualifiers.is_empty()
        && head.template.iter().any(|parameter| parameter.name == path.last.name)
    {
        deduced.push(Local::alias(&path.last.name, meaning));
    }
}
