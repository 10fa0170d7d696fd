//! Types as JSON Schema.

use halo_check::ir::{Type, Types};
use halo_core::schema::{arguments_schema, json_schema};
use serde_json::json;

use crate::support::{STRICT, Setup};

#[test]
fn a_recursive_schema_with_docs_and_constraints() {
    let declarations = r#"
        /// A part of a plan.
        @expect("size(steps) < 9")
        schema Step {
          /// One line.
          title: String @maxLength(80) @format(url)
          hours: Number? @min(0.5)
          steps: Array<Step> @minLength(1)
        }"#;
    let setup = Setup::with(declarations, "Step", STRICT);
    let mut step = json!({
        "type": "object",
        "properties": {
            "title": {"type": "string", "maxLength": 80, "format": "uri", "description": "One line."},
            "hours": {"anyOf": [{"type": "number", "minimum": 0.5}, {"type": "null"}]},
            "steps": {"type": "array", "items": {"$ref": "#/$defs/Step"}, "minItems": 1},
        },
        "required": ["title", "steps"],
        "additionalProperties": false,
        "description": "A part of a plan.\nMust hold: size(steps) < 9",
    });
    step["$defs"] = json!({"Step": step});
    assert_eq!(json_schema(&setup.program.types, setup.ty).to_string(), step.to_string());
}

#[test]
fn two_schemas_of_one_name_stay_apart() {
    let declarations = "schema Item { a: String }\nschema Other { b: String }\nschema Pair { x: Item, y: Other }";
    let setup = Setup::with(declarations, "Pair", STRICT);
    let mut types: Types = setup.program.types.clone();
    let other = setup.program.named_types.iter().find(|(name, _)| name == "Other").unwrap().1;
    let Type::Schema(other) = types[other] else { panic!() };
    types[other].name = "Item".into();
    let schema = json_schema(&types, setup.ty);
    assert_eq!(schema["properties"], json!({"x": {"$ref": "#/$defs/Item"}, "y": {"$ref": "#/$defs/Item2"}}));
    assert_eq!(schema["$defs"]["Item2"]["required"], json!(["b"]));
}

#[test]
fn only_parameters_without_a_fallback_are_required() {
    let program = Setup::with("pipeline P(a: String, b: Integer = 1, c: String?): a", "Any", STRICT).program;
    let schema = arguments_schema(&program.types, &program.pipelines[0]);
    assert_eq!((&schema["required"], &schema["properties"]["b"]), (&json!(["a"]), &json!({"type": "integer"})));
}
