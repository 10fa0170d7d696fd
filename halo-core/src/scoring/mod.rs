//! Scores a pipeline's results for `halo eval`: against labels, or by an `eval` block's own scores.

mod answered;
pub mod block;
mod commonest;
mod compare;
pub mod effects;
mod examples;
mod fields;
mod key;
mod paired;
mod pairing;
pub mod report;
mod shape;
mod statistics;
mod tally;

pub use commonest::Commonest;
pub use examples::ExampleInputs;
pub use fields::FieldTally;
pub use paired::compare_rows;
pub use shape::{Labelling, Node};
pub use tally::{Attempt, Tally};
