//! Every type of a program in one document, whose root is the main pipeline's result.

use halo_check::ir::{Program, TypeId};
use halo_runtime::catalogue::offered;
use halo_runtime::data::SchemaWriter;
use serde_json::{Map, Value, json};

use crate::project::main_pipeline;

pub fn document(program: &Program) -> Value {
    let mut writer = SchemaWriter::new(&program.types);
    // The file's own names come first, so an imported namesake is the one that gets a number.
    let mut named: Map<_, _> = program.named_types.iter().map(|(name, ty)| (name.clone(), writer.of(*ty))).collect();
    for (name, id) in offered(program) {
        named.insert(format!("{name}.arguments"), writer.uploads(&program[id]));
        named.insert(format!("{name}.result"), writer.of(program[id].returns.unwrap_or(TypeId::ANY)));
    }
    let main = main_pipeline(program).ok().and_then(|id| program[id].returns);
    let root = main.map(|ty| writer.of(ty));
    // A schema's body takes the place of the reference to itself.
    named.extend(writer.definitions());

    let mut document = Map::from_iter([("$schema".into(), json!("https://json-schema.org/draft/2020-12/schema"))]);
    if let Some(Value::Object(root)) = root {
        document.extend(root);
    }
    document.insert("$defs".into(), named.into());
    document.into()
}
