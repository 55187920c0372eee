//! What the clients send: a label, then bytes that follow from it.

/// The length of the label.
pub const MIN_MESSAGE: usize = 12;

/// Bodies are cut from one pool at this many offsets, so that checking one is a single comparison
/// and the pool stays in the cache.
const OFFSETS: u64 = 1021;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    /// Tells the offers of one fleet apart, since an overloaded relay may deliver in the next.
    pub round: u32,
    /// The message's place in the schedule.
    pub number: u64,
}

impl Label {
    pub fn read(message: &[u8]) -> Option<Label> {
        let (round, rest) = message.split_first_chunk()?;
        Some(Label {
            round: u32::from_le_bytes(*round),
            number: u64::from_le_bytes(*rest.first_chunk()?),
        })
    }
}

/// Writes and recognises the messages of one length.
pub struct Messages {
    pool: Vec<u8>,
    body_len: usize,
}

impl Messages {
    pub fn new(size: usize) -> Messages {
        let mut pool = vec![0; size + OFFSETS as usize];
        fastrand::Rng::with_seed(0).fill(&mut pool);
        Messages { pool, body_len: size - MIN_MESSAGE }
    }

    pub fn write(&self, label: Label, message: &mut Vec<u8>) {
        message.clear();
        message.extend_from_slice(&label.round.to_le_bytes());
        message.extend_from_slice(&label.number.to_le_bytes());
        message.extend_from_slice(self.body(label));
    }

    /// Whether the length and content are those that go with the label.
    pub fn is_intact(&self, label: Label, message: &[u8]) -> bool {
        message.get(MIN_MESSAGE..) == Some(self.body(label))
    }

    fn body(&self, label: Label) -> &[u8] {
        &self.pool[(label.number % OFFSETS) as usize..][..self.body_len]
    }
}
