//! Joins the kernels found in source to compiled code of the same name.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Unit;
use crate::cpp::Analysis;
use crate::model::host::{HostFacts, LaunchSite};
use crate::model::{Code, Image, Input, Kernel, name};
use crate::settings::Settings;
use crate::source::Location;

/// The positions of compiled kernels among the images, by template name.
struct Compiled(FxHashMap<String, Vec<(usize, usize)>>);

/// Without what a demangler and the source spell differently.
fn comparable(qualified: &str) -> String {
    let plain = qualified.replace("(anonymous namespace)::", "").replace("long long", "long");
    let words = plain.split_inclusive([',', '<', '>']).map(|word| {
        let (word, end) = word.split_at(word.trim_end_matches([',', '<', '>']).len());
        let value = word.trim().rsplit(')').next().unwrap_or_default();
        let is_number = value.starts_with(|first: char| first.is_ascii_digit() || first == '-');
        format!("{}{end}", if is_number { value.trim_end_matches(['u', 'l']) } else { word.trim() })
    });
    words.collect()
}

fn template(symbol: &str) -> String {
    comparable(&name::template(symbol))
}

impl Compiled {
    fn new(images: &[Image], wanted: &FxHashSet<&str>) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let identifiers: Vec<&str> = wanted.iter().copied().collect();
        for (image, kernels) in images.iter().enumerate() {
            for (index, kernel) in kernels.kernels.iter().enumerate() {
                // Demangling every kernel of a large library would take longer than all the rest.
                if identifiers.len() > 64
                    || identifiers.iter().any(|word| kernel.name.contains(word))
                {
                    by_name.entry(template(&kernel.name)).or_default().push((image, index));
                }
            }
        }
        Self(by_name)
    }

    /// The builds of `kernel`. Those of another file's kernel of the same name are left out, and
    /// so are all if several overloads remain.
    fn builds_of(&self, kernel: &Kernel, images: &[Image], is_unique: bool) -> Vec<(usize, usize)> {
        let at = |&(image, index): &(usize, usize)| &images[image].kernels[index];
        let mut found = self.0.get(&template(&kernel.name)).cloned().unwrap_or_default();
        let wanted = comparable(&name::qualified(&kernel.name));
        found.retain(|position| {
            at(position).name == kernel.name
                || comparable(&name::qualified(&at(position).name)) == wanted
        });
        let stem = |file: &str| {
            std::path::Path::new(file)
                .file_name()
                .and_then(|name| name.to_str()?.split('.').next())
                .map(str::to_owned)
        };
        let is_beside = |position: &(usize, usize)| {
            stem(&at(position).location.shown().file) == stem(&kernel.location.file)
        };
        let is_here =
            |position: &(usize, usize)| at(position).location.shown().file == kernel.location.file;
        if found.iter().any(is_here) {
            found.retain(is_here);
        } else if !is_unique || found.iter().any(is_beside) {
            found.retain(is_beside);
        }
        let is_one = found.windows(2).all(|pair| at(&pair[0]).name == at(&pair[1]).name);
        if is_one { found } else { Vec::new() }
    }
}

/// Compiled code knows better, except of what only the source or its host code shows.
fn enrich(compiled: &mut Kernel, source: &Kernel, is_hosted: bool) {
    let (hazards, seen) = (Arc::make_mut(&mut compiled.hazards), &source.hazards);
    if is_hosted {
        hazards.heap_escapes.clear();
        hazards.thread_faults.clone_from(&seen.thread_faults);
    }
    // The source was run with its launches, and its findings stand at its own lines.
    if source.are_threads_checked == Some(true) {
        hazards.thread_faults.clone_from(&seen.thread_faults);
        compiled.are_threads_checked = Some(true);
    }
    if hazards.promotions.is_empty() {
        hazards.promotions.clone_from(&seen.promotions);
    }
    if hazards.unchecked_allocations.is_empty() {
        hazards.unchecked_allocations.clone_from(&seen.unchecked_allocations);
    }
    let has_lines = compiled
        .stack
        .frames
        .iter()
        .flat_map(|frame| &frame.arrays)
        .any(|array| array.declared.shown().file == source.location.file);
    if !has_lines
        && !source.stack.frames.is_empty()
        && compiled.resources.stack_bytes.guess_or_least()
            >= source.resources.stack_bytes.guess_or_least()
    {
        compiled.stack = source.stack.clone();
    }
    if source.bounds.location.is_some() {
        compiled.bounds.location.clone_from(&source.bounds.location);
    }
}

/// Adds an image for each unit's kernels that are not there in compiled form.
pub fn join(
    analysis: Analysis,
    units: &[&Unit],
    images: &mut Vec<Image>,
    settings: &Settings,
) -> HostFacts {
    let Analysis { host: HostFacts { launches, faults, sized, .. }, kernels, .. } = analysis;
    let all = || kernels.iter().map(|it| &it.1).chain(launches.iter().map(|site| &site.kernel));
    let identifiers = all().filter_map(|kernel| kernel.name.split('<').next()?.rsplit("::").next());
    let compiled = Compiled::new(images, &identifiers.collect());
    let mut definitions: FxHashMap<Arc<str>, FxHashSet<Location>> = FxHashMap::default();
    kernels.iter().for_each(|(_, it)| {
        _ = definitions.entry(it.name.clone()).or_default().insert(it.location.clone())
    });
    let is_unique =
        |kernel: &Kernel| definitions.get(&kernel.name).is_none_or(|places| places.len() == 1);
    let archs = settings.rules.targets.all_archs();
    let for_each_arch = |kernel: &Kernel| {
        if kernel.arch.is_some() {
            return vec![kernel.clone()];
        }
        let each = archs.iter().map(|arch| Some(*arch)).chain(archs.is_empty().then_some(None));
        each.map(|arch| Kernel { arch, ..kernel.clone() }).collect::<Vec<_>>()
    };

    let launched: FxHashSet<&Location> =
        launches.iter().map(|site| &site.kernel.location).collect();
    let mut own: Vec<Vec<Kernel>> = vec![Vec::new(); units.len()];
    for (unit, kernel) in &kernels {
        let builds = compiled.builds_of(kernel, images, is_unique(kernel));
        let is_hosted = launched.contains(&kernel.location);
        builds.iter().for_each(|&(image, index)| {
            enrich(&mut images[image].kernels[index], kernel, is_hosted)
        });
        // A template whose arguments are not known stands for the instances that were compiled.
        let is_compiled_here = |(image, index): &(usize, usize)| {
            images[*image].kernels[*index].location.shown().file == kernel.location.file
        };
        let has_instances = compiled
            .0
            .get(&template(&kernel.name))
            .is_some_and(|all| all.iter().any(is_compiled_here));
        if builds.is_empty() && !has_instances {
            own[*unit].extend(for_each_arch(kernel));
        }
    }

    let mut joined = Vec::new();
    for LaunchSite { launch, kernel } in &launches {
        let builds = compiled.builds_of(kernel, images, is_unique(kernel));
        let builds = builds.iter().map(|&(image, index)| &images[image].kernels[index]);
        let mut builds: Vec<Kernel> = builds
            .filter(|it| {
                archs.is_empty()
                    || it.arch.is_none_or(|own| archs.iter().any(|gpu| own.binary_runs_on(*gpu)))
            })
            .cloned()
            .collect();
        // Of the same build as PTX and as machine code, the latter has the exact figures.
        builds.sort_by_key(|build| {
            (build.arch, !build.resources.registers.is_exact(), build.input != Input::Ptx)
        });
        builds.dedup_by_key(|build| build.arch);
        if builds.is_empty() {
            let name = kernel
                .name
                .strip_suffix('?')
                .filter(|name| !name.is_empty())
                .unwrap_or(&kernel.name)
                .into();
            builds = for_each_arch(&Kernel { name, ..kernel.clone() });
        }
        joined
            .extend(builds.into_iter().map(|kernel| LaunchSite { launch: launch.clone(), kernel }));
    }

    for (unit, kernels) in units.iter().zip(own).filter(|(_, kernels)| !kernels.is_empty()) {
        let image = Image::unread(Location::whole(unit.name.clone()));
        images.push(Image { code: Code::Source, bundle: u32::MAX, kernels, ..image });
    }
    let definitions = kernels.into_iter().map(|(_, it)| (it.name, it.location)).collect();
    HostFacts { launches: joined, faults, definitions, sized }
}
