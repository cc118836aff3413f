//! Which targets get a namespace's slices. Pure, and never a loop over slices.

mod pack;
mod spread;
#[cfg(test)]
mod tests;

pub use pack::Pack;
pub use spread::Spread;

/// One target, counted in slices: `least <= held <= most`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat<'a> {
    /// Its value of the topology label.
    pub domain: Option<&'a str>,
    /// What the namespace's pods use there.
    pub least: u64,
    pub held: u64,
    pub most: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    Room,
    /// There is room, but not in enough domains.
    Skew,
}

/// Both methods return what each seat then holds. Among equals, the earlier seat is chosen.
pub trait Strategy {
    /// Adds all of `count` slices or none, and moves none.
    fn add(&self, seats: &[Seat], count: u64) -> Result<Vec<u64>, Shortage>;

    /// Frees up to `count` slices that no pod uses.
    fn free(&self, seats: &[Seat], count: u64) -> Vec<u64>;
}

impl Seat<'_> {
    fn room(&self) -> u64 {
        self.most - self.held
    }
}

fn held(seats: &[Seat]) -> Vec<u64> {
    seats.iter().map(|seat| seat.held).collect()
}

/// Takes as much of `left` as there is, up to `most`.
fn take(left: &mut u64, most: u64) -> u64 {
    let taken = most.min(*left);
    *left -= taken;
    taken
}
