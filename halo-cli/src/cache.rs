//! The reply cache's flags, and `halo cache`.

use std::path::PathBuf;

use halo_runtime::{CacheCounts, ReplyCache};

use crate::{CliError, Exit, console};

#[derive(clap::Args)]
#[group(id = "reply-cache")]
pub struct Flags {
    /// Keep models' replies in this folder [default: `cache` in Halo's data folder]
    #[arg(long, value_name = "DIR", help_heading = "Reply cache")]
    pub cache_dir: Option<PathBuf>,
    /// Call no model and need no key: fail if a reply is not in the cache
    #[arg(long, help_heading = "Reply cache")]
    pub offline: bool,
}

impl Flags {
    pub fn is_given(&self) -> bool {
        self.cache_dir.is_some() || self.offline
    }

    pub fn open(&self) -> Result<ReplyCache, CliError> {
        Ok(ReplyCache::open(self.cache_dir.as_deref())?.offline(self.offline))
    }
}

/// Says how many calls the cache answered, if there was any call.
pub fn report(cache: &ReplyCache) {
    let CacheCounts { hits, misses } = cache.counts();
    if hits + misses > 0 {
        let calls = console::count((hits + misses) as usize, "call");
        console::labelled("note", &format!("the cache answered {hits} of {calls}"));
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  halo cache clear")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remove every cached reply
    #[command(after_help = "Example:\n  halo cache clear --cache-dir replies")]
    Clear {
        /// The cache's folder [default: `cache` in Halo's data folder]
        #[arg(long, value_name = "DIR")]
        cache_dir: Option<PathBuf>,
    },
}

pub fn main(Args { command: Command::Clear { cache_dir } }: Args) -> Exit {
    let removed = ReplyCache::open(cache_dir.as_deref())?.clear()?;
    console::err(&format!("removed {removed} cached {}\n", if removed == 1 { "reply" } else { "replies" }));
    Ok(0)
}
