//! Why a server cannot start or go on.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Why a server should stop.
pub(super) type Ending = Result<(), ServerError>;

/// Why a server cannot start or go on. Each message names the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// A setting is out of its range.
    #[error("{0} must be from 1 to {1}")]
    Setting(&'static str, usize),
    /// Two listening addresses claim the same port of one IP address.
    #[error("the --listen addresses {0} and {1} overlap; keep one of them")]
    Overlap(SocketAddr, SocketAddr),
    /// A UDP address cannot be bound.
    #[error("cannot listen on UDP {0}: {cure}", cure = bind_cure(.1, "--listen"))]
    Listen(SocketAddr, io::Error),
    /// The TCP port of the same number cannot be bound.
    #[error("cannot listen for WebSockets on TCP {0}: {cure}, or pass --no-websocket", cure = bind_cure(.1, "--listen"))]
    ListenTcp(SocketAddr, io::Error),
    /// The admin address cannot be bound.
    #[error("cannot serve the admin routes on {0}: {cure}", cure = bind_cure(.1, "--admin"))]
    Admin(SocketAddr, io::Error),
    /// The key file cannot be read or written.
    #[error("cannot use the key file {0:?}: {1}; {cure}", cure = file_cure(.1))]
    KeyFile(PathBuf, io::Error),
    /// The key file holds something else than a key.
    #[error(
        "{0:?} does not hold a key of 64 hexadecimal digits; restore it, or delete it to get a new key"
    )]
    BadKey(PathBuf),
    /// The file of the TLS certificate or of its key has this fault.
    #[error("cannot use TLS: {0:?} {1}")]
    Tls(PathBuf, String),
    /// The settings of the TCP port do not go together, for this reason.
    #[error("{0}")]
    TcpSetting(&'static str),
    /// The admin routes would be open to the network.
    #[error(
        "the admin routes on {0} are not on loopback, so they need a token; pass --admin-token-file, or --admin 127.0.0.1"
    )]
    AdminUnguarded(SocketAddr),
    /// The admin token could not be sent in an HTTP header.
    #[error(
        "the admin token is empty, holds a control character, or begins or ends with a space; put one line of text in --admin-token-file"
    )]
    BadAdminToken,
    /// The monthly budget is negative or not a number.
    #[error("--monthly-gb must be a number above 0, or 0 for no budget")]
    BadBudget,
    /// The blocks or the ledger cannot be read or written.
    #[error("cannot use {0:?}: {1}; {cure}", cure = file_cure(.1))]
    StateFile(PathBuf, io::Error),
    /// Another server runs with this state directory.
    #[error(
        "another pinhole runs with the state directory {0:?}; stop that, or give each its own --state-dir"
    )]
    StateDirInUse(PathBuf),
    /// The server has stopped, and this state file lacks changes that it could not write.
    #[error("the last changes to {0:?} were never written, and are lost: {1}; {cure}", cure = file_cure(.1))]
    Unwritten(PathBuf, io::Error),
    /// The file of the blocks or the ledger holds something else.
    #[error("{0:?} is damaged: {1}; restore it, or delete it to forget what it held")]
    Damaged(PathBuf, String),
    /// That file has a format of this version, which is from a later pinhole.
    #[error(
        "{0:?} has format version {1}, which this pinhole does not know; upgrade, or delete the file to forget what it held"
    )]
    UnknownFormat(PathBuf, u64),
    /// The text is no [`RedisUrl`](super::RedisUrl). It is not repeated, since it may hold a password.
    #[error(
        "that is not a Redis URL; write redis://:PASSWORD@HOST:PORT/DATABASE, or rediss:// for TLS, with any /, ?, # or % in the password percent-encoded"
    )]
    BadRedisUrl,
    /// The settings of a cluster do not go together, for this reason.
    #[error("{0}")]
    ClusterSetting(&'static str),
    /// The directory at this URL cannot be reached or refuses this node, for this reason.
    #[error("cannot join the cluster at {0}: {1}")]
    Directory(String, String),
    /// io_uring was asked for and cannot be had.
    #[error("{why}; use --io mmsg or --io auto", why = why_no_uring(.0))]
    Uring(io::Error),
    /// An XDP driver was asked for and cannot be had, for this reason.
    #[error("cannot use XDP: {0}")]
    Xdp(String),
    /// The system refused a thread, a descriptor or memory.
    #[error("cannot start: {0}; raise the process's limits or lower --shards")]
    Resources(#[from] io::Error),
    /// One of the server's threads has died.
    #[error("the thread {0} has died: {1}; start the server again")]
    Died(String, String),
}

fn bind_cure(error: &io::Error, flag: &str) -> String {
    let cause = match error.kind() {
        io::ErrorKind::AddrInUse => "the port is in use, perhaps by another pinhole; stop that or",
        io::ErrorKind::AddrNotAvailable => "this host does not have that address;",
        io::ErrorKind::PermissionDenied => "ports below 1024 need privilege;",
        _ => &format!("{error};"),
    };
    format!("{cause} choose another with {flag}")
}

fn file_cure(error: &io::Error) -> String {
    let cure = match error.kind() {
        io::ErrorKind::StorageFull => "free some space on its disk",
        io::ErrorKind::QuotaExceeded => "free some space or raise this user's disk quota",
        io::ErrorKind::ReadOnlyFilesystem => "mount it writable",
        io::ErrorKind::PermissionDenied => "mend its permissions or run as its owner",
        _ => "check that path and its disk",
    };
    format!("{cure}, or choose another directory with --state-dir")
}

pub(super) fn why_no_uring(error: &io::Error) -> String {
    let cause = match error.raw_os_error() {
        Some(libc::EPERM | libc::EACCES) => "is forbidden here, as in most containers",
        Some(libc::ENOSYS) => "is missing from this kernel or hidden by a sandbox",
        Some(libc::EINVAL) => "is too old here: Linux 6.1 is needed",
        Some(libc::ENOMEM) => "is over the locked-memory limit (ulimit -l)",
        _ => "cannot be set up",
    };
    format!("io_uring {cause} ({error})")
}
