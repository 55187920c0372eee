//! The counters and windows of members who have gone, in case the same keys come back.

use std::collections::VecDeque;
use std::time::Instant;

use super::remote::{LocalMember, Remote};
use crate::crypto::PathKeys;
use crate::member::paths::DirectPath;
use crate::wire::Profile;

/// Past this the oldest is forgotten.
const MAX_RETIRED: usize = 64;

#[derive(Default)]
pub struct Retired {
    remotes: VecDeque<Remote>,
    /// New keys count from here: above every counter that has been forgotten, so that no nonce
    /// repeats even if a forgotten key returns.
    first_counter: u64,
}

impl Retired {
    pub fn push(&mut self, remote: Remote) {
        self.remotes.push_back(remote);
        if self.remotes.len() > MAX_RETIRED {
            let oldest = self.remotes.pop_front().and_then(|oldest| oldest.direct);
            self.forget(oldest);
        }
    }

    fn forget(&mut self, direct: Option<Box<DirectPath>>) {
        self.first_counter = self.first_counter.max(direct.map_or(0, |direct| direct.counter()));
    }

    /// The state for a member with this profile: what it had before, if these keys are known.
    pub fn member_added(&mut self, now: Instant, own: &LocalMember, profile: Profile) -> Remote {
        let same_keys =
            |old: &Remote| (old.profile.id, old.profile.path_key) == (profile.id, profile.path_key);
        let earlier =
            self.remotes.iter().position(same_keys).and_then(|index| self.remotes.remove(index));
        let (direct, sender) = earlier
            .map(|earlier| (earlier.direct, earlier.sender.start_over()))
            .unwrap_or_default();
        let direct = match direct {
            direct if own.bar_to(&profile).is_some() => {
                self.forget(direct);
                None
            }
            Some(direct) => Some(direct.start_over(now)),
            None => PathKeys::derive((own.id, &own.path_key), (profile.id, &profile.path_key))
                .map(|keys| DirectPath::new(now, keys, self.first_counter)),
        };
        Remote::new(now, profile, direct.map(Box::new), sender)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::crypto::{KeyPair, Random};
    use crate::member::output::Output;
    use crate::member::paths::{OwnAddresses, ProbeLimiter, ProbePace, Timestamper};
    use crate::wire::{MemberId, Name, Seat};

    #[test]
    fn keys_that_come_back_never_reuse_a_counter() {
        let (now, address) = (Instant::now(), ([192, 0, 2, 1], 1).into());
        let addresses = OwnAddresses { observed: address, offered: Vec::new() };
        let path_key = KeyPair::new([1; 32]);
        let own = LocalMember {
            id: MemberId(0),
            path_key,
            relay_only: false,
            is_browser: false,
            addresses,
            server_rtt: Duration::ZERO,
            server_jitter: Duration::ZERO,
            server_loss: 0,
        };
        let profile = |id| Profile {
            features: Default::default(),
            is_silent: false,
            may_host: false,
            quality: Default::default(),
            seat: Seat { slot: 0, generation: 1 },
            id: MemberId(id),
            path_key: *KeyPair::new([2; 32]).public(),
            relay_only: false,
            rtt_ms: 0,
            name: Name::new("A").unwrap(),
            candidates: Vec::new(),
        };
        let (mut retired, mut next_unused) = (Retired::default(), 0);
        for others_between in [0, 0, MAX_RETIRED as u64, 0] {
            let mut remote = retired.member_added(now, &own, profile(1));
            let direct = remote.direct.as_mut().unwrap();
            assert_eq!(direct.counter(), next_unused);
            direct.prober.learn(now, address, &mut Random::from_seed(0));
            direct.send_probes(
                (now, Timestamper(now)),
                ProbePace::new(1),
                &mut ProbeLimiter::new(now),
                &mut Output::default(),
            );
            next_unused += 1;
            retired.push(remote);
            for other in 0..others_between {
                let other = retired.member_added(now, &own, profile(2 + other));
                retired.push(other);
            }
        }
    }
}
