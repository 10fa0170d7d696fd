//! The adaptive output rules. `Structured` is tested with the providers.

mod decode;
mod guards;
mod misread;
mod repair;
