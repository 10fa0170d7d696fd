#![allow(unused)]
#[derive(clap::Args)]
pub struct Args {}

pub fn main(args: Args) -> crate::Exit {
    todo!()
}
