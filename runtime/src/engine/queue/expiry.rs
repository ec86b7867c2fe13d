//! A connection's expiration, and the holds that stop its clock.

use super::{Absent, Holds, Queue};
use crate::engine::clock::millis;
use crate::engine::journal::Journal;
use crate::store::Bits;
use crate::store::lineage::Kind;

/// Sweeps are at least this far apart. Taking checks for itself, so nothing expired gets out.
const SWEEP_SPACING: u64 = 100;

impl Queue {
    fn expiration(&self) -> Option<u64> {
        self.plan.as_ref().map(|plan| millis(plan.expiration)).filter(|expiration| *expiration > 0)
    }

    pub fn set_holds(&mut self, holds: Holds) {
        self.holds = holds;
        self.rearm_sweep();
    }

    pub(super) fn rearm_sweep(&mut self) {
        self.chunks.values_mut().for_each(|chunk| chunk.ages_from = chunk.entry.oldest);
        self.sweep_at = self.first_expiry();
    }

    pub(super) fn watch_expiry(&mut self, first: u64) {
        if let (Some(expiration), Some(chunk)) = (self.expiration(), self.chunks.get(&first)) {
            let at = chunk.ages_from.saturating_add(expiration);
            self.sweep_at = Some(self.sweep_at.map_or(at, |known| known.min(at)));
        }
    }

    pub fn sweep_at(&self) -> Option<u64> {
        self.sweep_at
    }

    pub fn oldest(&self) -> Option<u64> {
        self.chunks.values().map(|chunk| chunk.entry.oldest).min()
    }

    pub fn first_expiry(&self) -> Option<u64> {
        let expiration = self.expiration().filter(|_| !self.holds.all)?;
        self.chunks.values().map(|chunk| chunk.ages_from).min()?.checked_add(expiration)
    }

    /// Expires what is due in the next such chunk from `from` on, and says where to go on.
    pub fn sweep(&mut self, from: u64, wall: u64, journal: &mut Journal) -> Result<Option<u64>, Absent> {
        let due = self.chunks.range(from..).find(|(_, chunk)| self.is_due(chunk.ages_from, wall));
        let Some((&first, _)) = due else {
            self.end_sweep(wall);
            return Ok(None);
        };
        self.expire_chunk(first, wall, journal)?;
        Ok(Some(first + 1))
    }

    pub fn end_sweep(&mut self, wall: u64) {
        self.sweep_at = self.first_expiry().map(|at| at.max(wall + SWEEP_SPACING));
    }

    fn is_due(&self, ages_from: u64, wall: u64) -> bool {
        !self.holds.all
            && self.expiration().is_some_and(|expiration| ages_from.saturating_add(expiration) <= wall)
    }

    pub(super) fn expire_chunk(
        &mut self,
        first: u64,
        wall: u64,
        journal: &mut Journal,
    ) -> Result<(), Absent> {
        let Some(chunk) = self.chunks.get(&first).filter(|chunk| self.is_due(chunk.ages_from, wall)) else {
            return Ok(());
        };
        let body = self.body(first, chunk)?;
        let (mut expired, mut ages_from) = (Bits::default(), u64::MAX);
        for slot in chunk.entry.live.iter().filter(|slot| !self.is_held(chunk, *slot)) {
            let from = body[usize::from(slot)].created + self.current_note(chunk, slot).spared;
            if self.is_due(from, wall) && !chunk.taken.has(slot) {
                expired.insert(slot);
            } else {
                ages_from = ages_from.min(from);
            }
        }
        self.change(first, |chunk, _| chunk.ages_from = ages_from);
        if !expired.is_empty() {
            let members = || expired.iter().map(|slot| &body[usize::from(slot)]);
            journal.record_one(
                &self.id,
                wall,
                Kind::Expired,
                "",
                members().map(|member| member.identity.number).collect(),
            );
            self.expired += expired.len() as u64;
            self.remove(first, expired, members().map(|member| member.size()).sum(), journal);
        }
        Ok(())
    }
}
