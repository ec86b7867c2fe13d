//! The `retry` setting: an input goes back to its queue if anything made of it goes to a retried relationship.
//!
//! The processor still works in batches. What it does with FlowFiles is held back until the commit, which
//! leaves out the *family* of each input that is retried: the input, what was made of it, and what it was
//! merged with. If a family cannot be told from the rest, nothing is committed, and the rest run again.

use std::ops::Range;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::clock::{Now, millis};
use super::flowfile::{FlowFile, Origin};
use super::ledger::Ledger;
use super::node::Wiring;
use super::outbox::Stay;
use super::session::Changes;
use super::state::{State, TaskId};
use super::{Execution, Relationship, Session};
use crate::store::Bits;
use crate::store::lineage::Kind;

/// A session that holds back more than this gives up telling its families apart.
const HELD_WEIGHT: usize = 8 << 20;

/// Something that a processor does with a FlowFile.
pub(super) enum Deed {
    /// With the end of its penalty, should it have one.
    Transfer(FlowFile, Relationship, u64),
    Stay(FlowFile, Stay),
    Record {
        kind: Kind,
        detail: CompactString,
        relative: Option<u64>,
        number: u64,
    },
}

impl Deed {
    fn number(&self) -> u64 {
        match self {
            Self::Transfer(flowfile, ..) | Self::Stay(flowfile, _) => flowfile.identity.number,
            Self::Record { number, .. } => *number,
        }
    }
}

/// What a commit needs to know to retry a part of its session. It stays empty without the setting.
#[derive(Default)]
pub(super) struct Attempt {
    /// With their numbers, in the order of taking.
    inputs: Vec<(u64, Origin)>,
    /// The numbers of new FlowFiles, ascending, with that of their parent.
    born: Vec<(Range<u64>, Option<u64>)>,
    /// Pairs of numbers that share their fate.
    joined: Vec<(u64, u64)>,
    held: Vec<Deed>,
    weight: usize,
    has_overflowed: bool,
    /// The session can have taken only one FlowFile, apart from a bin.
    is_one_family: bool,
    withdrawn: Vec<Withdrawn>,
    /// In milliseconds.
    pub least_pause: u64,
}

/// An input that stays in its queue, with nothing made of it.
struct Withdrawn {
    origin: Origin,
    family: Option<u64>,
    /// The retries that it has had. Absent when it only waits for one ahead of it.
    retries: Option<u32>,
}

impl Wiring {
    /// A processor that yields to retry must not get past the FlowFile in question. Only computing can be undone.
    pub(super) fn retries_singly(&self) -> bool {
        self.settings.retry.as_ref().is_some_and(|plan| plan.yields)
            && (self.execution != Execution::Compute || self.processor.longest_wait().is_some())
    }
}

impl Session {
    fn retries(&self) -> bool {
        self.wiring.settings.retry.is_some()
    }

    /// Whether one commit may cover several runs. Effects outside must not be lost among too many others.
    pub(super) fn may_gather_runs(&self) -> bool {
        self.allowance.most > 1 && (!self.retries() || self.wiring.execution == Execution::Compute)
    }

    /// Those that were parked under one key share their fate, so give them with the number of any one of them.
    pub(super) fn note_inputs(&mut self, inputs: impl Iterator<Item = (u64, Origin, Option<u64>)>) {
        if self.retries() {
            let attempt = &mut self.changes.attempt;
            attempt.is_one_family = self.allowance.most == 1;
            for (number, origin, fellow) in inputs {
                attempt.inputs.push((number, origin));
                attempt.joined.extend(fellow.map(|fellow| (fellow, number)));
            }
        }
    }

    pub(super) fn note_birth(&mut self, number: u64, parent: Option<u64>) {
        if self.retries() {
            match self.changes.attempt.born.last_mut() {
                Some((numbers, known)) if numbers.end == number && *known == parent => numbers.end += 1,
                _ => self.changes.attempt.born.push((number..number + 1, parent)),
            }
        }
    }

    /// Adds to a FlowFile's lineage.
    pub(super) fn log(&mut self, kind: Kind, detail: &str, relative: Option<u64>, number: u64) {
        if !self.retries() {
            self.changes.outbox.record(kind, detail, relative, number);
            return self.spill_if_heavy();
        }
        if let (Kind::Merged, Some(merged)) = (kind, relative) {
            self.changes.attempt.joined.push((merged, number));
        }
        self.act(Deed::Record { kind, detail: detail.into(), relative, number });
    }

    #[inline]
    pub(super) fn act(&mut self, deed: Deed) {
        let attempt = &self.changes.attempt;
        if attempt.inputs.is_empty() || attempt.has_overflowed {
            self.carry_out(deed);
        } else {
            self.hold_back(deed);
        }
    }

    fn hold_back(&mut self, deed: Deed) {
        let attempt = &mut self.changes.attempt;
        attempt.weight += size_of::<Deed>();
        // A sink's inputs are in memory anyway, and must not be sent again for want of room.
        if let Deed::Transfer(flowfile, ..) = &deed
            && (flowfile.origin.is_none() || self.wiring.execution != Execution::Sink)
        {
            attempt.weight += flowfile.weight(match attempt.held.last() {
                Some(Deed::Transfer(previous, ..)) => Some(&previous.data),
                _ => None,
            });
        }
        attempt.held.push(deed);
        if attempt.weight > HELD_WEIGHT {
            attempt.has_overflowed = true;
            std::mem::take(&mut attempt.held).into_iter().for_each(|deed| self.carry_out(deed));
        }
    }

    #[inline]
    fn carry_out(&mut self, deed: Deed) {
        let outbox = &mut self.changes.outbox;
        match deed {
            Deed::Transfer(flowfile, to, until) => {
                outbox.transfer(flowfile, to, &self.wiring, &self.core.store.ids, until);
            }
            Deed::Stay(flowfile, stay) => outbox.stay(flowfile, stay),
            Deed::Record { kind, detail, relative, number } => outbox.record(kind, &detail, relative, number),
        }
        self.spill_if_heavy();
    }

    /// Before a commit: carries out what was held back, but for the families that are retried.
    pub(super) fn withdraw_retried(&mut self) {
        let attempt = &mut self.changes.attempt;
        let held = std::mem::take(&mut attempt.held);
        let is_retried = |deed: &&Deed| matches!(deed, Deed::Transfer(_, to, _) if self.wiring.routes.get(to.0).is_some_and(|route| route.retried));
        let wanting: Vec<u64> = held.iter().filter(is_retried).map(Deed::number).collect();
        if wanting.is_empty() {
            return held.into_iter().for_each(|deed| self.carry_out(deed));
        }
        let families = Families::of(attempt);
        let withdrawn = families.withdraw(wanting, &self.wiring, &self.core.state.lock().ledger);
        let absent: HashSet<_> = withdrawn.iter().map(|input| input.family).collect();
        let (undone, done): (Vec<_>, Vec<_>) =
            held.into_iter().partition(|deed| absent.contains(&families.of_member(deed.number())));
        attempt.withdrawn = withdrawn;
        let given_back = undone.iter().filter(|deed| !matches!(deed, Deed::Record { .. })).count();
        self.changes.outbox.outstanding = self.changes.outbox.outstanding.wrapping_sub(given_back);
        done.into_iter().for_each(|deed| self.carry_out(deed));
    }
}

/// Names each family by the number of one member. What has no parent belongs to none.
struct Families<'a> {
    attempt: &'a Attempt,
    /// Leads from the name of a family to that of one which has absorbed it.
    absorbed: HashMap<u64, u64>,
}

impl<'a> Families<'a> {
    fn of(attempt: &'a Attempt) -> Self {
        let mut families = Self { attempt, absorbed: HashMap::default() };
        for &(ours, theirs) in &attempt.joined {
            let (ours, theirs) = (families.name(ours), families.name(theirs));
            // An input's name wins over that of something new, and otherwise the first, which keeps chains short.
            match (attempt.parent_of(ours), ours == theirs) {
                (_, true) => {}
                (Some(_), _) => _ = families.absorbed.insert(ours, theirs),
                (None, _) => _ = families.absorbed.insert(theirs, ours),
            }
        }
        families
    }

    fn name(&self, mut number: u64) -> u64 {
        while let Some(parent) = self.attempt.parent_of(number).flatten() {
            number = parent;
        }
        while let Some(larger) = self.absorbed.get(&number) {
            number = *larger;
        }
        number
    }

    fn of_member(&self, number: u64) -> Option<u64> {
        if self.attempt.is_one_family {
            return Some(0);
        }
        Some(self.name(number)).filter(|name| self.attempt.parent_of(*name).is_none())
    }

    /// The inputs that stay queued because these FlowFiles went to a retried relationship.
    fn withdraw(
        &self,
        wanting: impl IntoIterator<Item = u64>,
        wiring: &Wiring,
        ledger: &Ledger,
    ) -> Vec<Withdrawn> {
        let Some(plan) = &wiring.settings.retry else { return Vec::new() };
        let wanting: HashSet<_> = wanting.into_iter().map(|number| self.of_member(number)).collect();
        let inputs = self.attempt.inputs.iter().map(|(number, origin)| (self.of_member(*number), *origin));
        let mut retries = HashMap::default();
        // What has no parent may have come of any input.
        for (family, origin) in inputs.clone().filter(|it| wanting.contains(&it.0) || wanting.contains(&None))
        {
            let note = ledger.queues[origin.queue as usize].note(origin.chunk, origin.slot);
            let fewest = retries.entry(family).or_insert(u32::MAX);
            *fewest = note.map_or(0, |note| note.retries).min(*fewest);
        }
        retries.retain(|_, retries| *retries < plan.attempts);
        let mut first = None;
        let judge = |(family, origin)| {
            let retries = retries.get(&family).copied();
            first = first.or(retries.map(|_| family));
            // A yield comes before the processor has seen what follows.
            let waits = plan.yields && first.is_some_and(|first| first != family);
            (waits || retries.is_some()).then_some(Withdrawn {
                origin,
                family,
                retries: retries.filter(|_| !waits),
            })
        };
        inputs.filter_map(judge).collect()
    }
}

impl Attempt {
    /// `None` for a FlowFile that the session did not create.
    fn parent_of(&self, number: u64) -> Option<Option<u64>> {
        let (numbers, parent) =
            self.born.get(self.born.partition_point(|(numbers, _)| numbers.end <= number))?;
        numbers.contains(&number).then_some(*parent)
    }
}

/// Within a commit: gives the retried inputs back to their queues, and says whether the rest can be published.
/// If not, it has given back the other inputs too.
pub(super) fn conclude(
    state: &mut State,
    task: TaskId,
    wiring: &Wiring,
    changes: &mut Changes,
    now: Now,
) -> bool {
    let Some(plan) = &wiring.settings.retry else { return true };
    let mut withdrawn = std::mem::take(&mut changes.attempt.withdrawn);
    if withdrawn.is_empty() && changes.outbox.retried.count() == 0 {
        return true;
    }
    // These were not held back, or have had all their attempts.
    let families = Families::of(&changes.attempt);
    let late = families.withdraw(changes.outbox.retried.iter(), wiring, &state.ledger);
    if withdrawn.is_empty() && late.is_empty() {
        return true;
    }
    let is_unchanged = |(key, value): (&String, &Option<Vec<u8>>)| {
        state.ledger.values.get(&wiring.space, key) == value.as_deref()
    };
    let is_separable = late.is_empty()
        && changes.cached.is_empty()
        && state.ledger.board.changes().next().is_none()
        && changes.after_cut.is_empty()
        && changes.state.iter().all(is_unchanged)
        && changes.attempt.born.iter().all(|(numbers, _)| families.of_member(numbers.start).is_some());
    withdrawn.extend(late);
    withdrawn.sort_by_key(|input| input.retries.is_none());

    let Some(open) = state.tasks.get_mut(&task) else { return true };
    let (node, Ledger { queues, journal, .. }) = (&mut state.nodes[open.node], &mut state.ledger);
    let pause = if plan.yields { millis(wiring.settings.yield_duration) } else { wiring.penalty };
    for Withdrawn { origin, retries, .. } in withdrawn {
        let (queue, slot) = (origin.queue as usize, Bits::only(origin.slot));
        let claim = open.claims.get_mut(&(queue, origin.chunk));
        let Some(claim) = claim.filter(|claim| claim.slots.has(origin.slot)) else { continue };
        claim.slots.remove(origin.slot);
        claim.bytes -= origin.size;
        if let Some(retries) = retries {
            let pause = pause.saturating_mul(2u64.saturating_pow(retries)).min(millis(plan.max_backoff));
            let until = now.uptime.saturating_add(pause.max(changes.attempt.least_pause));
            queues[queue].penalize(origin.chunk, slot, until, journal);
            node.retry_until = node.retry_until.max(until);
            if plan.yields {
                node.yield_until = until;
                node.isolation.narrow();
            }
        }
        queues[queue].release(origin.chunk, slot);
    }
    let publishes = is_separable && open.claims.values().any(|claim| !claim.slots.is_empty());
    if !publishes {
        let claims = std::mem::take(&mut open.claims);
        state.ledger.board.revert();
        state.release(claims, now);
    }
    publishes
}
