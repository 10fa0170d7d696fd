//! Embeds the examples, so that an installed `halo playground` has them in any folder.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const EXAMPLES: &str = "../examples";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={EXAMPLES}");
    let mut files = Vec::new();
    collect("", &mut files)?;
    files.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("examples.rs"), format!("&{files:?}"))
}

/// Only programs, their examples and `halo.toml`: the folder may also hold someone's `.env`.
fn collect(folder: &str, files: &mut Vec<(String, String)>) -> io::Result<()> {
    for entry in fs::read_dir(Path::new(EXAMPLES).join(folder))? {
        let entry = entry?;
        let name = format!("{folder}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            collect(&format!("{name}/"), files)?;
        } else if name.ends_with(".halo") || name.ends_with(".jsonl") || name == "halo.toml" {
            files.push((name, fs::read_to_string(entry.path())?));
        }
    }
    Ok(())
}
