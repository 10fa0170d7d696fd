//! The columns that `--label` names.

use halo_check::ir::{Param, PipelineId, Program, Type, TypeId, Types};
use halo_core::scoring::{Commonest, Labelling, Node};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};

pub(super) struct Labels {
    pub labelling: Labelling,
    pub commonest: Commonest,
    /// Each is read from the file as a parameter would be.
    pub columns: Vec<Param>,
    /// Whether the one column holds the whole result. Otherwise each holds the field of its name.
    pub is_whole: bool,
}

pub(super) fn column(name: &str, ty: TypeId) -> Param {
    Param { name: name.into(), doc: None, ty, default: None, span: Default::default() }
}

impl Labels {
    pub fn new(program: &Program, pipeline: PipelineId, names: &[String]) -> Result<Self, Failure> {
        let (types, pipeline) = (&program.types, &program[pipeline]);
        let refuse = |message: String, help: &str| Err(Failure::new(ErrorKind::InputError, message).with_help(help));
        let result = pipeline.returns.unwrap_or(TypeId::ANY);
        let fields = match types[types.without_null(result)] {
            Type::Schema(id) => &types[id].fields[..],
            _ => &[],
        };
        let (mut columns, mut is_whole) = (Vec::new(), false);
        for (index, name) in names.iter().enumerate() {
            let field = fields.iter().find(|field| field.name == name);
            if pipeline.params.iter().any(|param| param.name == name) {
                let message =
                    format!("`{name}` is a parameter of `{}`, which would be given its own label", pipeline.name);
                return refuse(message, "rename the parameter, or use an `eval` block");
            } else if names[..index].contains(name) {
                return refuse(format!("the label `{name}` is given twice"), "give each column once");
            } else if field.is_none() && names.len() > 1 {
                let message = format!("`{}` has no field `{name}`", types.display(result));
                return refuse(message, "with several labels, each names a field of the result");
            }
            is_whole = field.is_none();
            columns.push(column(name, field.map_or(result, |field| field.ty)));
        }
        Ok(Self { labelling: Labelling::new(types, result), commonest: Commonest::default(), columns, is_whole })
    }

    /// The label among a row's cells. An empty cell is `null`.
    pub fn read(&self, types: &Types, cells: &Value) -> Result<Node, Failure> {
        self.labelling.read_label(types, &self.value(cells))
    }

    pub fn value(&self, cells: &Value) -> Value {
        let cell = |column: &Param| cells.get(&column.name).cloned().unwrap_or_default();
        match &self.columns[..] {
            [whole] if self.is_whole => cell(whole),
            fields => Value::object(fields.iter().map(|column| (column.name.as_str(), cell(column)))),
        }
    }
}
