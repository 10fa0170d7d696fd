//! Serves HTTP so that a peer that stalls costs nobody else anything.
//!
//! A connection is either being worked for, which may take any time, or waiting for its peer, which
//! is limited. When there are too many, the one that has waited longest makes room.

use std::convert::Infallible;
use std::fmt;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use futures::{StreamExt, stream};
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

/// How long a peer may take over a request's headers, stay idle, or fall behind with a body or a response.
const PATIENCE: Duration = Duration::from_secs(30);
/// A body or a response that moves more slowly than this falls behind, so that a trickle does not count as progress.
const BYTES_A_SECOND: f64 = 1024.0;
/// A connection that has waited less than this keeps its place, so that a new caller has time to speak.
const GRACE: Duration = Duration::from_millis(500);
/// Between two looks for a connection that can make room.
const GLANCE: Duration = Duration::from_millis(50);
const MOST_CONNECTIONS: usize = 16_384;
/// Files that are left for the store, providers and tools.
const SPARE_FILES: usize = 256;

/// The error of a request's body that fell too far behind.
#[derive(Debug)]
pub struct Stalled;

impl fmt::Display for Stalled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the body stalled for {PATIENCE:?}")
    }
}

impl std::error::Error for Stalled {}

/// How many connections a server can hold and still have files to do its work with.
fn capacity() -> usize {
    let files = open_file_limit().unwrap_or(usize::MAX);
    (files - SPARE_FILES.min(files / 2)).min(MOST_CONNECTIONS)
}

#[cfg(unix)]
fn open_file_limit() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a value of the type that the call fills in.
    let is_known = unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } == 0;
    usize::try_from(limit.rlim_cur).ok().filter(|_| is_known)
}

#[cfg(not(unix))]
fn open_file_limit() -> Option<usize> {
    None
}

/// Once `closing` is cancelled it accepts no more, and returns when the open requests are answered.
pub async fn serve(listener: TcpListener, routes: Router, closing: CancellationToken) {
    let (mut open, capacity) = (Connections::default(), capacity());
    let accepting = async {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // Most likely the process is out of files after all.
                open.close_most_stalled();
                sleep(GLANCE).await;
                continue;
            };
            open.make_room(capacity).await;
            let peer = Peer::new();
            let task = open.tasks.spawn(converse(socket, routes.clone(), peer.clone(), closing.clone()));
            open.peers.push((task, peer));
        }
    };
    closing.run_until_cancelled(accepting).await;
    drop(listener);
    while open.tasks.join_next().await.is_some() {}
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    /// May still list some that have ended.
    peers: Vec<(AbortHandle, Peer)>,
}

impl Connections {
    async fn make_room(&mut self, capacity: usize) {
        while self.tasks.try_join_next().is_some() {}
        if self.peers.len() > 2 * self.tasks.len() {
            self.peers.retain(|(task, _)| !task.is_finished());
        }
        while self.tasks.len() >= capacity.max(1) {
            self.close_most_stalled();
            timeout(GLANCE, self.tasks.join_next()).await.ok();
        }
    }

    fn close_most_stalled(&mut self) {
        let living = self.peers.iter().enumerate().filter(|(_, (task, _))| !task.is_finished());
        let waiting = living.filter_map(|(index, (_, peer))| Some((peer.waits().earliest()?, index)));
        if let Some((_, index)) = waiting.min().filter(|(since, _)| since.elapsed() >= GRACE) {
            self.peers.swap_remove(index).0.abort();
        }
    }
}

/// Since when a connection has waited for its peer to do each of these things.
#[derive(Default)]
struct Waits {
    /// To send a whole head. `None` while a request is in hand.
    request: Option<Instant>,
    body: Option<Instant>,
    /// To read what was written.
    reading: Option<Instant>,
}

impl Waits {
    fn earliest(&self) -> Option<Instant> {
        [self.request, self.body, self.reading].into_iter().flatten().min()
    }
}

/// Moves the start of a wait on by the time that these bytes are worth.
fn credited(since: Instant, bytes: usize) -> Instant {
    (since + Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND)).min(Instant::now())
}

#[derive(Clone)]
struct Peer(Arc<Mutex<Waits>>);

impl Peer {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(Waits { request: Some(Instant::now()), ..Waits::default() })))
    }

    fn waits(&self) -> MutexGuard<'_, Waits> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A stalled body is left out, because its handler answers it with an error.
    async fn out_of_patience(&self) {
        loop {
            let since = {
                let waits = self.waits();
                waits.request.into_iter().chain(waits.reading).min().unwrap_or_else(Instant::now)
            };
            if since.elapsed() >= PATIENCE {
                return;
            }
            sleep_until(since + PATIENCE).await;
        }
    }

    fn is_idle(&self) -> bool {
        matches!(*self.waits(), Waits { request: Some(_), reading: None, .. })
    }
}

async fn converse(socket: TcpStream, routes: Router, peer: Peer, closing: CancellationToken) {
    // A socket that refuses the option is only slower.
    socket.set_nodelay(true).ok();
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|request: Request<Incoming>| {
        let in_hand = InHand::new(peer.clone());
        let response = routes.call(request.map(|body| paced(body, peer.clone())));
        async move { Ok::<_, Infallible>(response.await?.map(|body| Reply { body, _in_hand: in_hand })) }
    });
    let socket = TokioIo::new(Watched { socket, peer: peer.clone() });
    let mut connection = pin!(http1::Builder::new().serve_connection(socket, service));
    let served = async {
        if closing.run_until_cancelled(connection.as_mut()).await.is_none() && !peer.is_idle() {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
        }
    };
    tokio::select! {
        () = served => {}
        () = peer.out_of_patience() => {}
    }
}

/// Lasts from a request's head to the end of its response.
struct InHand(Peer);

impl InHand {
    fn new(peer: Peer) -> Self {
        peer.waits().request = None;
        Self(peer)
    }
}

impl Drop for InHand {
    fn drop(&mut self) {
        *self.0.waits() = Waits { request: Some(Instant::now()), ..Waits::default() };
    }
}

struct Reply {
    body: Body,
    _in_hand: InHand,
}

impl hyper::body::Body for Reply {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(task)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// The body, which ends with [`Stalled`] once it has fallen too far behind.
fn paced(body: Incoming, peer: Peer) -> Body {
    let start = (Body::new(body).into_data_stream(), peer, Instant::now());
    Body::from_stream(stream::try_unfold(start, |(mut chunks, peer, since)| async move {
        peer.waits().body = Some(since);
        let next = timeout_at(since + PATIENCE, chunks.next()).await;
        peer.waits().body = None;
        let chunk = next.map_err(|_| Stalled)?.transpose()?;
        Ok::<_, axum::BoxError>(chunk.map(|chunk| {
            let since = credited(since, chunk.len());
            (chunk, (chunks, peer, since))
        }))
    }))
}

/// A socket that notes when its peer does not read.
struct Watched {
    socket: TcpStream,
    peer: Peer,
}

impl Watched {
    fn note(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let mut waits = self.peer.waits();
        match &written {
            Poll::Pending => waits.reading = waits.reading.or_else(|| Some(Instant::now())),
            // The end of a long response is still being written when the wait for the next request begins.
            Poll::Ready(Ok(bytes)) => {
                waits.reading = waits.reading.map(|since| credited(since, *bytes));
                waits.request = waits.request.map(|since| credited(since, *bytes));
            }
            Poll::Ready(Err(_)) => {}
        }
        written
    }
}

impl AsyncRead for Watched {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(task, buffer)
    }
}

impl AsyncWrite for Watched {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(task, bytes);
        self.note(written)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, task: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write_vectored(task, parts);
        self.note(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    /// hyper flushes once it has written all that it holds.
    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        self.peer.waits().reading = None;
        Pin::new(&mut self.socket).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(task)
    }
}
