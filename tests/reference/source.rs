//! Reads names and doc comments out of Halo's source, so that the binary does not have to carry them.

use regex::Regex;
use syn::{Attribute, Expr, Fields, Item, Lit, Meta, Type};

use crate::support::repo;

/// A field or a variant, under the name that serde gives it.
pub struct Member {
    pub name: String,
    pub doc: String,
    pub fields: Vec<Member>,
    /// The struct whose fields serde writes in this field's place.
    pub flattened: Option<String>,
}

fn items(file: &str) -> impl Iterator<Item = Item> + use<> {
    syn::parse_file(&std::fs::read_to_string(repo(file)).unwrap()).unwrap().items.into_iter()
}

/// The fields of a struct or the variants of an enum, without those that serde skips.
pub fn members(file: &str, name: &str) -> Vec<Member> {
    let found = items(file).find_map(|item| match item {
        Item::Struct(item) if item.ident == name => Some(fields(&item.fields)),
        Item::Enum(item) if item.ident == name => {
            let is_snake_case = serde_value(&item.attrs, "rename_all").is_some_and(|case| case == "snake_case");
            let variants = item.variants.iter().map(|variant| {
                let name = variant.ident.to_string();
                let name = if is_snake_case { snake_case(&name) } else { name };
                Member { fields: fields(&variant.fields), ..member(name, &variant.attrs) }
            });
            Some(variants.collect())
        }
        _ => None,
    });
    found.unwrap_or_else(|| panic!("{file} has no `{name}`"))
}

/// The value and the doc comment of each constant that is a whole number.
pub fn numbers(file: &str) -> Vec<[String; 2]> {
    let constants = items(file).filter_map(|item| {
        let Item::Const(item) = item else { return None };
        let Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) = &*item.expr else { return None };
        Some([number.to_string(), doc(&item.attrs)])
    });
    constants.collect()
}

/// The entries of a constant that is written `&[("word", "meaning"), …]`.
pub fn glossary(file: &str, name: &str) -> Vec<[String; 2]> {
    let found = items(file).find_map(|item| match item {
        Item::Const(item) if item.ident == name => Some(*item.expr),
        _ => None,
    });
    let Some(Expr::Reference(reference)) = found else { panic!("{file} has no `{name}`") };
    let Expr::Array(array) = *reference.expr else { panic!("`{name}` is no list") };
    let entries = array.elems.iter().map(|entry| match entry {
        Expr::Tuple(pair) => [0, 1].map(|index| text(&pair.elems[index])),
        _ => panic!("an entry of `{name}` is no pair"),
    });
    entries.collect()
}

fn fields(fields: &Fields) -> Vec<Member> {
    let has = |field: &syn::Field, word| serde_options(&field.attrs).iter().any(|option| option == word);
    let written = fields.iter().filter(|field| !has(field, "skip")).map(|field| {
        let flattened = match &field.ty {
            Type::Path(ty) if has(field, "flatten") => ty.path.get_ident().map(ToString::to_string),
            _ => None,
        };
        Member { flattened, ..member(field.ident.as_ref().unwrap().to_string(), &field.attrs) }
    });
    written.collect()
}

fn member(name: String, attributes: &[Attribute]) -> Member {
    let name = serde_value(attributes, "rename").unwrap_or(name);
    Member { name, doc: doc(attributes), fields: Vec::new(), flattened: None }
}

fn doc(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(line) if line.path.is_ident("doc") => Some(text(&line.value)),
        _ => None,
    });
    lines.collect::<String>().trim().to_owned()
}

fn text(expr: &Expr) -> String {
    let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = expr else { panic!("a string was expected") };
    text.value()
}

fn serde_options(attributes: &[Attribute]) -> Vec<String> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident("serde"));
    let lists: Vec<_> = lists.map(|list| list.meta.require_list().unwrap().tokens.to_string()).collect();
    lists.join(",").split(',').map(|option| option.replace([' ', '"'], "")).collect()
}

fn serde_value(attributes: &[Attribute], key: &str) -> Option<String> {
    serde_options(attributes).iter().find_map(|option| Some(option.strip_prefix(key)?.strip_prefix('=')?.to_owned()))
}

fn snake_case(name: &str) -> String {
    Regex::new(r"\B[A-Z]").unwrap().replace_all(name, "_$0").to_lowercase()
}
