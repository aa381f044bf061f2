//! Imports. A module beside the script is read like the script; any other is a library.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Evaluator;
use crate::script::syntax::{self, ast::Name};
use crate::script::value::{ScopeId, Value};
use crate::script::{Language, MAX_SCRIPT_BYTES, library};
use crate::source::SourceFile;

/// How many of the script's own modules are read for it.
const MAX_FILES: usize = 24;

impl Evaluator<'_> {
    /// Runs a file's top level with `scope` for its variables.
    pub(super) fn run_in(&mut self, scope: ScopeId, file: Arc<SourceFile<'static>>) {
        let parsed = syntax::parse(file.text(), self.language);
        self.files.push(file);
        self.enter(scope, self.files.len() - 1);
        if self.files.len() == 1 {
            self.findings.unparsed = parsed.gap.map(|span| self.place(span));
        }
        // What follows a call of `exit` or an endless loop still defines functions.
        if let syntax::ast::Kind::Block(statements) = &parsed.body.kind {
            for statement in statements {
                self.eval(statement);
                self.is_dead = false;
            }
        }
        self.frames.pop();
    }

    pub(super) fn import(&mut self, path: &Name) -> Value {
        let relative = path.trim_start_matches('.');
        let is_library = self.language == Language::Julia
            || (relative.len() == path.len() && library::is_modelled(path));
        if is_library {
            return library::named(path.to_string());
        }
        let mut folder = self.folder();
        (1..path.len() - relative.len()).for_each(|_| folder.push(".."));
        let module = relative.split('.').fold(folder, |all, part| all.join(part));
        let own = self
            .module_at(&module.with_extension("py"))
            .or_else(|| self.module_at(&module.join("__init__.py")));
        own.unwrap_or_else(|| {
            if relative.len() == path.len() {
                library::named(path.to_string())
            } else {
                Value::Unknown
            }
        })
    }

    pub(super) fn import_all(&mut self, path: &Name) -> Value {
        match self.import(path) {
            Value::Library(module) => self.starred.push(module),
            Value::Object(module) => {
                let members = self.state.scopes.get(&module).cloned().unwrap_or_default();
                let public = members.variables.iter().filter(|(name, _)| !name.starts_with('_'));
                public.for_each(|(name, value)| self.bind(name, value.clone()));
            }
            _ => {}
        }
        Value::Nothing
    }

    /// Julia's `include`.
    pub fn include(&mut self, relative: &str) {
        if let Some(file) = self.open(&self.folder().join(relative)) {
            self.run_in(self.frame().scope, file);
        }
    }

    fn folder(&self) -> PathBuf {
        Path::new(&**self.files[self.frame().file].name())
            .parent()
            .map(Path::to_owned)
            .unwrap_or_default()
    }

    fn module_at(&mut self, path: &Path) -> Option<Value> {
        let key = path.to_string_lossy().into_owned();
        if let Some(known) = self.modules.get(&key) {
            return Some(known.clone());
        }
        let file = self.open(path)?;
        let scope = self.new_scope(None);
        self.modules.insert(key, Value::Object(scope));
        self.state.set(scope, "__name__".into(), Value::Nothing);
        // Its own launches are found when it is checked itself.
        let was_expected = std::mem::replace(&mut self.is_expected_to_fail, true);
        self.run_in(scope, file);
        self.is_expected_to_fail = was_expected;
        Some(Value::Object(scope))
    }

    fn open(&self, path: &Path) -> Option<Arc<SourceFile<'static>>> {
        if self.files.len() >= MAX_FILES {
            return None;
        }
        let file = self.sources.open(&path.to_string_lossy())?;
        let is_new = self.files.iter().all(|known| known.fingerprint() != file.fingerprint());
        (is_new && file.text().len() <= MAX_SCRIPT_BYTES).then_some(file)
    }
}
