//! One browser's connection: an SCTP association inside a DTLS session.

use std::time::Instant;

use dimpl::Output as DtlsOutput;

use super::allowance::Allowance;
use super::dtls::{Fault, Session};
use super::hello::DtlsCookie;
use super::output::Output;
use super::sctp::{Association, Event};
use crate::server::handoff::{Endpoint, MAX_WEBRTC_DATAGRAM};
use crate::server::limits::meter::Meter;
use crate::wire::LinkId;
use crate::wire::drops::{Dropped, Drops};

/// What a gateway lends to its connections.
pub(super) struct Context {
    pub output: Output,
    pub drops: Drops,
    buffer: [u8; MAX_WEBRTC_DATAGRAM],
}

impl Context {
    pub fn new() -> Context {
        Context { output: Output::default(), drops: Drops::default(), buffer: [0; _] }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Handshaking,
    Open,
    /// Its handshake has failed.
    Failed,
    Closed,
}

pub(super) struct Connection {
    /// With its stream id.
    pub endpoint: Endpoint,
    pub state: State,
    /// It is in its gateway's queue of timers.
    pub has_timer: bool,
    /// The last that its datagrams have named.
    pub link: Option<LinkId>,
    pub allowance: Allowance,
    session: Session,
    association: Option<Association>,
}

impl Connection {
    pub fn new(now: Instant, endpoint: Endpoint, session: Session) -> Connection {
        Connection {
            endpoint,
            state: State::Handshaking,
            has_timer: false,
            link: None,
            allowance: Allowance::new(now),
            session,
            association: None,
        }
    }

    pub fn cookie(&self) -> &DtlsCookie {
        &self.session.cookie
    }

    pub fn needs_timer(&self) -> bool {
        match &self.association {
            Some(association) => association.owes_acknowledgement(),
            None => self.state == State::Handshaking,
        }
    }

    pub fn handle_datagram(&mut self, cx: &mut Context, now: Instant, datagram: &[u8]) {
        if self.association.is_none() {
            self.handle_timer(cx, now);
        }
        if self.state == State::Failed {
            return;
        }
        let was_open = self.state == State::Open;
        match self.session.handle(datagram) {
            Ok(()) => {}
            // Anyone can forge the source, so what cannot be read must not end an open connection.
            Err(Fault::Refused) if was_open => {}
            Err(_) => {
                self.state = State::Failed;
                return;
            }
        }
        if self.drain(cx, now) == 0 && was_open && self.state == State::Open {
            cx.drops.count(Dropped::DtlsRecord);
        }
    }

    pub fn handle_timer(&mut self, cx: &mut Context, now: Instant) {
        if let Some(association) = &mut self.association {
            let acknowledgement = association.acknowledgement();
            acknowledgement.inspect(|packet| seal(&mut self.session, cx, packet));
        } else if self.session.handle_timeout(now).is_err() {
            self.state = State::Failed;
            return;
        }
        self.drain(cx, now);
    }

    pub fn send(&mut self, cx: &mut Context, now: Instant, message: &[u8]) {
        let Some(association) = &mut self.association else {
            return cx.drops.count(Dropped::StreamBacklog);
        };
        cx.output.billed += Meter::billed(&self.endpoint.remote, message.len());
        association.send(now, message, |packet| seal(&mut self.session, cx, &packet));
        self.drain(cx, now);
    }

    /// Tells the browser, so that its page need not wait for a silence.
    pub fn close(mut self, cx: &mut Context, now: Instant) {
        if let Some(association) = &self.association {
            seal(&mut self.session, cx, &association.abort());
        }
        if self.session.dtls.close().is_ok() {
            self.drain(cx, now);
        }
    }

    /// Passes on all that the session has ready, and gives how many records of data that was.
    fn drain(&mut self, cx: &mut Context, now: Instant) -> usize {
        let mut records = 0;
        loop {
            let (mut answers, mut refused) = (Vec::new(), Vec::new());
            match self.session.dtls.poll_output(&mut cx.buffer) {
                DtlsOutput::Packet(packet) => cx.output.send(&self.endpoint, packet),
                DtlsOutput::Connected => self.state = State::Open,
                DtlsOutput::ApplicationData(packet) => {
                    records += 1;
                    if self.association.is_none() {
                        self.association = Association::accept(now, packet);
                    }
                    let Some(association) = &mut self.association else {
                        cx.drops.count(Dropped::Unexpected);
                        continue;
                    };
                    association.handle(packet, &mut cx.drops, |event| match event {
                        Event::Message(it) if self.allowance.spend_message(now) => {
                            self.link = LinkId::named_by(&it).or(self.link);
                            cx.output.messages.push((self.endpoint, it));
                        }
                        Event::Message(_) => refused.push(Dropped::MemberRate),
                        Event::Answer(_) if !self.allowance.spend_answer(now) => {
                            refused.push(Dropped::ControlRate)
                        }
                        Event::Answer(it) | Event::Acknowledgement(it) => answers.push(it),
                        Event::Closed => self.state = State::Closed,
                    });
                }
                DtlsOutput::CloseNotify | DtlsOutput::BufferTooSmall { .. } => {
                    self.state = State::Closed;
                    return records;
                }
                DtlsOutput::Timeout(_) => return records,
                _ => {}
            }
            refused.into_iter().for_each(|reason| cx.drops.count(reason));
            answers.iter().for_each(|packet| seal(&mut self.session, cx, packet));
        }
    }
}

fn seal(session: &mut Session, cx: &mut Context, packet: &[u8]) {
    if session.dtls.send_application_data(packet).is_err() {
        cx.drops.count(Dropped::SendFailed);
    }
}
