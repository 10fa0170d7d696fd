//! Keeps each reply in a file of its own, named by its key.
//!
//! A file gets its name only when it is whole, so processes need no lock, a kill leaves no half reply, and a folder
//! can be copied, committed, merged or mounted read-only. A file's modification time is when it was last used.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use halo_core::digest::{Digest, Hasher};
use halo_core::effect::ModelReply;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::mutex::lock;

/// The subfolder of this format. A change to the key or to a file's content needs a new one.
const FORMAT: &str = "replies-1";
const PARTIAL: &str = ".partial-";
/// A partial file that is this old was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
/// A file is counted as whole blocks, which is what it takes on most disks.
const BLOCK: u64 = 4096;

#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    /// Covers the key and the reply, so that a damaged or renamed file is a miss and never another answer.
    checksum: &'a str,
    #[serde(borrow)]
    reply: &'a RawValue,
}

pub(super) struct Folder {
    path: PathBuf,
    /// The bytes that may be written before the folder is measured again.
    room: Mutex<u64>,
}

fn hex(digest: Digest) -> String {
    format!("{:032x}", u128::from_be_bytes(digest))
}

fn checksum(key: Digest, reply: &RawValue) -> String {
    hex(Hasher::digest([&key[..], reply.get().as_bytes()]))
}

/// Another process may remove any file at any time.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl Folder {
    /// Nothing is created until a reply is stored. It fails if there is something at the path that cannot be listed.
    pub fn open(root: &Path) -> io::Result<Self> {
        let path = std::path::absolute(root)?.join(FORMAT);
        unless_gone(path.read_dir())?;
        Ok(Self { path, room: Mutex::default() })
    }

    fn file(&self, key: Digest) -> PathBuf {
        self.path.join(hex(key) + ".json")
    }

    pub fn get(&self, key: Digest) -> Option<ModelReply> {
        let (mut file, mut bytes) = (File::open(self.file(key)).ok()?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let entry = serde_json::from_slice::<Entry>(&bytes).ok()?;
        let reply =
            serde_json::from_str(entry.reply.get()).ok().filter(|_| entry.checksum == checksum(key, entry.reply));
        // This fails in a read-only folder, where nothing is evicted either.
        file.set_modified(SystemTime::now()).ok();
        reply
    }

    /// Stores a reply, and keeps the folder within `limit` bytes. If another call has stored one in the meantime, that
    /// stays and is returned, unless this one `replaces` it.
    pub fn put(&self, key: Digest, reply: &ModelReply, replaces: bool, limit: u64) -> io::Result<Option<ModelReply>> {
        let reply = serde_json::value::to_raw_value(reply)?;
        let line = serde_json::to_string(&Entry { checksum: &checksum(key, &reply), reply: &reply })? + "\n";
        let size = (line.len() as u64).next_multiple_of(BLOCK);
        if size > limit {
            return Err(io::Error::other("it is larger than `max_megabytes` under `[cache]` in halo.toml"));
        }
        DirBuilder::new().mode(0o700).recursive(true).create(&self.path)?;
        self.make_room(size, limit)?;
        // Only its owner can read a temporary file.
        let mut partial = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(&self.path)?;
        partial.write_all(line.as_bytes())?;
        let Err(refused) = partial.persist_noclobber(self.file(key)) else { return Ok(None) };
        match self.get(key).filter(|_| !replaces) {
            Some(first) => Ok(Some(first)),
            None => Ok(refused.file.persist(self.file(key)).map(|_| None)?),
        }
    }

    /// Measuring reads the whole folder, so it is done once for each tenth of the limit that this process writes.
    fn make_room(&self, size: u64, limit: u64) -> io::Result<()> {
        let mut room = lock(&self.room);
        if *room < size {
            let wanted = size.max(limit / 10);
            self.shrink_to(limit - wanted)?;
            *room = wanted;
        }
        *room -= size;
        Ok(())
    }

    /// Removes the least recently used replies until the rest fit in `bytes`, and returns how many it removed.
    /// Files that Halo did not name are left alone.
    pub fn shrink_to(&self, bytes: u64) -> io::Result<u64> {
        let mut replies = Vec::new();
        for file in unless_gone(self.path.read_dir())?.into_iter().flatten() {
            let file = file?;
            let (Some(about), Ok(name)) = (unless_gone(file.metadata())?, file.file_name().into_string()) else {
                continue;
            };
            let is_key = |stem: &str| stem.len() == 32 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
            if name.strip_suffix(".json").is_some_and(is_key) {
                replies.push((about.modified()?, about.len().max(1).next_multiple_of(BLOCK), name));
            } else if name.starts_with(PARTIAL) && about.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                unless_gone(fs::remove_file(file.path()))?;
            }
        }
        replies.sort_unstable();
        let (mut total, mut removed) = (replies.iter().map(|(_, size, _)| size).sum::<u64>(), 0);
        for (_, size, name) in replies {
            if total <= bytes {
                break;
            }
            unless_gone(fs::remove_file(self.path.join(name)))?;
            (total, removed) = (total - size, removed + 1);
        }
        Ok(removed)
    }
}
