//! Takes the place of `sources` in a build without the `clouds` feature.

use super::{Grant, Secret, Service, SignInError, Variables};

const LEFT_OUT: &str = "this build leaves out the `clouds` feature";

pub(super) async fn sign_in(_: &Service, _: &Variables) -> Result<Grant, SignInError> {
    Err(SignInError::new(LEFT_OUT))
}

pub(super) async fn sign_for_aws(_: &Service, _: &Secret, _: &mut reqwest::Request) -> Result<(), SignInError> {
    Err(SignInError::new(LEFT_OUT))
}

pub(crate) fn aws_region(_: &Variables, _: Option<&str>) -> Option<String> {
    None
}

pub(crate) fn google_project(_: &Variables) -> Option<String> {
    None
}
