//! The report as JSON, and the same figures as CSV with one on each row.

use std::error::Error;

use halo_runtime::batch::escape_formula;
use halo_runtime::health::Report;
use serde_json::Value;

type Exported = Result<String, Box<dyn Error>>;

/// The lists of the report, with the field that names an item of each.
const LISTS: [(&str, &str); 5] = [
    ("/steps", "step"),
    ("/models", "model"),
    ("/transforms", "transform"),
    ("/recommendations", "step"),
    ("/trend/buckets", "start"),
];

pub fn json(report: &Report) -> Exported {
    Ok(crate::console::printable_json(&serde_json::to_string_pretty(report)?).into_owned() + "\n")
}

pub fn csv(report: &Report) -> Exported {
    let report = serde_json::to_value(report)?;
    let mut rows = Vec::new();
    flatten(["totals", ""], "", &report["totals"], &mut rows);
    for (pointer, key) in LISTS {
        for item in report.pointer(pointer).and_then(Value::as_array).into_iter().flatten() {
            let mut fields = item.as_object().cloned().unwrap_or_default();
            let name = fields.shift_remove(key).unwrap_or_default();
            let section = pointer.split('/').nth(1).unwrap_or_default();
            flatten([section, name.as_str().unwrap_or_default()], "", &Value::Object(fields), &mut rows);
        }
    }
    flatten(["rising", ""], "", &report["trend"]["rising"], &mut rows);

    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["section", "name", "metric", "value"])?;
    rows.into_iter().try_for_each(|row| writer.write_record(row.map(|cell| escape_formula(&cell).into_owned())))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn flatten([section, name]: [&str; 2], metric: &str, value: &Value, rows: &mut Vec<[String; 4]>) {
    let text = match value {
        Value::Null => return,
        Value::Object(fields) => {
            let dot = if metric.is_empty() { "" } else { "." };
            return fields
                .iter()
                .for_each(|(key, value)| flatten([section, name], &format!("{metric}{dot}{key}"), value, rows));
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    rows.push([section.into(), name.into(), metric.into(), text]);
}
