//! The random weights that `reference/fixtures.py` gives a model.

use std::collections::BTreeMap;

use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// A file with tensors of these names and shapes.
pub fn safetensors(tensors: &[(String, Vec<usize>)]) -> Vec<u8> {
    let mut state = 1_u32;
    let mut weights = |(name, shape): &(String, Vec<usize>)| -> Vec<u8> {
        let centre = if shape.len() == 1 && name.ends_with("weight") { 1.0 } else { 0.0 };
        let values = (0..shape.iter().product()).map(|index: usize| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            centre + if index.is_multiple_of(32) { 127.0 } else { ((state >> 16) % 255) as f32 - 127.0 } / 512.0
        });
        values.flat_map(|value| half::f16::from_f32(value).to_le_bytes()).collect()
    };
    let data: Vec<_> = tensors.iter().map(&mut weights).collect();
    let views = tensors.iter().zip(&data);
    let views: BTreeMap<_, _> =
        views.map(|((name, shape), data)| (name, TensorView::new(Dtype::F16, shape.clone(), data).unwrap())).collect();
    safetensors::serialize(views, None).unwrap()
}
