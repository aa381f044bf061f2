//! Writes a typed body as text, for tests to compare.

use super::ir::{Body, ExprKind, Node, Stmt};

pub fn body(body: &Body) -> String {
    Printer { body }.all(&body.statements)
}

struct Printer<'b, 'p> {
    body: &'b Body<'p>,
}

impl<'p> Printer<'_, 'p> {
    fn all(&self, statements: &[Stmt<'p>]) -> String {
        statements.iter().map(|it| self.statement(it)).collect::<Vec<_>>().join(" ")
    }

    fn local(&self, index: usize) -> String {
        self.body.locals[index].name.map_or_else(|| format!("_{index}"), |name| name.to_string())
    }

    fn optional(&self, node: Option<Node<'p>>) -> String {
        node.map(|it| format!(" {}", self.node(it))).unwrap_or_default()
    }

    fn statement(&self, statement: &Stmt<'p>) -> String {
        match statement {
            Stmt::Evaluate(node) => format!("{};", self.node(node)),
            Stmt::Declare(id, value) => {
                let (ty, name) = (self.body.locals[id.index()].ty, self.local(id.index()));
                let value = value.map(|it| format!(" = {}", self.node(it))).unwrap_or_default();
                format!("{ty} {name}{value};")
            }
            Stmt::Initialize { place, value } => {
                format!("{} := {};", self.node(place), self.node(value))
            }
            Stmt::InitializeOnce(global, value) => {
                format!("once {} = {};", global.name(), self.node(value))
            }
            Stmt::Block(inner) => format!("{{ {} }}", self.all(inner)),
            Stmt::If { arms, otherwise } => {
                let arms = arms
                    .iter()
                    .map(|(test, body)| format!("if {} {}", self.node(test), self.statement(body)));
                arms.chain(otherwise.iter().map(|it| self.statement(it)))
                    .collect::<Vec<_>>()
                    .join(" else ")
            }
            Stmt::Switch { value, body } => {
                format!("switch {} {{ {} }}", self.node(value), self.all(body))
            }
            Stmt::Case(label) => format!("case{}:", self.optional(*label)),
            Stmt::Loop(repeated) => format!(
                "loop{};{} {}",
                self.optional(repeated.condition),
                self.optional(repeated.step),
                self.statement(&repeated.body)
            ),
            Stmt::Return(value, _) => format!("return{};", self.optional(*value)),
            Stmt::ReturnLocal(id, _) => format!("return {};", self.local(id.index())),
            Stmt::Break => "break;".into(),
            Stmt::Continue => "continue;".into(),
            Stmt::Goto(label) => format!("goto {label};"),
            Stmt::Label(label) => format!("{label}:"),
            Stmt::Asm(asm) => format!("asm {:?};", asm.text),
        }
    }

    fn node(&self, node: Node<'p>) -> String {
        let mut operands = Vec::new();
        node.for_each_operand(&mut |operand| operands.push(self.node(operand)));
        let head = match &node.kind {
            ExprKind::Integer(value) => return value.to_string(),
            ExprKind::Real(value) => return format!("{value:?}"),
            ExprKind::Text(text) => return format!("{text:?}"),
            ExprKind::Function(instance) => return instance.qualified_name().into(),
            ExprKind::Local(id) => return self.local(id.index()),
            ExprKind::Global(global) => return global.name().to_string(),
            ExprKind::This => return "this".into(),
            ExprKind::Current => return "it".into(),
            ExprKind::Undeclared(name) => return format!("undeclared {name}"),
            ExprKind::Unknown | ExprKind::Opaque(_) => return "?".into(),
            ExprKind::Same(_) | ExprKind::Load(_) | ExprKind::Temporary { .. } => {
                return operands.concat();
            }
            ExprKind::Field { offset, .. } => return format!("{}@{offset}", operands.concat()),
            ExprKind::Binary(op, ..) if !op.symbol().is_empty() => {
                return format!("({})", operands.join(&format!(" {} ", op.symbol())));
            }
            ExprKind::Assign { .. } | ExprKind::Update { .. } => return operands.join(" = "),
            ExprKind::Binary(op, ..) => format!("{op:?}"),
            ExprKind::Advance { stride, .. } => format!("advance{}", stride.bytes),
            ExprKind::Convert(_) => node.ty.to_string(),
            ExprKind::Call(call) => {
                let types: Vec<_> =
                    call.callee.parameters.iter().map(|it| it.ty.to_string()).collect();
                format!("{}[{}]", call.callee.qualified_name(), types.join(", "))
            }
            ExprKind::UnknownCall { name, .. } => format!("unknown {}", name.unwrap_or_default()),
            ExprKind::UnknownMember { name, .. } => format!("unknown .{name}"),
            ExprKind::LibraryCall { name, .. } => (*name).into(),
            ExprKind::Launch(_) => "launch".into(),
            ExprKind::Conditional(_) => "choose".into(),
            ExprKind::New { ty, .. } => format!("new {ty}"),
            ExprKind::Delete { .. } => "delete".into(),
            ExprKind::Throw => "throw".into(),
            _ => String::new(),
        };
        format!("{head}({})", operands.join(", "))
    }
}
