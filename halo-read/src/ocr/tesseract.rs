//! Runs the `tesseract` program, through pipes alone.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

use image::RgbImage;

use super::Options;
use crate::error::{ErrorKind, ReadError, Result};

const PROGRAM: &str = "tesseract";

pub fn is_installed() -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let file = format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&folders).any(|folder| folder.join(&file).is_file())
}

/// Gives Tesseract's table of words and their boxes.
pub fn words(image: &RgbImage, options: &Options) -> Result<String> {
    let failed = |cause: String| ReadError::new(ErrorKind::Ocr, format!("{PROGRAM} {cause}"));
    // It gets plain pixels and never the user's file, which it would take for a list of paths if it were no image.
    let mut input = format!("P5 {} {} 255\n", image.width(), image.height()).into_bytes();
    input.extend_from_slice(&image::imageops::grayscale(image));

    let mut command = Command::new(PROGRAM);
    // Mode 1 also finds which way up the page is.
    command.args(["stdin", "stdout", "--psm", "1", "-c", "tessedit_create_tsv=1"]);
    command.args(options.ocr_languages.iter().flat_map(|languages| ["-l", languages]));
    // Its own threads slow it down many times over when other pages or rows run beside it.
    command.env("OMP_THREAD_LIMIT", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| failed(format!("did not start: {error}")))?;

    let stdin = child.stdin.take();
    // If it stops reading, its exit status says why.
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
    let (stdout, stderr) = (collect(child.stdout.take()), collect(child.stderr.take()));
    let Ok(table) = stdout.recv_timeout(options.ocr_timeout) else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(failed(format!("took longer than the limit of {:?}", options.ocr_timeout)));
    };
    let status = child.wait().map_err(|error| failed(format!("was lost: {error}")))?;
    let log = stderr.recv_timeout(options.ocr_timeout).unwrap_or_default();
    // With several languages it goes on without one that is missing, and would misread that language's letters.
    let lacking =
        log.lines().filter_map(|line| line.strip_prefix("Failed loading language ")).find(|it| *it != "'osd'");
    if let Some(language) = lacking {
        let package = format!("tesseract-ocr-{}", language.trim_matches('\'').replace('_', "-"));
        return Err(
            failed(format!("lacks the language {language}")).with_help(format!("install it: `apt install {package}`"))
        );
    }
    if !status.success() {
        return Err(failed(format!("failed ({status}): {}", log.trim().lines().last().unwrap_or("it gave no cause"))));
    }
    Ok(table)
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe?.read_to_end(&mut bytes).ok()?;
        sender.send(String::from_utf8_lossy(&bytes).into_owned()).ok()
    });
    receiver
}
