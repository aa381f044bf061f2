//! Makes closures from lambdas.

use std::rc::Rc;

use super::Interpreter;
use crate::cuda::ir::{Lambda, Name};
use crate::host::domain::*;
use crate::model::host::Space;

impl Interpreter<'_> {
    pub(super) fn closure(&mut self, lambda: &Lambda) -> Typed {
        let mut captures = Vec::new();
        for local in self.frame().locals.clone() {
            let listed = lambda.captures.iter().find(|capture| capture.0 == local.name);
            let is_copied = listed.map_or(lambda.copies_by_default, |capture| !capture.1);
            match &local.meaning {
                Meaning::Object(object)
                    if object.form != Form::Value
                        && !lambda.function.mentions.contains(&local.name) => {}
                Meaning::Object(object) if is_copied => {
                    captures.push(self.capture(&local.name, object))
                }
                other => captures.push(Local::alias(&local.name, other.clone())),
            }
        }
        for (name, is_reference, value) in &lambda.captures {
            if let Some(value) = value.as_ref().map(|value| self.eval(value)) {
                captures.push(if *is_reference {
                    Local::alias(name, Meaning::Object(value))
                } else {
                    self.capture(name, &value)
                });
            }
        }
        let this = self.this().map(|this| match lambda.copies_this {
            true => self.copy_of(&this).value,
            false => this.value,
        });
        let frame = self.frame();
        let candidate = Candidate { function: lambda.function.clone(), unit: frame.unit };
        let closure = Closure { candidate, captures, class: frame.class.clone(), this };
        Typed::new(Ty::Function, Value::Function(Rc::new(Callee::Closure(closure))))
    }

    fn capture(&mut self, name: &Name, object: &Typed) -> Local {
        Local::alias(name, Meaning::Object(self.copy_of(object)))
    }

    /// The copy goes wherever the lambda goes, so it is in no particular space.
    fn copy_of(&mut self, object: &Typed) -> Typed {
        let mut copy = object.clone();
        if object.form != Form::Value {
            let bytes = self.size(&object.ty).map(|size| size.0);
            copy.value = Value::Pointer(self.new_block(Space::Unknown, bytes, None, Rest::Unset));
            copy.form = Form::ConstPlace;
            if self.device.is_none() && self.has_behaviour(&object.ty) {
                self.construct(&Typed { form: Form::Place, ..copy.clone() }, vec![object.clone()]);
                // The closure's destructor is not run.
                self.lose(&copy.value);
            } else {
                self.copy_contents(&copy.value, &object.value, bytes);
            }
        }
        copy
    }
}
