//! A TCP proxy that can be made slow, or cut without a word.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use socket2::Socket;

#[derive(Default)]
pub struct State {
    pub delay_ms: AtomicU64,
    pub is_cut: AtomicBool,
    pub connections: AtomicU64,
    is_dropped: AtomicBool,
}

pub struct Proxy {
    pub address: SocketAddr,
    pub state: Arc<State>,
}

impl Proxy {
    pub fn to_socket(path: PathBuf) -> Proxy {
        Proxy::start(move || UnixStream::connect(&path).map(Socket::from))
    }

    pub fn to_address(address: String) -> Proxy {
        Proxy::start(move || TcpStream::connect(&address).map(Socket::from))
    }

    fn start(connect: impl Fn() -> io::Result<Socket> + Send + 'static) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::<State>::default());
        let shared = state.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().take_while(|_| !shared.is_dropped.load(Relaxed)) {
                let (Ok(near), Ok(far)) = (near.map(Socket::from), connect()) else { continue };
                shared.connections.fetch_add(1, Relaxed);
                let (near, far) = (Arc::new(near), Arc::new(far));
                for (from, to) in [(near.clone(), far.clone()), (far, near)] {
                    let state = shared.clone();
                    std::thread::spawn(move || pump(&from, &to, &state));
                }
            }
        });
        Proxy { address, state }
    }
}

fn pump(mut from: &Socket, mut to: &Socket, state: &State) {
    let (mut buffer, mut has_lost) = ([0; 1 << 16], false);
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        std::thread::sleep(Duration::from_millis(state.delay_ms.load(Relaxed)));
        has_lost |= state.is_cut.load(Relaxed);
        if !has_lost && to.write_all(&buffer[..len]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.is_dropped.store(true, Relaxed);
        let _ = TcpStream::connect(self.address);
    }
}
