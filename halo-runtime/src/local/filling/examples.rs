//! A call's own examples, with each output reworded as the reply to one of the few-shot prompts.

use halo_core::effect::{Message, ModelRequest};
use halo_core::evidence::{dates, numbers};
use halo_core::json;
use halo_core::value::Value;

use super::layout::{Entry, WHOLE};

pub(super) struct Example {
    pub(super) input: String,
    /// Always an object: any other output stands under [`WHOLE`].
    output: Value,
}

pub(super) fn of(request: &ModelRequest) -> Vec<Example> {
    let pairs = request.messages.chunks(2).take(request.earlier.examples / 2);
    let example = |pair: &[Message]| {
        let [Message::User(input), Message::Assistant(reply)] = pair else { return None };
        let output = json::read(&reply.text).unwrap_or_else(|_| reply.text.as_str().into());
        let output = if output.as_object().is_some() { output } else { Value::object([(WHOLE, output)]) };
        // The few-shot prompts put a heading of their own above the text.
        Some(Example { input: input.strip_prefix("Input:\n").unwrap_or(input).into(), output })
    };
    pairs.filter_map(example).collect()
}

impl Example {
    /// The value of an enum or a Boolean, as JSON.
    pub(super) fn choice(&self, field: &Entry) -> String {
        field.label.split('.').try_fold(&self.output, |value, name| value.get(name)).unwrap_or(&Value::Null).to_string()
    }

    /// The value of each of these enums and Booleans.
    pub(super) fn chosen(&self, fields: &[&Entry]) -> String {
        let member = |entry: &&Entry| format!("{}: {}", Value::from(entry.label.as_str()), self.choice(entry));
        format!("{{{}}}", fields.iter().map(member).collect::<Vec<_>>().join(", "))
    }

    /// The output with only these fields, and with each value spelled as the input spells it.
    pub(super) fn copied(&self, fields: &[&Entry]) -> String {
        self.copy(&self.output, "", fields, &mut Vec::new())
    }

    /// Each value that the input has, with the name of its field.
    pub(super) fn named(&self, fields: &[&Entry]) -> String {
        let mut lines = Vec::new();
        self.copy(&self.output, "", fields, &mut lines);
        lines.join("\n")
    }

    fn copy(&self, value: &Value, path: &str, fields: &[&Entry], lines: &mut Vec<String>) -> String {
        if let Some(object) = value.as_object() {
            let members = object.entries().iter().filter_map(|(name, member)| {
                let path = if path.is_empty() { name.to_string() } else { format!("{path}.{name}") };
                let leads_to = |entry: &&Entry| {
                    entry.label.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
                };
                let is_listed = fields.iter().any(leads_to);
                is_listed
                    .then(|| format!("{}: {}", Value::from(name.as_str()), self.copy(member, &path, fields, lines)))
            });
            return format!("{{{}}}", members.collect::<Vec<_>>().join(", "));
        }
        if let Some(items) = value.as_array() {
            let items: Vec<_> = items.iter().map(|item| self.copy(item, path, fields, lines)).collect();
            return format!("[{}]", items.join(", "));
        }
        if value.is_null() {
            return value.to_string();
        }
        let spelled = self.spelling(value);
        lines.extend(self.input.contains(&spelled).then(|| format!("{spelled} (type: {path})")));
        Value::from(spelled).to_string()
    }

    fn spelling(&self, value: &Value) -> String {
        let text = value.to_text();
        let place = match value {
            Value::Number(number) => {
                numbers(&self.input).find(|mention| mention.readings.contains(number)).map(|mention| mention.range)
            }
            _ => text.parse().ok().and_then(|date| {
                dates(&self.input).find(|mention| mention.readings.contains(&date)).map(|mention| mention.range)
            }),
        };
        place.filter(|_| !self.input.contains(&text)).map_or(text, |place| self.input[place].into())
    }
}
