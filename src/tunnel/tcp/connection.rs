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

use mio::net::TcpStream;
use socket2::SockRef;

use crate::member::streams::{Stream, StreamEnded, StreamId};

const LENGTH_LEN: usize = size_of::<u16>();

/// The longest record, with its length.
pub const RECORD: usize = LENGTH_LEN + u16::MAX as usize;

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
    /// The far game is gone. This one gets what it has room for, and then a reset.
    is_stopped: bool,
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
            is_stopped: false,
        }
    }

    pub fn socket_is_ready(&mut self) {
        (self.sending.is_blocked, self.receiving.is_blocked) = (false, false);
    }

    /// Copies until each direction has to wait.
    pub fn advance(&mut self, stream: &mut Stream<'_>, buffer: &mut [u8; RECORD]) -> Progress {
        if self.sending.state != State::Ended && stream.is_stopped() {
            (self.sending.state, self.is_stopped) = (State::Ended, true);
            stream.reset();
        }
        if self.receive(stream).is_ok() {
            self.send(stream, buffer);
            if self.sending.state != State::Ended || self.receiving.state != State::Ended {
                return Progress::Waiting;
            }
            if !self.is_stopped {
                return Progress::Over;
            }
        }
        if self.sending.state != State::Ended {
            stream.reset();
        }
        stream.stop();
        // It fails only for a connection that is dead already.
        let _ = prepare(SockRef::from(&self.socket));
        Progress::Over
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

    /// Fails if the connection is to be reset.
    fn receive(&mut self, stream: &mut Stream<'_>) -> Result<(), StreamEnded> {
        while self.receiving.state != State::Ended {
            if self.receiving.waiting.is_empty() {
                let read = self.read_records(stream);
                match (self.receiving.waiting.is_empty(), self.receiving.state) {
                    (false, _) => {}
                    (true, State::Open) => return read,
                    (true, _) => {
                        self.receiving.state = State::Ended;
                        stream.stop();
                        // The game now has it all, even if the tunnel ends before the game has read it.
                        // Either call fails only for a connection that a read will find dead.
                        let _ = SockRef::from(&self.socket).set_linger(None);
                        let _ = self.socket.shutdown(Shutdown::Write);
                        break;
                    }
                }
            }
            let receiving = &mut self.receiving;
            if receiving.is_blocked {
                return if self.is_stopped { Err(StreamEnded) } else { Ok(()) };
            }
            match self.socket.write(&receiving.waiting) {
                Ok(written) => drop(receiving.waiting.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => receiving.is_blocked = true,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    // A broken pipe means that the game had sent its FIN first.
                    self.is_reset = error.kind() != ErrorKind::BrokenPipe;
                    (receiving.state, self.sending.is_blocked) = (State::Ended, false);
                    stream.stop();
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
