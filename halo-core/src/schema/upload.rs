//! Describes arguments as a caller from outside gives them, with an upload for each `Document`.

use halo_check::ir::{Pipeline, Types};
use serde_json::{Value, json};

use super::SchemaWriter;

/// The object of a pipeline's arguments. With `takes_paths`, a document may also be a file's path.
pub fn uploads_schema(types: &Types, pipeline: &Pipeline, takes_paths: bool) -> Value {
    let mut writer = SchemaWriter { takes_paths, ..SchemaWriter::new(types) };
    let root = writer.uploads(pipeline);
    writer.finish(root)
}

impl SchemaWriter<'_> {
    /// Like [`Self::arguments`]. A schema that holds a document gets a second definition, `NAME.upload`.
    pub fn uploads(&mut self, pipeline: &Pipeline) -> Value {
        self.is_upload = true;
        let arguments = self.arguments(pipeline);
        self.is_upload = false;
        arguments
    }
}

pub(super) fn document(takes_paths: bool) -> Value {
    let name = json!({"type": "string", "description": "The file's name, whose extension gives the format."});
    let data = json!({"type": "string", "contentEncoding": "base64", "description": "The file's bytes in base64."});
    let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let mut forms = vec![
        object(json!({"name": name, "data": data}), &["name", "data"]),
        object(json!({"name": {"type": "string"}, "text": {"type": "string"}}), &["text"]),
    ];
    forms.extend(takes_paths.then(|| json!({"type": "string", "description": "The file's path."})));
    json!({"description": "A document: a file, or its text.", "anyOf": forms})
}
