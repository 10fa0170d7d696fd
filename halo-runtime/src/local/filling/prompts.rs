//! The few-shot prompts for copying and choosing: some worked examples, then the call's own examples and history, and
//! then the call itself.
//!
//! The worked examples are on topics that a real call is unlikely to share, and include fields that stay null.

use std::fmt::Write;
use std::sync::Arc;

use halo_check::ir::AgentCall;
use halo_core::effect::{Earlier, Message, ModelRequest, Source};
use halo_core::evidence::is_word_boundary;
use halo_infer::{Error, Turn};
use serde_json::Value;

use super::examples::{self, Example};
use super::layout::{Entry, Role};
use super::model::Model;

/// Content-free inputs for measuring baselines. Several are averaged, because any single one has its own bias.
pub(super) const BLANKS: [&str; 4] = ["N/A", "something", "...", "it"];
/// A placeholder value longer than this many bytes is removed from the instructions and shown only as
/// the text, so that it does not appear twice.
const LONG_PLACEHOLDER: usize = 80;

pub(super) struct FewShotPrompt {
    system: &'static str,
    examples: &'static [(&'static str, &'static str)],
    /// Formats a call's fields and text in the same way as the examples.
    wording: fn(&[&Entry], &str) -> String,
    /// The same, once one of the call's own examples has shown the fields.
    later_wording: fn(&[&Entry], &str) -> String,
    /// The same, where the examples differ for each call, so that every token of them has to be read each time.
    brief_wording: fn(&[&Entry], &str) -> String,
    reply: fn(&Example, &[&Entry]) -> String,
}

/// Given a field, write its value.
pub(super) const COPY: FewShotPrompt = FewShotPrompt {
    system: COPY_SYSTEM,
    examples: &[FLIGHT, ORDER, MUSIC],
    wording: listing,
    later_wording: listing,
    brief_wording: |_, text| format!("Text: {text}"),
    reply: Example::copied,
};
pub(super) const COPY_LISTS: FewShotPrompt = FewShotPrompt { examples: &[FLIGHT, ORDER, RECIPE, MUSIC], ..COPY };

const COPY_SYSTEM: &str = "You find the values of fields in a text. Each value is copied exactly from the text. \
    A field that the text does not give is null.";

const FLIGHT: (&str, &str) = (
    "Extract the flight request.\n\nFields:\n- origin: Where the flight leaves from.\n- airline: The airline.\n\
     - departure: When it leaves.\n- seat_class: The class of seat.\n- travelers: Who flies.\n\
     - preference: What matters most.\n- destination: Where it goes.\n\n\
     Text: I need the cheapest flight from Lisbon to Cape Town for my sister and me in three weeks",
    r#"{"origin": "Lisbon", "airline": null, "departure": "in three weeks", "seat_class": null, "travelers": "my sister and me", "preference": "cheapest", "destination": "Cape Town"}"#,
);
const ORDER: (&str, &str) = (
    "Read the order.\n\nFields:\n- customer_name\n- phone\n- product\n- color\n- quantity\n- discount\n- total\n\n\
     Text: Order 5512\nPlease send twelve green desk lamps to Maria Okoye.\nTotal due: $1,140.00",
    r#"{"customer_name": "Maria Okoye", "phone": null, "product": "desk lamps", "color": "green", "quantity": "twelve", "discount": null, "total": "$1,140.00"}"#,
);
const RECIPE: (&str, &str) = (
    "Read the recipe.\n\nFields:\n- utensils: A list.\n- ingredients: A list.\n- ingredients.name\n- ingredients.grams\n\
     - wines: A list.\n\n\
     Text: With a bowl, a whisk and a pan: mix 200 g flour, 50 g butter and some salt, then add 30 g sugar.",
    r#"{"utensils": ["bowl", "whisk", "pan"], "ingredients": [{"name": "flour", "grams": "200"}, {"name": "butter", "grams": "50"}, {"name": "salt", "grams": null}, {"name": "sugar", "grams": "30"}], "wines": []}"#,
);
const MUSIC: (&str, &str) = (
    "What does the user want to hear?\n\nFields:\n- artist: The singer or band.\n\
     - music_item: The kind of item, such as song or album.\n- genre: The style of music.\n- year: The year.\n\
     - service: The app that plays it.\n\nText: play a jazz song in the kitchen",
    r#"{"artist": null, "music_item": "song", "genre": "jazz", "year": null, "service": null}"#,
);

/// Given a value, name its field.
pub(super) const NAME: FewShotPrompt = FewShotPrompt {
    system: "You say which field each part of a text belongs to.",
    examples: &[
        (
            "Extract the flight request.\n\nFields:\n- origin: Where the flight leaves from.\n\
             - destination: Where it goes.\n- airline: The airline.\n- departure_date: The day of the flight.\n\
             - seat_class: The class of seat.\n- passengers: How many people fly.\n\n\
             Text: I need two seats from Lisbon to Cape Town next Friday",
            "next Friday (type: departure_date)\nCape Town (type: destination)\nLisbon (type: origin)\n\
             two (type: passengers)",
        ),
        (
            "Read the order.\n\nFields:\n- product: What is ordered.\n- color\n- quantity: How many.\n- price\n\
             - customer_name: Who orders.\n- phone\n\nText: Please send 12 green desk lamps to Maria Okoye.",
            "Maria Okoye (type: customer_name)\ndesk lamps (type: product)\ngreen (type: color)\n12 (type: quantity)",
        ),
        (
            "What does the user want to hear?\n\nFields:\n- artist\n- album\n- genre: The style of music.\n- year\n\
             - service: The app that plays it.\n\nText: play some jazz",
            "jazz (type: genre)",
        ),
    ],
    wording: listing,
    later_wording: listing,
    brief_wording: |_, text| format!("Text: {text}"),
    reply: Example::named,
};

pub(super) const CHOOSE: FewShotPrompt = FewShotPrompt {
    system: "You answer questions about a text.",
    examples: &[
        (
            r#"Read the note.

Reply with JSON of this shape, and nothing else:
{
  "delivered": boolean,
  "carrier": "post" | "courier" | "pickup",
  "damaged": boolean, // Whether the parcel was harmed.
  "insured": boolean | null
}

Input:
The courier dropped the box off this morning, all in one piece."#,
            r#"{"delivered": true, "carrier": "courier", "damaged": false, "insured": null}"#,
        ),
        (
            r#"Sort the headline.

Reply with JSON of this shape, and nothing else:
{
  "season": "summer" | "winter" | null,
  "topic": "sport" | "politics" | "science",
  "isQuestion": boolean,
  "goodNews": boolean
}

Input:
New vaccine cures rare disease in trial"#,
            r#"{"season": null, "topic": "science", "isQuestion": false, "goodNews": true}"#,
        ),
    ],
    wording: shape,
    // Many described options would fill the context if each example repeated them.
    later_wording: |_, text| format!("Input:\n{text}"),
    brief_wording: |_, text| format!("Input:\n{text}"),
    reply: Example::chosen,
};

/// A call, split into its instructions and the text that they are about.
#[derive(Clone)]
pub(super) struct CallPrompt {
    instructions: String,
    pub(super) text: String,
    /// The text without the sources that `history` shows.
    latest_text: String,
    pub(super) examples: Arc<[Example]>,
    /// Whether the examples were picked for this text, and so are not shared with the other rows of a batch.
    pub(super) has_own_examples: bool,
    history: Vec<Turn>,
    /// Earlier replies that were rejected, each followed by the message that explains what was wrong.
    corrections: Vec<Turn>,
}

impl CallPrompt {
    /// The name of the `task` is left out when there are other instructions, since they are more informative.
    pub(super) fn of(request: &ModelRequest, call: &AgentCall) -> Self {
        let (task, has_own_examples) = (call.task.as_deref(), call.picks_examples());
        let is_said = |words: &&String| request.instructions.len() == 1 || Some(words.as_str()) != task;
        let said = request.system.iter().chain(request.instructions.iter().filter(is_said));
        let mut instructions = said.map(String::as_str).collect::<Vec<_>>().join("\n\n");
        for source in request.sources.iter().filter(|source| source.text.len() > LONG_PLACEHOLDER) {
            instructions = instructions.replace(&source.text, "(the text below)");
        }
        let Earlier { examples, history } = request.earlier;
        let after_examples = request.messages.get(examples..).unwrap_or_default();
        let (history, own) = after_examples.split_at(history.min(after_examples.len()));
        let is_past = |source: &Source| {
            let has_it = |message: &Message| matches!(message, Message::User(said) if said.contains(&source.text));
            source.name.ends_with("].content") && history.iter().any(has_it)
        };
        let text = text_of(request.sources.iter().collect());
        let latest_text = text_of(request.sources.iter().filter(|source| !is_past(source)).collect());
        let history = history.iter().filter_map(|message| match message {
            Message::User(said) => Some(Turn { role: "user", content: said.clone() }),
            Message::Assistant(reply) => Some(Turn { role: "assistant", content: reply.text.clone() }),
            Message::ToolResults(_) => None,
        });
        let corrections = own.windows(2).flat_map(|pair| match pair {
            [Message::Assistant(reply), Message::User(correction)] => vec![
                Turn { role: "assistant", content: reply.text.clone() },
                Turn { role: "user", content: correction.clone() },
            ],
            _ => Vec::new(),
        });
        let (examples, history) = (examples::of(request).into(), history.collect());
        Self {
            instructions,
            text,
            latest_text,
            examples,
            has_own_examples,
            history,
            corrections: corrections.collect(),
        }
    }

    /// The same call about what is new in this turn, if anything is.
    pub(super) fn latest(&self) -> Self {
        let text = if self.latest_text.is_empty() { &self.text } else { &self.latest_text };
        Self { text: text.clone(), ..self.clone() }
    }

    /// The same call about another text, with no history.
    pub(super) fn about(&self, text: &str) -> Self {
        let (instructions, examples) = (self.instructions.clone(), self.examples.clone());
        let (latest_text, history, corrections) = Default::default();
        Self {
            instructions,
            text: text.into(),
            latest_text,
            examples,
            has_own_examples: self.has_own_examples,
            history,
            corrections,
        }
    }

    /// What every row of a batch has in common, about another text, so that they all give the same baseline.
    pub(super) fn shared(&self, text: &str) -> Self {
        let examples = if self.has_own_examples { Arc::default() } else { self.examples.clone() };
        Self { examples, ..self.about(text) }
    }

    /// The same call, with its corrections, about a part of its text.
    pub(super) fn narrowed(&self, text: String) -> Self {
        Self { corrections: self.corrections.clone(), ..self.about(&text) }
    }

    /// The same call with each source replaced by `blank`, including where a placeholder put it in the instructions.
    pub(super) fn blanked(&self, request: &ModelRequest, blank: &str) -> Self {
        let mut call_prompt = self.shared(blank);
        for source in &request.sources {
            let said = &call_prompt.instructions;
            let places = said.match_indices(&source.text).map(|(start, text)| start..start + text.len());
            let whole = places.filter(|place| is_word_boundary(said, place.start) && is_word_boundary(said, place.end));
            for place in whole.collect::<Vec<_>>().into_iter().rev() {
                call_prompt.instructions.replace_range(place, blank);
            }
        }
        call_prompt
    }

    /// The worked examples are left out if the context has no room for both them and a reply.
    pub(super) fn encode(&self, model: &Model, few_shot: &FewShotPrompt, fields: &[&Entry]) -> Result<Vec<u32>, Error> {
        let turn = |role, content: &str| Turn { role, content: content.into() };
        let mut shown: Vec<_> = self.examples.iter().map(|it| (&it.input, (few_shot.reply)(it, fields))).collect();
        shown.retain(|(_, reply)| !reply.is_empty());
        let later_wording = if self.has_own_examples { few_shot.brief_wording } else { few_shot.later_wording };
        let ask = |position: usize, text: &str| {
            let asked = if position == 0 { (few_shot.wording)(fields, text) } else { later_wording(fields, text) };
            // The instructions go before examples that vary, where the rows of a batch can share them.
            let is_instructed = position == if self.has_own_examples { 0 } else { shown.len() };
            if is_instructed { format!("{}\n\n{asked}", self.instructions).trim_start().into() } else { asked }
        };
        let mut own = Vec::new();
        for (position, (input, reply)) in shown.iter().enumerate() {
            own.extend([turn("user", &ask(position, input)), turn("assistant", reply)]);
        }
        let call = ask(shown.len(), &self.text);
        own.extend(self.history.iter().cloned().chain([turn("user", &call)]).chain(self.corrections.clone()));
        let with = |examples: &[(&str, &str)]| {
            let examples = examples.iter().flat_map(|(call, reply)| [turn("user", call), turn("assistant", reply)]);
            let turns = [turn("system", few_shot.system)].into_iter().chain(examples);
            model.encode(turns.chain(own.iter().cloned()).collect())
        };
        match with(few_shot.examples) {
            Ok(prompt) if prompt.len() < model.context - model.context / 16 => Ok(prompt),
            Ok(_) | Err(Error::PromptTooLong { .. }) => with(&[]),
            Err(problem) => Err(problem),
        }
    }
}

fn text_of(sources: Vec<&Source>) -> String {
    match &sources[..] {
        [source] => source.text.clone(),
        sources => sources.iter().map(|source| format!("\n{}: {}", source.name, source.text)).collect(),
    }
}

fn listing(fields: &[&Entry], text: &str) -> String {
    let mut lines = String::new();
    for Entry { label, doc, role } in fields {
        let notes = if matches!(role, Role::List) { format!("A list. {doc}") } else { doc.clone() };
        let _ = match notes.trim() {
            "" => writeln!(lines, "- {label}"),
            notes => writeln!(lines, "- {label}: {notes}"),
        };
    }
    format!("Fields:\n{lines}\nText: {text}")
}

fn shape(fields: &[&Entry], text: &str) -> String {
    let mut lines = String::new();
    for (position, Entry { label, doc, role }) in (1..).zip(fields) {
        let Role::Chosen { options, descriptions } = role else { continue };
        let spellings = options.iter().filter(|option| **option != false);
        let spellings = spellings.map(|option| if option.is_boolean() { "boolean".into() } else { option.to_string() });
        let options = spellings.collect::<Vec<_>>().join(" | ");
        let comma = if position < fields.len() { "," } else { "" };
        let remark = if doc.is_empty() { "" } else { " // " };
        let _ = writeln!(lines, "  {}: {options}{comma}{remark}{doc}", Value::from(label.as_str()));
        lines.extend(descriptions.iter().map(|(option, description)| format!("    // {option}: {description}\n")));
    }
    format!("Reply with JSON of this shape, and nothing else:\n{{\n{lines}}}\n\nInput:\n{text}")
}
