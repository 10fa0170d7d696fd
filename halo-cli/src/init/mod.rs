//! `halo init`: a project that runs with no key. It never overwrites a file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use crate::{CliError, Exit, console};

/// These only make sense together, so any one being there already stops the command.
const PROJECT: [(&str, &str); 3] = [
    ("main.halo", include_str!("template/main.halo")),
    ("halo.toml", include_str!("template/halo.toml")),
    ("labelled.csv", include_str!("template/labelled.csv")),
];
/// A folder may well have its own, which are kept.
const COMPANIONS: [(&str, &str); 2] =
    [(".env.example", include_str!("template/env.example")), (".gitignore", ".env\n")];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  halo init demo && cd demo && halo run main.halo")]
pub struct Args {
    /// The project's folder, which is made if it is not there
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn main(Args { folder }: Args) -> Exit {
    let mut paths = PROJECT.iter().map(|(name, _)| folder.join(name));
    if let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) {
        let stop = CliError::failed(format!("`{}` already exists, so nothing was written", shown(&taken)));
        return Err(stop.with_help("name a new folder: `halo init demo`"));
    }
    fs::create_dir_all(&folder)
        .map_err(|error| CliError::failed(format!("cannot make `{}`: {error}", folder.display())))?;
    for (name, content) in PROJECT.into_iter().chain(COMPANIONS) {
        let path = folder.join(name);
        match File::create_new(&path).and_then(|mut file| file.write_all(content.as_bytes())) {
            Ok(()) => console::labelled("created", &shown(&path)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => console::labelled("kept", &shown(&path)),
            Err(error) => return Err(CliError::failed(format!("cannot write `{}`: {error}", shown(&path)))),
        }
    }
    if !Gitignore::new(folder.join(".gitignore")).0.matched(".env", false).is_ignore() {
        console::labelled("warning", "add `.env` to your .gitignore, so that keys are never committed");
    }
    let place = if folder == Path::new(".") { String::new() } else { format!(", in {}", folder.display()) };
    console::err(&format!(
        "\nNext{}:\n  halo test .          runs the tests, with no model\n  \
         halo run main.halo   runs the pipeline; the first run downloads a small model\n  \
         halo eval main.halo  shows how often the model is right\n",
        console::printable(&place)
    ));
    Ok(0)
}

fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}
