#![allow(unused)]
#[derive(clap::Args, Default)]
pub struct Args {}

pub fn main(args: Args) -> crate::Exit {
    todo!()
}
