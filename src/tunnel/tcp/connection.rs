//! One TCP connection and its byte stream.
//!
//! A stream holds records, each a length and that many bytes. An empty one stands for TCP's FIN, and a
//! stream that ends without one for a reset. QUIC's own reset would discard the bytes before it, which
//! are often the reason that a game gives for throwing a player out.
//!
//! Either direction reads only when all that it has read before has been passed on. It thus holds two
//! records at most, and a slow reader slows the writer at the far end.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use mio::Interest;
use mio::net::TcpStream;
use socket2::SockRef;

use crate::client::os::tcp::unsent;
use crate::member::streams::{Stream, StreamEnded, StreamId};

const LENGTH_LEN: usize = size_of::<u16>();

/// The longest record, with its length.
pub const RECORD: usize = LENGTH_LEN + u16::MAX as usize;

/// Once the far game is gone, the near one is reset if it takes nothing for this many ticks of a second. It
/// may be waiting to write, and would never read.
const PATIENCE_IN_TICKS: u8 = 5;

#[derive(PartialEq, Eq)]
pub enum Progress {
    Waiting,
    /// Both directions have ended, and the socket is to be closed.
    Over,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Open,
    /// The FIN has been read, and follows the bytes that wait.
    Closing,
    Ended,
}

#[derive(Default)]
struct Direction {
    state: State,
    /// Read and not yet passed on.
    waiting: Vec<u8>,
    /// The socket would block, and the system has not told of it since.
    is_blocked: bool,
}

pub struct Connection {
    pub stream: StreamId,
    socket: TcpStream,
    /// From the socket to the stream.
    sending: Direction,
    receiving: Direction,
    /// What has come of the next record's length, and what is yet to come of this record.
    length: Vec<u8>,
    left: usize,
    /// A write has taken the socket's error, so its reads will end as if there had been a FIN.
    is_reset: bool,
    /// The far game is gone. This one gets what that has sent, and then a reset.
    is_abandoned: bool,
    /// Bytes written to the socket, and how many of them had left it at the last tick.
    written: u64,
    delivered: u64,
    idle_ticks: u8,
}

impl Connection {
    pub fn new(socket: TcpStream, stream: StreamId, preface: &[u8]) -> Connection {
        Connection {
            stream,
            socket,
            sending: Direction { waiting: preface.into(), ..Direction::default() },
            receiving: Direction::default(),
            length: Vec::new(),
            left: 0,
            is_reset: false,
            is_abandoned: false,
            written: 0,
            delivered: 0,
            idle_ticks: 0,
        }
    }

    /// Only the direction that the system names is tried again. On Windows a call that would block has both
    /// reported anew, so trying the other too would never end.
    pub fn socket_is_ready(&mut self, interest: Interest) {
        self.sending.is_blocked &= !interest.is_readable();
        self.receiving.is_blocked &= !interest.is_writable();
    }

    /// Copies until each direction has to wait.
    pub fn advance(&mut self, stream: &mut Stream<'_>, buffer: &mut [u8; RECORD]) -> Progress {
        if self.sending.state != State::Ended && stream.is_stopped() {
            self.abandon(stream);
        }
        if self.receive(stream).is_err() {
            self.abandon(stream);
            self.stop_receiving(stream);
        }
        self.send(stream, buffer);
        let has_ended = self.sending.state == State::Ended && self.receiving.state == State::Ended;
        match has_ended && (!self.is_abandoned || unsent(&self.socket) == 0) {
            true => Progress::Over,
            false => Progress::Waiting,
        }
    }

    /// Due about once a second.
    pub fn tick(&mut self, stream: &mut Stream<'_>) -> Progress {
        if !self.is_abandoned {
            return Progress::Waiting;
        }
        let unsent = unsent(&self.socket);
        let before =
            std::mem::replace(&mut self.delivered, self.written.saturating_sub(unsent as u64));
        self.idle_ticks = if self.delivered == before { self.idle_ticks + 1 } else { 0 };
        if self.idle_ticks < PATIENCE_IN_TICKS
            && (self.receiving.state != State::Ended || unsent > 0)
        {
            return Progress::Waiting;
        }
        stream.stop();
        Progress::Over
    }

    fn abandon(&mut self, stream: &mut Stream<'_>) {
        if self.sending.state != State::Ended {
            stream.reset();
        }
        (self.sending.state, self.is_abandoned) = (State::Ended, true);
        // It fails only for a connection that is dead already.
        let _ = prepare(SockRef::from(&self.socket));
    }

    fn stop_receiving(&mut self, stream: &mut Stream<'_>) {
        self.receiving.state = State::Ended;
        stream.stop();
    }

    fn send(&mut self, stream: &mut Stream<'_>, buffer: &mut [u8; RECORD]) {
        let sending = &mut self.sending;
        while sending.state != State::Ended {
            if !sending.waiting.is_empty() {
                // Only a stream that has been stopped fails, and `advance` looks for that.
                match stream.write(&sending.waiting).unwrap_or(0) {
                    0 => return,
                    written => drop(sending.waiting.drain(..written)),
                }
                continue;
            }
            if sending.state == State::Closing {
                sending.state = State::Ended;
                return stream.finish();
            }
            if sending.is_blocked {
                return;
            }
            match self.socket.read(&mut buffer[LENGTH_LEN..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => sending.is_blocked = true,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(len) if len > 0 || !self.is_reset => {
                    buffer[..LENGTH_LEN].copy_from_slice(&(len as u16).to_be_bytes());
                    let record = &buffer[..LENGTH_LEN + len];
                    sending.waiting.extend_from_slice(&record[stream.write(record).unwrap_or(0)..]);
                    if len == 0 {
                        sending.state = State::Closing;
                    }
                }
                Ok(_) | Err(_) => {
                    (sending.state, self.receiving.state) = (State::Closing, State::Ended);
                    stream.stop();
                }
            }
        }
    }

    /// Fails if the stream has ended without a FIN, once all before that has been written.
    fn receive(&mut self, stream: &mut Stream<'_>) -> Result<(), StreamEnded> {
        while self.receiving.state != State::Ended {
            if self.receiving.waiting.is_empty() {
                let read = self.read_records(stream);
                match (self.receiving.waiting.is_empty(), self.receiving.state) {
                    (false, _) => {}
                    (true, State::Open) => return read,
                    (true, _) => {
                        self.stop_receiving(stream);
                        // The game now has it all, even if the tunnel ends before the game has read it.
                        // Either call fails only for a connection that a read will find dead.
                        let linger = self.is_abandoned.then_some(Duration::ZERO);
                        let _ = SockRef::from(&self.socket).set_linger(linger);
                        let _ = self.socket.shutdown(Shutdown::Write);
                        break;
                    }
                }
            }
            let receiving = &mut self.receiving;
            if receiving.is_blocked {
                return Ok(());
            }
            match self.socket.write(&receiving.waiting) {
                Ok(written) => self.written += receiving.waiting.drain(..written).len() as u64,
                Err(error) if error.kind() == ErrorKind::WouldBlock => receiving.is_blocked = true,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    // A broken pipe means that the game had sent its FIN first.
                    self.is_reset = error.kind() != ErrorKind::BrokenPipe;
                    self.sending.is_blocked = false;
                    self.stop_receiving(stream);
                }
            }
        }
        Ok(())
    }

    /// Gathers about as much as a record can hold, so that one write passes on many packets' bytes.
    fn read_records(&mut self, stream: &mut Stream<'_>) -> Result<(), StreamEnded> {
        let Direction { state, waiting, .. } = &mut self.receiving;
        while *state == State::Open && waiting.len() < usize::from(u16::MAX) {
            if self.left == 0 {
                let read = stream.read(LENGTH_LEN - self.length.len(), &mut self.length);
                let [high, low] = self.length[..] else { return read };
                self.left = u16::from_be_bytes([high, low]).into();
                self.length.clear();
                if self.left == 0 {
                    *state = State::Closing;
                }
            } else {
                let before = waiting.len();
                let read = stream.read(self.left, waiting);
                self.left -= waiting.len() - before;
                if self.left > 0 {
                    return read;
                }
            }
        }
        Ok(())
    }
}

/// Readies a socket that faces the game. From now on, closing it resets the connection, even if this
/// process is killed, so that a game never takes a stream that was cut short for a whole one.
pub fn prepare(socket: SockRef<'_>) -> io::Result<()> {
    // The game has made its own choice about gathering small writes.
    socket.set_tcp_nodelay(true)?;
    socket.set_linger(Some(Duration::ZERO))
}
