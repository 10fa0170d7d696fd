//! What `halo fmt` does to files. The style itself is tested with the formatter.

use super::GOOD;
use crate::support::Sandbox;

const MESSY: &str = "pipeline Echo(text:String)->String:text";

#[test]
fn check_shows_a_diff_and_changes_nothing() {
    let sandbox = Sandbox::with(MESSY).file("good.halo", GOOD);
    let diff = sandbox.halo(&["fmt", "--check", "."]).exits(1).says("`main.halo` is not formatted").stdout;
    assert!(diff.starts_with("--- main.halo\n+++ main.halo\n@@") && diff.ends_with("+  text\n"), "{diff}");
    assert_eq!(sandbox.read("main.halo"), MESSY);

    sandbox.halo(&["fmt", "."]).exits(0);
    assert_eq!(sandbox.read("main.halo"), GOOD);
    assert_eq!(sandbox.halo(&["fmt", "--check", "."]).exits(0).stdout, "");
}

#[test]
fn stdin_goes_to_stdout() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.halo_with_stdin(&["fmt", "-"], MESSY).exits(0).stdout, GOOD);
    sandbox.halo_with_stdin(&["fmt", "--check", "-"], MESSY).exits(1);
    assert_eq!(sandbox.halo_with_stdin(&["fmt", "-"], "schema A {").exits(1).says("<stdin>:1:11").stdout, "");
    sandbox.halo(&["fmt", "-", "."]).exits(2);
}

#[test]
fn a_syntax_error_leaves_its_file_alone_and_stops_no_other() {
    let sandbox = Sandbox::with(MESSY).file("broken.halo", "schema   A {");
    sandbox.halo(&["fmt", "."]).exits(1).says("expected `}`").says("`broken.halo` has 1 syntax error");
    assert_eq!((sandbox.read("broken.halo"), sandbox.read("main.halo")), ("schema   A {".into(), GOOD.into()));
}

#[cfg(unix)]
#[test]
fn a_file_is_swapped_whole_and_keeps_its_mode_and_links() {
    use std::fs::{self, Permissions};
    use std::io::read_to_string;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let sandbox = Sandbox::new().file("real/main.halo", MESSY).file("locked.halo", MESSY);
    let real = sandbox.path("real/main.halo");
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink(&real, sandbox.path("link.halo")).unwrap();
    let earlier_reader = fs::File::open(&real).unwrap();
    sandbox.halo(&["fmt", "link.halo"]).exits(0);
    assert_eq!((read_to_string(earlier_reader).unwrap(), sandbox.read("real/main.halo")), (MESSY.into(), GOOD.into()));
    assert!(sandbox.path("link.halo").is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(sandbox.path("real").read_dir().unwrap().count(), 1);

    fs::set_permissions(sandbox.path("locked.halo"), Permissions::from_mode(0o444)).unwrap();
    sandbox.halo(&["fmt", "locked.halo"]).exits(1).says("it is read-only");
}
