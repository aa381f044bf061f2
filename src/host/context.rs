//! One device's limits, its kernels' attributes, and what launches do to them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::Machine;
use crate::model::host::{Call, Fault, FaultKind, Limit};
use crate::model::{Kernel, Launch, Setting, Site};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attribute {
    /// `cudaFuncAttributeMaxDynamicSharedMemorySize`.
    SharedOptIn,
    /// `cudaFuncAttributeNonPortableClusterSizeAllowed`.
    LargeCluster,
    /// `cudaFuncAttributeSharedMemoryMode`.
    SharedMode,
}

/// A launch after which a limit can no longer be set.
#[derive(Clone, Debug, PartialEq, Eq)]
struct User {
    launch: Call,
    /// `None`: the kernel's body is out of view.
    usage: Option<Call>,
    /// False if it is launched on some paths only.
    is_certain: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Context {
    /// By [`Limit`], as are `users`.
    limits: [Setting; 3],
    users: [Option<User>; 3],
    attributes: BTreeMap<(Arc<str>, Attribute), Setting>,
    other_attributes: Setting,
    /// Bytes of the device heap that earlier launches still hold, at least.
    heap_held: u64,
}

fn join(ours: &mut Setting, theirs: &Setting) {
    if ours != theirs {
        *ours = Setting::Unknown;
    }
}

impl Context {
    pub(super) fn fresh() -> Self {
        let limits = [Setting::Unset, Setting::Unset, Setting::Unset];
        Self { limits, other_attributes: Setting::Unset, ..Self::default() }
    }

    /// Whatever was unknown here may have been set there too.
    pub(super) fn of_another_device(&self) -> Self {
        let is_known = !self.limits.contains(&Setting::Unknown);
        if is_known && self.other_attributes == Setting::Unset {
            Self::fresh()
        } else {
            Self::default()
        }
    }

    pub(super) fn after_reset(&self) -> Self {
        Self {
            attributes: self.attributes.clone(),
            other_attributes: self.other_attributes.clone(),
            ..Self::fresh()
        }
    }

    pub(super) fn of_any_device(&self) -> Self {
        let mut context = Self::fresh();
        context.join(self);
        Self { users: Default::default(), ..context }
    }

    pub(super) fn join(&mut self, other: &Self) {
        self.limits.iter_mut().zip(&other.limits).for_each(|(ours, theirs)| join(ours, theirs));
        for (ours, theirs) in self.users.iter_mut().zip(&other.users) {
            let is_certain =
                [&*ours, theirs].iter().all(|it| it.as_ref().is_some_and(|it| it.is_certain));
            *ours = ours.take().or_else(|| theirs.clone()).map(|user| User { is_certain, ..user });
        }
        for key in other.attributes.keys() {
            self.attributes.entry(key.clone()).or_insert_with(|| self.other_attributes.clone());
        }
        for (key, ours) in &mut self.attributes {
            join(ours, other.attributes.get(key).unwrap_or(&other.other_attributes));
        }
        join(&mut self.other_attributes, &other.other_attributes);
        self.heap_held = self.heap_held.min(other.heap_held);
    }
}

impl Machine {
    pub fn set_limit(&mut self, limit: Limit, value: Option<u64>, call: &Call) -> Option<Fault> {
        let context = Rc::make_mut(&mut self.context);
        let Some(user) = context.users[limit as usize].clone() else {
            context.limits[limit as usize] = value.map_or(Setting::Unknown, Setting::Set);
            return None;
        };
        context.limits[limit as usize] = Setting::Unknown;
        let User { launch, usage, is_certain } = user;
        Some(Fault {
            is_certain,
            ..Fault::new(call, FaultKind::LateLimit { limit, launch, usage })
        })
    }

    pub fn limit(&self, limit: Limit) -> &Setting {
        &self.context.limits[limit as usize]
    }

    /// Code that is out of view may have set the limits, or reset the device.
    pub fn forget_limits(&mut self) {
        if self.context.limits == <[Setting; 3]>::default()
            && self.context.users.iter().flatten().all(|user| !user.is_certain)
        {
            return;
        }
        let context = Rc::make_mut(&mut self.context);
        context.limits = Default::default();
        context.users.iter_mut().flatten().for_each(|user| user.is_certain = false);
    }

    /// Code that is out of view may have set any attribute of any kernel.
    pub fn forget_attributes(&mut self) {
        self.set_attribute(None, Attribute::SharedOptIn, None);
    }

    /// Whether any attribute of any kernel may have been set.
    pub fn has_attributes(&self) -> bool {
        !self.context.attributes.is_empty() || self.context.other_attributes != Setting::Unset
    }

    pub fn attribute(&self, kernel: &Arc<str>, attribute: Attribute) -> Setting {
        let set = self.context.attributes.get(&(kernel.clone(), attribute));
        set.unwrap_or(&self.context.other_attributes).clone()
    }

    /// Fills in what was set before a launch of the kernel that goes by this name.
    pub fn complete(&self, kernel: &Arc<str>, launch: &mut Launch) {
        launch.shared_opt_in = self.attribute(kernel, Attribute::SharedOptIn);
        launch.large_cluster_opt_in = self.attribute(kernel, Attribute::LargeCluster);
        launch.stack_limit = self.limit(Limit::Stack).clone();
    }

    /// With no `kernel`, it may have been any.
    pub fn set_attribute(
        &mut self,
        kernel: Option<&Arc<str>>,
        attribute: Attribute,
        value: Option<u64>,
    ) {
        let context = Rc::make_mut(&mut self.context);
        if let Some(kernel) = kernel {
            let value = value.map_or(Setting::Unknown, Setting::Set);
            context.attributes.insert((kernel.clone(), attribute), value);
        } else {
            context.attributes.clear();
            context.other_attributes = Setting::Unknown;
        }
    }

    /// Fills in what was set before the launch, and notes the limits that it fixes.
    pub fn launch(&mut self, kernel: &Kernel, is_in_view: bool, launch: &mut Launch, call: &Call) {
        self.complete(&kernel.name, launch);
        self.run(kernel, is_in_view, call);
    }

    /// Notes the limits that running the kernel fixes.
    pub fn run(&mut self, kernel: &Kernel, is_in_view: bool, call: &Call) {
        let calls = &kernel.calls;
        let usage = |name: &str, site: &Option<Arc<Site>>| {
            site.as_ref().map(|site| Call::new(name, site.location.clone()))
        };
        let heap = usage("malloc", &calls.malloc).or_else(|| usage("free", &calls.free));
        for (limit, usage) in
            [(Limit::Heap, heap), (Limit::PrintfBuffer, usage("printf", &calls.printf))]
        {
            let rank = |user: &User| (user.usage.is_some(), user.is_certain);
            let known = self.context.users[limit as usize].as_ref().map(rank);
            let may_use = usage.is_some() || (!is_in_view && limit == Limit::Heap);
            if may_use && known < Some((usage.is_some(), true)) {
                let user = User { launch: call.clone(), usage, is_certain: true };
                Rc::make_mut(&mut self.context).users[limit as usize] = Some(user);
            }
        }
        if calls.free.is_some() || !is_in_view {
            self.hold_heap(0);
        }
    }

    pub fn heap_held(&self) -> u64 {
        self.context.heap_held
    }

    pub fn hold_heap(&mut self, bytes: u64) {
        if bytes != self.context.heap_held {
            Rc::make_mut(&mut self.context).heap_held = bytes;
        }
    }
}
