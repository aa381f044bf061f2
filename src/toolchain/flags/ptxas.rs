//! The options of ptxas that change the code it writes.

/// Each with its spellings. The last is the one that is passed on.
const SWITCHES: [&[&str]; 11] = [
    &["c", "compile-only"],
    &["g", "device-debug"],
    &["ewp", "extensible-whole-program"],
    &["no-bb-merge", "dont-merge-basicblocks"],
    &["ret-end", "return-at-end"],
    &["disable-optimizer-consts", "disable-optimizer-constants"],
    &["opt-fp-atomics", "optimize-float-atomics"],
    &["g-tmem-access-check", "g-tensor-memory-access-check"],
    &["gno-tmem-access-check", "gno-tensor-memory-access-check"],
    &["override-directive-values"],
    &["sp-bounds-check"],
];
const WITH_VALUE: [&[&str]; 16] = [
    &["O", "opt-level"],
    &["Ofc", "Ofast-compile"],
    &["regUsageLevel", "register-usage-level"],
    &["func-maxrregcount", "device-function-maxrregcount"],
    &["dlcm", "def-load-cache"],
    &["dscm", "def-store-cache"],
    &["flcm", "force-load-cache"],
    &["fscm", "force-store-cache"],
    &["pic", "position-independent-code"],
    &["allow-expensive-optimizations"],
    &["device-stack-protector"],
    &["fmad"],
    &["maxntid"],
    &["maxrregcount"],
    &["minnctapersm"],
    &["sanitize"],
];

/// Those of `arguments` that change the code, each as one word. Of a repeated one, the last counts.
pub fn code_options(arguments: &[String]) -> Vec<String> {
    let mut options: Vec<(&str, Option<&str>)> = Vec::new();
    let mut arguments = arguments.iter().map(String::as_str);
    while let Some(argument) = arguments.next() {
        let Some(bare) = argument.strip_prefix("--").or(argument.strip_prefix('-')) else {
            continue;
        };
        let (name, attached) = match (bare.split_once('='), bare.strip_prefix('O')) {
            (Some((name, value)), _) => (name, Some(value)),
            (None, Some(level)) if level.parse::<u8>().is_ok() => ("O", Some(level)),
            _ => (bare, None),
        };
        let option = if let Some(name) = long_name(&SWITCHES, name) {
            (name, None)
        } else if let Some(name) = long_name(&WITH_VALUE, name) {
            let Some(value) = attached.or_else(|| arguments.next()) else { break };
            (name, Some(value))
        } else {
            continue;
        };
        options.retain(|(earlier, _)| *earlier != option.0);
        options.push(option);
    }
    let spelled = |(name, value): (&str, Option<&str>)| match value {
        Some(value) => format!("--{name}={value}"),
        None => format!("--{name}"),
    };
    options.into_iter().map(spelled).collect()
}

pub(super) fn long_name(table: &[&[&'static str]], name: &str) -> Option<&'static str> {
    table.iter().find(|spellings| spellings.contains(&name))?.last().copied()
}
