use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Seat, Shortage, Strategy, held, take};

/// As few targets as fit: those in use first, then the ones with the most room.
pub struct Pack;

impl Strategy for Pack {
    fn add(&self, seats: &[Seat], mut count: u64) -> Result<Vec<u64>, Shortage> {
        let rank = |(index, seat): (usize, &Seat)| (seat.held > 0, seat.room(), Reverse(index));
        let mut best: BinaryHeap<_> = seats.iter().enumerate().map(rank).collect();
        let mut slices = held(seats);
        while count > 0 {
            let (_, room, Reverse(index)) = best.pop().ok_or(Shortage::Room)?;
            slices[index] += take(&mut count, room);
        }
        Ok(slices)
    }

    fn free(&self, seats: &[Seat], mut count: u64) -> Vec<u64> {
        // Targets that can be left altogether come first, the smallest of them foremost.
        let mut order: Vec<_> = (0..seats.len()).rev().collect();
        order.sort_by_key(|&index| (seats[index].least > 0, seats[index].held));
        let mut slices = held(seats);
        for index in order {
            slices[index] -= take(&mut count, seats[index].held - seats[index].least);
        }
        slices
    }
}
