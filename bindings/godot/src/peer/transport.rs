//! What the engine calls on any `MultiplayerPeer`.

#![allow(unsafe_code, reason = "the engine passes packets as raw pointers")]

use godot::classes::IMultiplayerPeerExtension;
use godot::classes::multiplayer_peer::{ConnectionStatus, TransferMode};
use godot::global::Error as Code;
use godot::meta::conv::RawPtr;
use godot::prelude::*;

use super::PinholeMultiplayerPeer;
use crate::failure::Failure;
use crate::session::{HOST, MAX_PACKET, Mode, Packet, Session};

#[godot_api]
impl IMultiplayerPeerExtension for PinholeMultiplayerPeer {
    fn poll(&mut self) {
        self.note_poll();
        self.session.iter_mut().for_each(Session::begin_poll);
        let mut keep_alive = None;
        while let Some((signal, arguments)) = self.next_emission() {
            keep_alive.get_or_insert_with(|| self.to_gd());
            self.base_mut().emit_signal(signal, &arguments);
        }
        self.flush();
        // A handler has let go of this peer, which must not be freed within a call on it.
        if let Some(this) = keep_alive.filter(|_| self.base().get_reference_count() == 1) {
            Callable::from_fn("release", |_| ()).call_deferred(vslice![this]);
        }
    }

    fn close(&mut self) {
        self.set_session(None);
    }

    fn disconnect_peer(&mut self, peer: i32, force: bool) {
        if self.session.as_mut().is_some_and(|session| session.disconnect(peer, force)) {
            self.flush();
        } else {
            godot_error!("This peer has no connection to peer {peer}.");
        }
    }

    unsafe fn put_packet_rawptr(&mut self, buffer: RawPtr<*const u8>, size: i32) -> Code {
        let packet = match usize::try_from(size) {
            // The pointer of an empty packet is null.
            Ok(0) | Err(_) => &[],
            // SAFETY: the engine passes this many bytes, which stay unchanged during the call.
            Ok(len) => unsafe { std::slice::from_raw_parts(buffer.ptr(), len) },
        };
        let outcome = self.put(packet);
        // The engine ignores the code for most packets.
        outcome.as_ref().err().into_iter().for_each(|failure| godot_error!("{}", failure.sentence));
        self.report(outcome)
    }

    unsafe fn get_packet_rawptr(
        &mut self,
        buffer: RawPtr<*mut RawPtr<*const u8>>,
        size: RawPtr<*mut i32>,
    ) -> Code {
        let Some(packet) = self.session.as_mut().and_then(Session::pop_packet) else {
            return Code::ERR_UNAVAILABLE;
        };
        self.current_packet = packet.bytes;
        // SAFETY: the engine passes two places to write to, and reads the bytes only until its next call of this.
        unsafe {
            buffer.ptr().write(RawPtr::new(self.current_packet.as_ptr()));
            size.ptr().write(self.current_packet.len() as i32);
        }
        Code::OK
    }

    fn get_available_packet_count(&self) -> i32 {
        self.session.as_ref().map_or(0, |session| session.packets().len() as i32)
    }

    fn get_packet_peer(&self) -> i32 {
        self.next_packet().map_or(HOST, |packet| packet.from)
    }

    fn get_packet_channel(&self) -> i32 {
        self.next_packet().map_or(0, |packet| packet.channel.into())
    }

    fn get_packet_mode(&self) -> TransferMode {
        transfer_mode(self.next_packet().map_or(Mode::Reliable, |packet| packet.mode))
    }

    fn get_max_packet_size(&self) -> i32 {
        MAX_PACKET as i32
    }

    fn set_target_peer(&mut self, peer: i32) {
        self.target = peer;
    }

    fn set_transfer_channel(&mut self, channel: i32) {
        self.channel = channel;
    }

    fn get_transfer_channel(&self) -> i32 {
        self.channel
    }

    fn set_transfer_mode(&mut self, mode: TransferMode) {
        self.mode = match mode {
            TransferMode::UNRELIABLE => Mode::Unreliable,
            TransferMode::UNRELIABLE_ORDERED => Mode::Ordered,
            _ => Mode::Reliable,
        };
    }

    fn get_transfer_mode(&self) -> TransferMode {
        transfer_mode(self.mode)
    }

    fn get_unique_id(&self) -> i32 {
        self.session.as_ref().map_or(0, Session::id)
    }

    fn is_server(&self) -> bool {
        self.get_unique_id() == HOST
    }

    fn get_connection_status(&self) -> ConnectionStatus {
        match &self.session {
            None => ConnectionStatus::DISCONNECTED,
            Some(session) if session.is_connected() => ConnectionStatus::CONNECTED,
            Some(_) => ConnectionStatus::CONNECTING,
        }
    }

    fn set_refuse_new_connections(&mut self, is_refusing: bool) {
        self.set_locked(is_refusing);
    }

    fn is_refusing_new_connections(&self) -> bool {
        self.is_refusing
    }

    /// `session::scene` says why this holds in a mesh too.
    fn is_server_relay_supported(&self) -> bool {
        true
    }
}

impl PinholeMultiplayerPeer {
    fn next_packet(&self) -> Option<&Packet> {
        self.session.as_ref()?.packets().front()
    }

    fn put(&mut self, packet: &[u8]) -> Result<(), Failure> {
        let session = self.session.as_mut().filter(|session| session.is_connected());
        let session = session
            .ok_or_else(|| Failure::new(Code::ERR_UNCONFIGURED, "this peer is not connected"))?;
        let channel = u8::try_from(self.channel).map_err(|_| {
            Failure::invalid(format!("channels are 0 to 255, and cannot be {}", self.channel))
        })?;
        if packet.len() > MAX_PACKET {
            let cause = format!(
                "a packet holds at most {MAX_PACKET} bytes, and cannot hold {}",
                packet.len()
            );
            return Err(Failure::new(Code::ERR_OUT_OF_MEMORY, cause));
        }
        let sent = session.send(self.target, self.mode, channel, packet);
        sent.map_err(|_| {
            Failure::invalid(format!("this peer has no connection to peer {}", self.target))
        })?;
        // The engine makes deferred calls after each poll, each physics step and each `_process`.
        if !std::mem::replace(&mut self.is_flush_deferred, true) {
            self.base_mut().call_deferred("flush", &[]);
        }
        Ok(())
    }
}

fn transfer_mode(mode: Mode) -> TransferMode {
    match mode {
        Mode::Unreliable => TransferMode::UNRELIABLE,
        Mode::Ordered => TransferMode::UNRELIABLE_ORDERED,
        Mode::Reliable => TransferMode::RELIABLE,
    }
}
