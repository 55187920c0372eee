//! Sockets and system calls, set up to behave alike on every platform. The tunnel and the server's
//! WebSockets use them too.

#[cfg(any(target_os = "linux", target_os = "android"))]
pub mod pktinfo;
pub mod system;
pub mod tcp;
pub mod udp;
pub mod websocket;
#[cfg(windows)]
mod winsock;
