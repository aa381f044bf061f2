//! Launches, and the kernels that they name.

use super::*;
use crate::cpp::sema::conversion::Reach;
use crate::cpp::sema::index::NamespaceId;
use crate::cpp::sema::overload::{Candidates, Resolution};

impl<'p> Builder<'_, 'p> {
    pub(super) fn launch(
        &mut self,
        kernel: &'p ast::Expr,
        configuration: &'p [ast::Expr],
        written: &'p [ast::Expr],
        at: TokenRange,
    ) -> Node<'p> {
        let sema = self.sema;
        let (named, sizes, given) =
            (self.expression(kernel), self.expressions(configuration), self.expressions(written));
        let dim3 = match sema.look_up_in_namespace(
            NamespaceId::GLOBAL,
            "dim3".into(),
            self.scope.view,
            Wanted::Types,
        ) {
            Some(Entity::Type(ty)) if sizes.len() >= 2 && ty.class().is_some() => ty,
            _ => return self.unknown_call(None, given, sema.basic.void, at),
        };
        let (kernel, arguments) = match self.kernel_named(named, &given) {
            Some(instance) => {
                (self.function_value(instance, named.at), Some(self.passed(instance, &given)))
            }
            None => (named, None),
        };
        let kernel = self.value(kernel);
        let arguments = arguments
            .or_else(|| Some(self.passed_through(kernel, &given)?.1))
            .unwrap_or_else(|| {
                given
                    .iter()
                    .map(|it| {
                        if it.ty.class().is_some() { self.materialized(it) } else { self.value(it) }
                    })
                    .collect()
            });
        let [grid, block] = [sizes[0], sizes[1]].map(|size| {
            let size = if size.ty.is_unknown() { self.converted(size, dim3) } else { size };
            self.bind_reference(size, sema.reference_to(dim3.qualified(true, false), false))
        });
        let shared = sizes.get(2).map(|size| self.converted(size, sema.basic.size));
        let stream =
            sizes.get(3).map(|stream| self.converted(stream, sema.pointer_to(sema.basic.void)));
        self.value_of(
            ExprKind::Launch(Box::new(Launch { kernel, grid, block, shared, stream, arguments })),
            sema.basic.void,
            at,
        )
    }

    fn kernel_named(&mut self, name: Node<'p>, arguments: &[Node<'p>]) -> Option<&'p Instance<'p>> {
        let ExprKind::Overloads { set, explicit } = name.kind else { return None };
        let overloads = self.sema.overloads(set).to_vec();
        match self.sema.resolve_call(
            &Candidates { overloads, explicit, object: None, reach: Reach::User },
            arguments,
        ) {
            Resolution::Chosen { instance, .. } => Some(instance),
            // With one kernel of the name, it is meant even if the arguments do not seem to fit.
            _ if let [only] = self.sema.overloads(set) => {
                let dealt = self.sema.deal(
                    crate::cpp::sema::function::template_head(only.declaration()),
                    explicit.unwrap_or_default(),
                )?;
                let found = (0..only.arity)
                    .map(|at| dealt.get(at).copied().flatten().or(Some(Argument::Unknown)));
                self.sema.instance(only, &found.collect::<Vec<_>>())
            }
            _ => None,
        }
    }
}
