//! Triton's decorators and launches.

use std::rc::Rc;

use crate::model::Frontend;
use crate::script::eval::Evaluator;
use crate::script::value::{Arguments, Body, Kernel, Place, Sizes, Tuning, Value};
use crate::target::limits::{MAX_THREADS_PER_BLOCK, WARP_SIZE};

const DEFAULT_WARPS: u64 = 4;
const MAX_CONFIGURATIONS: usize = 16;

pub fn call(run: &mut Evaluator, path: &str, arguments: &Arguments, at: Place) -> Option<Value> {
    let name = path.strip_prefix("triton.")?;
    let mut options = arguments.clone();
    let decorated =
        options.positional.pop_if(|it| matches!(it, Value::Function(_) | Value::Kernel(_)));
    let kernel = match (name, decorated) {
        ("jit", Some(Value::Function(methods))) => {
            Kernel::new(Frontend::Triton, methods[0].function.name.clone(), Body::Function(methods))
        }
        ("autotune", Some(Value::Kernel(kernel))) => {
            Kernel { tuning: Some(Rc::new(Tuning { options, at })), ..(*kernel).clone() }
        }
        ("heuristics", Some(Value::Kernel(kernel))) => {
            Kernel { heuristics: options.get(0, "values")?, ..(*kernel).clone() }
        }
        ("jit" | "autotune" | "heuristics" | "Config", None) => {
            return Some(run.partial(path, options));
        }
        ("language.constexpr", None) => return Some(arguments.at(0)),
        _ => return None,
    };
    let kernel = Rc::new(kernel);
    run.findings.define(&kernel, kernel.tuning.is_some());
    Some(Value::Kernel(kernel))
}

/// The keywords that each tuned configuration adds to a launch.
pub fn configurations(run: &mut Evaluator, tuning: &Tuning) -> Option<Vec<Arguments>> {
    let all = run.items(&tuning.options.get(0, "configs")?)?;
    let keywords = |config: &Value| {
        let Value::Partial(config) = config else { return None };
        let mut added = Arguments { positional: Vec::new(), ..config.1.clone() };
        run.spread_keywords(&config.1.get(0, "kwargs")?, &mut added);
        added
            .keywords
            .extend(config.1.positional.get(1).map(|warps| ("num_warps".into(), warps.clone())));
        Some(added)
    };
    all.iter().map(keywords).collect()
}

pub fn launch(
    run: &mut Evaluator,
    kernel: &Rc<Kernel>,
    grid: &Value,
    arguments: &Arguments,
    at: Place,
) {
    let Some(closure) = kernel.closure() else { return };
    let unknown = || vec![Arguments { has_more_keywords: true, ..Arguments::default() }];
    let configurations = match &kernel.tuning {
        None => vec![Arguments::default()],
        // What is pruned never runs.
        Some(tuning) if tuning.options.get(2, "prune_configs_by").is_some() => unknown(),
        Some(tuning) => {
            configurations(run, tuning).filter(|all| !all.is_empty()).unwrap_or_else(unknown)
        }
    };
    let count = configurations.len();
    for added in configurations.into_iter().take(MAX_CONFIGURATIONS) {
        let mut all = arguments.clone();
        all.keywords.extend(added.keywords);
        all.has_more_keywords |= added.has_more_keywords;
        let named = run.named_arguments(closure, &all);
        let meta = run.record(named.into_iter().chain(all.keywords.iter().cloned()), true);
        if kernel.heuristics != Value::Nothing {
            let mut rules = Arguments::default();
            run.spread_keywords(&kernel.heuristics, &mut rules);
            all.has_more_keywords |= rules.has_more_keywords;
            for (name, rule) in rules.keywords {
                all.keywords.push((name, run.call(&rule, Arguments::of(vec![meta.clone()]), at)));
            }
        }
        let named = run.named_arguments(closure, &all);
        let meta = run.record(named.into_iter().chain(all.keywords.iter().cloned()), true);
        let grid = match grid {
            Value::Function(_) | Value::Partial(_) => run.call(grid, Arguments::of(vec![meta]), at),
            _ => grid.clone(),
        };
        let warps = all.keyword("num_warps").unwrap_or_else(|| run.constant(DEFAULT_WARPS));
        let warp = run.constant(WARP_SIZE);
        let block = run.operate("*", &warps, &warp);
        // The autotuner passes over a configuration that the GPU has no room for.
        if count > 1 && run.exact(&block) > Some(MAX_THREADS_PER_BLOCK.into()) {
            continue;
        }
        run.launch(
            kernel,
            &Sizes { grid, block, shared: Value::Unknown, cluster: Value::Nothing },
            &all,
            at,
        );
    }
}
