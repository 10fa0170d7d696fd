//! The runtime and the socket that a server runs on.

use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpSocket};

use crate::{CliError, Exit};

/// The usual 128 makes part of a burst of connections wait a second for its next try.
const BACKLOG: u32 = 4096;
/// As on the main thread, which is what the limits on nesting allow for.
const STACK_BYTES: usize = 8 << 20;

/// Runs a server on all cores.
pub fn run(server: impl Future<Output = Exit>) -> Exit {
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.map_err(|error| CliError::failed(format!("cannot start: {error}")))?;
    let exit = runtime.block_on(server);
    runtime.shutdown_background();
    exit
}

/// Gives the address too, in which port 0 has become a free one.
pub fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), CliError> {
    let bind = || -> io::Result<_> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let two servers share a port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(BACKLOG)?, bound))
    };
    bind().map_err(|error| {
        let stop = CliError::failed(format!("cannot listen on {address}: {error}"));
        match error.kind() {
            io::ErrorKind::AddrInUse => stop.with_help("choose another with --port; `--port 0` picks a free one"),
            _ => stop,
        }
    })
}
