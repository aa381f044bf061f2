//! `--allow`, `--warn` and `--deny`, of which the last one given wins.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command, Error};

use crate::rules::{Level, Rule};
use crate::settings::Selector;

const FLAGS: [(&str, Level, &str); 3] = [
    ("allow", Level::Allow, "Turn a rule off; `all` stands for every rule"),
    ("warn", Level::Warn, "Report a rule's findings as warnings"),
    (
        "deny",
        Level::Deny,
        "Report a rule's findings as errors; `warnings` does so for all warnings",
    ),
];

/// In the order of the command line.
pub struct Levels(pub Vec<(Selector, Level)>);

/// Takes any spelling that [`Selector`] does, and offers the proper ones for completion.
#[derive(Clone)]
struct SelectorParser;

impl TypedValueParser for SelectorParser {
    type Value = Selector;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Selector, Error> {
        str::parse::<Selector>.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let names = Rule::all().map(|rule| rule.name).chain(["warnings", "all"]);
        Some(Box::new(names.map(PossibleValue::new)))
    }
}

impl clap::Args for Levels {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(name, _, help)| {
            Arg::new(name)
                .long(name)
                .help(help)
                .help_heading("Rules")
                .value_name("RULE")
                .action(ArgAction::Append)
                .value_delimiter(',')
                .value_parser(SelectorParser)
                .hide_possible_values(true)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Levels {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut given = Vec::new();
        for (name, level, _) in FLAGS {
            let selectors = matches.get_many::<Selector>(name).into_iter().flatten();
            let places = matches.indices_of(name).into_iter().flatten();
            given.extend(places.zip(selectors.map(|&selector| (selector, level))));
        }
        given.sort_by_key(|&(place, _)| place);
        Ok(Self(given.into_iter().map(|(_, level)| level).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
