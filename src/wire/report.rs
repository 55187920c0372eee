//! A member's whole current state, as it tells the server.

use std::net::SocketAddr;

use bytes::{Buf, BufMut};

use super::address::{put_addresses, take_addresses};
use super::{Heard, LinkQuality, MAX_OFFERED, Malformed, PageState};

/// The body of a report frame. A higher number replaces everything that a lower one said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Rises with every report on one link, from 1.
    pub number: u32,
    /// The last update that the member has applied, which gives the slots their meaning.
    pub applied: u32,
    /// The member's round-trip time to the server.
    pub rtt_ms: u16,
    /// The member's own addresses.
    pub offered: Vec<SocketAddr>,
    /// Whom the member hears.
    pub heard: Heard,
    /// That of the member's link.
    pub quality: LinkQuality,
    /// That of the member's page.
    pub page: PageState,
}

impl Report {
    /// The body, for [`Frame::Report`](super::Frame::Report).
    pub fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        body.put_u32(self.number);
        body.put_u32(self.applied);
        body.put_u16(self.rtt_ms);
        put_addresses(&mut body, &self.offered);
        self.heard.put(&mut body);
        match self.page {
            PageState::Visible => self.quality.put(&mut body),
            page => body.extend([self.quality.loss_percent, self.quality.jitter_ms, page as u8]),
        }
        body
    }

    /// Reads a body.
    pub fn decode(mut body: &[u8]) -> Result<Report, Malformed> {
        Ok(Report {
            number: body.try_get_u32()?,
            applied: body.try_get_u32()?,
            rtt_ms: body.try_get_u16()?,
            offered: take_addresses(&mut body, MAX_OFFERED)?,
            heard: Heard::take(&mut body)?,
            quality: LinkQuality::take(body),
            page: PageState::from_code(body.get(2).copied().unwrap_or_default()),
        })
    }
}
