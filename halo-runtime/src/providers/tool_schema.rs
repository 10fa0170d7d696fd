//! Rewrites the schema of a tool's parameters, which an MCP server may write in any form, into one that APIs take.
//!
//! The result may allow more than the tool does. A call's arguments are still checked against the tool's own schema.

use halo_core::schema::each_node;
use serde_json::{Map, Value, json};

type Node = Map<String, Value>;

/// Anthropic or OpenAI refuses a whole request if one of its tools has any of these at its root.
const REFUSED_AT_ROOT: [&str; 6] = ["allOf", "anyOf", "oneOf", "enum", "const", "not"];
/// Limits the references that are written out, since a few definitions can stand for a very large tree.
const EXPANSIONS: usize = 256;
const DEPTH: usize = 16;

/// A plain object at the root, and `items` on every list, which OpenAI and Gemini require.
pub(super) fn plain(schema: &Value) -> Value {
    let mut root = Expander::of(schema).flat(schema);
    let rules = REFUSED_AT_ROOT.iter().filter_map(|keyword| Some(format!("{keyword}: {}", schema.get(keyword)?)));
    let rules: Vec<_> = rules.collect();
    if !rules.is_empty() {
        let said = root.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{said} (the arguments also have to fit {})", rules.join(", "));
        root.insert("description".into(), description.trim_start().into());
    }
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    let mut root = Value::Object(root);
    each_node(&mut root, &mut |node| {
        if node.get("type").is_some_and(|kind| kind == "array") {
            node.entry("items").or_insert(json!({}));
        }
    });
    root
}

/// For Ollama, which drops the keywords of a parameter that it does not know, and with them the parameter's type.
pub(super) fn without_references(schema: &Value) -> Value {
    let mut inlined = schema.clone();
    if let Some(root) = inlined.as_object_mut() {
        root.retain(|keyword, _| keyword != "$defs" && keyword != "definitions");
    }
    Expander::of(schema).inline(&mut inlined);
    inlined
}

struct Expander<'a> {
    root: &'a Value,
    /// The references that are being written out.
    open: Vec<String>,
    left: usize,
}

impl<'a> Expander<'a> {
    fn of(root: &'a Value) -> Self {
        Self { root, open: Vec::new(), left: EXPANSIONS }
    }

    /// Replaces a node's `$ref` by its target, after `expand` has worked on that. In a cycle, or past the limits, only
    /// the target's type is kept.
    fn resolve(&mut self, node: &mut Node, expand: impl FnOnce(&mut Self, &mut Value)) {
        let Some(Value::String(reference)) = node.shift_remove("$ref") else { return };
        let Some(target) = reference.strip_prefix('#').and_then(|path| self.root.pointer(path)) else { return };
        if self.left == 0 || self.open.len() == DEPTH || self.open.contains(&reference) {
            node.extend(target.get("type").map(|kind| ("type".into(), kind.clone())));
            return;
        }
        let mut target = target.clone();
        self.left -= 1;
        self.open.push(reference);
        expand(self, &mut target);
        self.open.pop();
        add_missing(node, target);
    }

    /// One object with the properties of all the branches. It requires what every alternative requires.
    fn flat(&mut self, schema: &Value) -> Node {
        let mut node = schema.as_object().cloned().unwrap_or_default();
        self.resolve(&mut node, |this, target| *target = this.flat(target).into());
        for keyword in REFUSED_AT_ROOT {
            let removed = node.shift_remove(keyword).filter(|_| keyword.ends_with("Of"));
            let Some(Value::Array(branches)) = removed else { continue };
            let branches: Vec<Value> = branches.iter().map(|branch| self.flat(branch).into()).collect();
            let is_needed = |name: &&Value| keyword == "allOf" || branches.iter().all(|it| required(it).contains(name));
            let mut names = node.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
            for name in branches.iter().flat_map(required).filter(is_needed) {
                if !names.contains(name) {
                    names.push(name.clone());
                }
            }
            node.insert("required".into(), names.into());
            add_properties(&mut node, &branches);
        }
        node
    }

    fn inline(&mut self, schema: &mut Value) {
        // `each_node` goes on into what has been written out here, where no reference is left.
        each_node(schema, &mut |node| {
            if let Some(Value::Array(only)) = node.get_mut("allOf")
                && only.len() == 1
            {
                let only = only.remove(0);
                node.shift_remove("allOf");
                add_missing(node, only);
            }
            self.resolve(node, Self::inline);
            let renamed = [
                node.shift_remove("oneOf").map(|branches| ("anyOf".into(), branches)),
                node.shift_remove("const").map(|value| ("enum".into(), json!([value]))),
            ];
            node.extend(renamed.into_iter().flatten());
        });
    }
}

fn required(schema: &Value) -> &[Value] {
    schema["required"].as_array().map_or(&[], Vec::as_slice)
}

fn add_missing(node: &mut Node, other: Value) {
    if let Value::Object(other) = other {
        other.into_iter().for_each(|(keyword, value)| _ = node.entry(keyword).or_insert(value));
    }
}

/// A property that the branches define differently, as they do the one that tells them apart, may have any of its forms.
fn add_properties(node: &mut Node, branches: &[Value]) {
    let mut forms = Node::new();
    for (name, form) in branches.iter().filter_map(|branch| branch["properties"].as_object()).flatten() {
        if let Value::Array(known) = forms.entry(name).or_insert(json!([]))
            && !known.contains(form)
        {
            known.push(form.clone());
        }
    }
    let merged = forms.into_iter().map(|(name, mut forms)| match forms.get(1) {
        Some(_) => (name, json!({ "anyOf": forms })),
        None => (name, forms[0].take()),
    });
    if let Value::Object(own) = node.entry("properties").or_insert(json!({})) {
        add_missing(own, merged.collect());
    }
}
