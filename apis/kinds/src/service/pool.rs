//! The ranges that cluster IPs and node ports come from.

use std::collections::HashSet;
use std::fmt::Write;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

/// Addresses or ports, as numbers.
pub struct Range {
    numbers: RangeInclusive<u32>,
    /// So many at the start are picked last, which leaves them to those who ask by number.
    reserved: u32,
    write_claim: fn(&mut String, u32),
}

/// 10.0.0.0/16, without its network and broadcast addresses.
pub const ADDRESSES: Range = Range {
    numbers: Ipv4Addr::new(10, 0, 0, 1).to_bits()..=Ipv4Addr::new(10, 0, 255, 254).to_bits(),
    reserved: 256,
    write_claim: |claim, number| _ = write!(claim, "ip/{}", Ipv4Addr::from_bits(number)),
};

pub const NODE_PORTS: Range = Range {
    numbers: 30_000..=32_767,
    reserved: 86,
    write_claim: |claim, number| _ = write!(claim, "port/{number}"),
};

impl Range {
    pub fn claim(&self, number: u32) -> String {
        let mut claim = String::new();
        (self.write_claim)(&mut claim, number);
        claim
    }
}

pub enum Refusal {
    OutOfRange,
    Taken,
}

/// A range as one write sees it.
pub struct Pool<'a> {
    range: Range,
    taken_by_others: &'a dyn Fn(&str) -> bool,
    /// What this Service has or is being given.
    pub held: HashSet<u32>,
    claim: String,
}

impl<'a> Pool<'a> {
    pub fn new(range: Range, taken_by_others: &'a dyn Fn(&str) -> bool) -> Self {
        Self { range, taken_by_others, held: HashSet::new(), claim: String::new() }
    }

    pub fn take(&mut self, number: u32) -> Result<(), Refusal> {
        if !self.range.numbers.contains(&number) {
            return Err(Refusal::OutOfRange);
        }
        self.claim.clear();
        (self.range.write_claim)(&mut self.claim, number);
        let free = !(self.taken_by_others)(&self.claim) && self.held.insert(number);
        free.then_some(()).ok_or(Refusal::Taken)
    }

    /// Takes a free number at random, looking at each at most once after a few guesses.
    pub fn pick(&mut self) -> Option<u32> {
        let (first, last) = self.range.numbers.clone().into_inner();
        let open = first + self.range.reserved;
        let guess = || fastrand::u32(open..=last);
        let start = guess();
        let sweep = (start..=last).chain(open..start).chain((first..open).rev());
        std::iter::repeat_with(guess)
            .take(16)
            .chain(sweep)
            .find(|number| self.take(*number).is_ok())
    }
}
