//! Documents in a request.

use halo_check::ir::{Type, TypeId, Types};
pub use halo_runtime::uploads::{Uploaded, open, refuse_digests, takes_documents};

/// How many files a parameter takes in a form.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Files {
    One,
    Many,
}

impl Files {
    pub fn of(types: &Types, ty: TypeId) -> Option<Self> {
        match &types[types.without_null(ty)] {
            Type::Array(item) if types.is_document(*item) => Some(Self::Many),
            Type::Union(branches) => branches.iter().find_map(|branch| Self::of(types, *branch)),
            _ => types.is_document(ty).then_some(Self::One),
        }
    }
}
