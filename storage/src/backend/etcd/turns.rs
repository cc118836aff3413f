//! Who appends next. This only avoids races and starvation; the head key keeps appends safe.
//!
//! Every replica sees the same appends and claims, and so forms the same line: first those that
//! have lost a race, then those that wrote lately, longest ago first. Under load that is a round
//! robin which costs etcd nothing. Whoever lets a turn pass leaves the line.

use std::time::{Duration, Instant};

use super::part::Claim;

/// How long others wait for the next transaction of a large append.
const KEPT_TURN: Duration = Duration::from_secs(2);
const LONGEST_CLAIM: Duration = Duration::from_secs(10);

pub struct Turns {
    pub me: u64,
    line: Vec<Place>,
    last_append: Instant,
    /// About how long an append of this replica takes.
    pace: Duration,
    /// Races lost in a row.
    losses: u32,
}

struct Place {
    writer: u64,
    /// The slot of its last append.
    slot: Option<u64>,
    claimed_until: Option<Instant>,
}

impl Turns {
    pub fn new(me: u64, now: Instant) -> Self {
        Self { me, line: Vec::new(), last_append: now, pace: Duration::from_millis(2), losses: 0 }
    }

    fn position(&self, writer: u64) -> Option<usize> {
        self.line.iter().position(|place| place.writer == writer)
    }

    /// How long a recent writer is waited for.
    fn grace(&self) -> Duration {
        (2 * self.pace).clamp(Duration::from_millis(1), Duration::from_millis(100))
    }

    /// When this replica may append, unless another does first.
    pub fn mine_at(&self) -> Instant {
        let own = self.position(self.me);
        let ahead = &self.line[..own.unwrap_or(self.line.len())];
        let claims = ahead.iter().filter_map(|place| place.claimed_until);
        let expected = own.map_or(0, |own| own - claims.clone().count());
        claims.fold(self.last_append + self.grace() * expected as u32, Instant::max)
    }

    /// How long a batch may wait for writes that are on their way, without losing its turn.
    pub fn patience(&self) -> Duration {
        self.grace() / 2
    }

    /// When to read the head, unless an append is heard first. With two others to go before this
    /// replica, waiting for the first costs no turn, and all whom it has just answered share a read.
    pub fn read_at(&self) -> Instant {
        let is_far_back = self.position(self.me).is_some_and(|ahead| ahead >= 2);
        self.last_append + self.grace() * u32::from(is_far_back)
    }

    pub fn saw_append(&mut self, writer: u64, slot: u64, keeps_turn: bool, now: Instant) {
        let passed = self.position(writer).map_or(0, |own| own + 1);
        let still_claims = |it: &mut Place| it.writer != writer && it.claimed_until > Some(now);
        self.line.extract_if(..passed, |place| !still_claims(place)).for_each(drop);
        let claimed_until = keeps_turn.then(|| now + KEPT_TURN);
        let at = if keeps_turn { 0 } else { self.line.len() };
        self.line.insert(at, Place { writer, slot: Some(slot), claimed_until });
        self.last_append = now;
    }

    pub fn saw_claim(&mut self, claim: &Claim, now: Instant) {
        let own = self.position(claim.writer);
        if own.is_some_and(|own| self.line[own].slot >= Some(claim.slot)) {
            return;
        }
        // One that claims again keeps its place among the claimants.
        let kept = own.filter(|own| self.line.remove(*own).claimed_until.is_some());
        let at = kept.unwrap_or(self.line.partition_point(|place| place.claimed_until.is_some()));
        let begins =
            self.line[..at].iter().filter_map(|it| it.claimed_until).fold(now, Instant::max);
        let patience = Duration::from_micros(claim.patience_micros).min(LONGEST_CLAIM);
        let place =
            Place { writer: claim.writer, slot: None, claimed_until: Some(begins + patience) };
        self.line.insert(at, place);
    }

    /// What this replica asks for if it loses `slot` after `preparing` for so long. One that is
    /// slow, or far from etcd, asks for more each time.
    pub fn claim(&self, slot: u64, preparing: Duration) -> Claim {
        let patience = (self.grace() + 2 * preparing) * (1 << self.losses.min(12));
        Claim { writer: self.me, slot, patience_micros: patience.as_micros() as u64 }
    }

    /// Whether the others are waiting for this replica.
    pub fn has_claim(&self) -> bool {
        self.losses > 0
    }

    pub fn won(&mut self, took: Duration) {
        (self.pace, self.losses) = ((7 * self.pace + took.min(4 * self.pace)) / 8, 0);
    }

    pub fn lost(&mut self, claim: &Claim, now: Instant) {
        self.saw_claim(claim, now);
        self.losses = if claim.patience_micros == 0 { 0 } else { self.losses + 1 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(appends: &[u64], me: u64, now: Instant) -> Turns {
        let mut turns = Turns::new(me, now);
        (0..).zip(appends).for_each(|(slot, writer)| turns.saw_append(*writer, slot, false, now));
        turns
    }

    #[test]
    fn whoever_wrote_longest_ago_goes_first_and_the_idle_are_forgotten() {
        let now = Instant::now();
        let waits = |appends: &[u64]| [1, 2, 3].map(|me| after(appends, me, now).mine_at() - now);
        let [none, one, two] = [0, 1, 2].map(|places| Turns::new(0, now).grace() * places);
        assert_eq!(waits(&[1, 2, 3, 1]), [two, none, one]);
        assert_eq!(waits(&[1, 2, 3, 3]), [none; 3]);
    }

    #[test]
    fn only_a_replica_with_two_others_before_it_puts_off_reading() {
        let now = Instant::now();
        let puts_off =
            |appends: &[u64]| [1, 2, 3].map(|me| after(appends, me, now).read_at() > now);
        assert_eq!(puts_off(&[1, 2, 3, 1]), [true, false, false]);
        assert_eq!(puts_off(&[1, 2, 1]), [false; 3]);
    }

    #[test]
    fn a_loser_is_waited_for_ever_longer_until_it_has_written() {
        let now = Instant::now();
        let (mut winner, mut loser) = (after(&[1], 1, now), after(&[1], 2, now));
        let waits = [0, 1, 2].map(|slot| {
            let claim = loser.claim(slot, Duration::ZERO);
            winner.saw_claim(&claim, now);
            loser.lost(&claim, now);
            assert_eq!(loser.mine_at(), now);
            winner.mine_at() - now
        });
        assert_eq!(waits, [1, 2, 4].map(|factor| loser.grace() * factor));
        winner.saw_append(2, 3, false, now);
        winner.saw_claim(&loser.claim(2, Duration::ZERO), now);
        assert_eq!(winner.mine_at(), now, "a claim that arrives late has been served");
    }
}
