//! `halo decode`: puts a reply from stdin through a policy's output rules and a type, with no model.

use std::io::Read;
use std::path::PathBuf;

use halo_check::ir::{Program, Rules, TypeId};
use halo_runtime::data::{Decoded, Decoder, Summary, VALUE_BYTES, screen_text};
use halo_runtime::event::{Change, Event, Site};
use halo_runtime::{Ending, ErrorKind, Failure};
use serde::Serialize;

use crate::{CliError, Exit, console, display, project};

/// What a program need not declare.
const BUILT_IN_TYPES: [(&str, TypeId); 7] = [
    ("Any", TypeId::ANY),
    ("String", TypeId::STRING),
    ("Number", TypeId::NUMBER),
    ("Integer", TypeId::INTEGER),
    ("Boolean", TypeId::BOOLEAN),
    ("Date", TypeId::DATE),
    ("DateTime", TypeId::DATE_TIME),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  halo decode triage.halo Ticket --policy Tolerant --json < reply.txt")]
pub struct Args {
    /// The program that declares the type and the policy
    file: PathBuf,
    /// The name of a schema or type
    #[arg(value_name = "TYPE")]
    type_name: String,
    /// The policy whose rules apply; without one the reply is read strictly
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Print one JSON object with the status, the output or error, and the changes
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    changes: &'a [Change],
    #[serde(skip_serializing_if = "Option::is_none")]
    unlisted_changes: Option<usize>,
}

pub fn main(args: Args) -> Exit {
    let program = project::load(&args.file)?.ir().clone();
    let declared = program.named_types.iter().map(|(name, ty)| (name.as_str(), *ty));
    let ty = named("type", &args.type_name, declared.chain(BUILT_IN_TYPES))?;
    let policies = program.named_policies.iter().map(|(name, rules)| (name.as_str(), rules));
    let rules = args.policy.as_ref().map(|name| named("policy", name, policies)).transpose()?;

    let Decoded { value, events } = match read_reply() {
        Ok(reply) => decode(&program, ty, rules.unwrap_or(&Rules::default()), reply),
        Err(failure) => Decoded { value: Err(failure), events: Vec::new() },
    };
    let ending = value.map_or_else(Ending::Failed, |value| Ending::Completed(value.into()));
    let (changes, unlisted) = match events.last() {
        Some(Event::CoercionSuccess { changes, unlisted_changes, .. }) => (&changes[..], *unlisted_changes),
        _ => (&[][..], 0),
    };
    let unlisted_changes = Some(unlisted).filter(|count| *count > 0);
    if args.json {
        console::out_json(&Report { summary: ending.summary(None), changes, unlisted_changes })?;
        return Ok(ending.exit_code());
    }
    for Change { stage, transform, path } in changes {
        console::labelled("changed", &format!("{path}: {transform} ({})", format!("{stage:?}").to_lowercase()));
    }
    if let Some(count) = unlisted_changes {
        console::labelled("changed", &format!("and {count} more"));
    }
    display::finish(&ending, None, &program.files, false)
}

fn named<'a, T>(kind: &str, name: &str, known: impl Iterator<Item = (&'a str, T)> + Clone) -> Result<T, CliError> {
    let names = known.clone().map(|(name, _)| name);
    known.into_iter().find(|(known, _)| *known == name).map(|(_, found)| found).ok_or_else(|| {
        let stop = CliError::usage(format!("the program has no {kind} `{name}`"));
        match halo_check::nearest(name, names.clone()) {
            Some(nearest) => stop.with_help(format!("did you mean `{nearest}`?")),
            None if names.clone().next().is_none() => stop,
            None => stop.with_help(format!("it has {}", names.take(20).collect::<Vec<_>>().join(", "))),
        }
    })
}

fn read_reply() -> Result<String, Failure> {
    if console::is_interactive() {
        console::labelled("note", "paste the reply, then press Ctrl-D");
    }
    let refuse =
        |cause: String| Failure::new(ErrorKind::InputError, format!("cannot read the reply from stdin: {cause}"));
    let mut bytes = Vec::new();
    let mut stdin = std::io::stdin().take(VALUE_BYTES as u64 + 1);
    stdin.read_to_end(&mut bytes).map_err(|error| refuse(error.to_string()))?;
    if bytes.len() > VALUE_BYTES {
        return Err(refuse(format!("it is longer than the limit of {} MiB", VALUE_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| refuse("it is not UTF-8 text; save it as UTF-8".into()))
}

fn decode(program: &Program, ty: TypeId, rules: &Rules, reply: String) -> Decoded {
    let reply = match screen_text(&rules.screen, "the reply", reply) {
        Ok(reply) => reply,
        Err(failure) => return Decoded { value: Err(failure), events: Vec::new() },
    };
    let decoder = Decoder {
        types: &program.types,
        rules: &rules.output,
        expected: Some(ty),
        validates: true,
        null_means_absent: false,
        shape_only: false,
        tokens: None,
    };
    let Decoded { value, events } = decoder.decode(&reply, &Site::default());
    let value = value.map_err(|failure| match decoder.smallest_repair(&reply) {
        Some(repair) => failure.with_help(format!("`{repair}` in the policy would have recovered this reply")),
        None => failure,
    });
    Decoded { value, events }
}
