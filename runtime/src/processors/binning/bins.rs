//! The open bins. This is only a summary of what is parked, and can be rebuilt from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use foldhash::{HashMap, HashSet};

use super::Reason;
use super::rules::{Load, Strategy};
use crate::engine::{FlowFile, parse_number};
use crate::store::Label;

/// A bin that has its minimum stops waiting for something small after so many did not fit.
const MOST_REFUSALS: u32 = 5;

/// The uptime at which a bin was opened, and a serial number. The oldest sorts first.
pub type BinId = (u64, u64);

#[derive(Clone, Copy, Default)]
pub struct Fragment {
    pub index: Option<u64>,
    pub count: Option<u64>,
}

impl Fragment {
    pub fn of(flowfile: &FlowFile) -> Result<Self, String> {
        let number = |name: &str, least| {
            let number = flowfile.get(name).map(|text| parse_number(&text, least..=u64::MAX));
            number.transpose().map_err(|cause| format!("{name}: {cause}"))
        };
        Ok(Self { index: number("fragment.index", 0)?, count: number("fragment.count", 1)? })
    }
}

#[derive(Default)]
pub struct Bin {
    group: CompactString,
    pub label: Arc<Label>,
    pub parked: u64,
    /// Members that this session has taken, and must merge or park.
    pub held: Vec<FlowFile>,
    load: Load,
    pub refusals: u32,
    indexes: HashSet<u64>,
    pub expected: Option<u64>,
}

impl Bin {
    pub fn add(&mut self, flowfile: FlowFile, entries: u64) {
        self.load.entries += entries;
        self.load.bytes += flowfile.size();
        self.refusals = 0;
        self.held.push(flowfile);
    }

    pub fn has_room(&self, bytes: u64, strategy: Strategy) -> bool {
        !matches!(strategy, Strategy::Pack { most, .. } if self.load.bytes + bytes > most.bytes)
    }

    /// Notes a fragment, or says why it does not belong with the others.
    pub fn enrol(&mut self, fragment: Fragment) -> Result<(), String> {
        if let Some((ours, theirs)) =
            self.expected.zip(fragment.count).filter(|(ours, theirs)| ours != theirs)
        {
            return Err(format!("its fragment.count is {theirs}, but that of earlier fragments is {ours}"));
        }
        if let Some(index) = fragment.index.filter(|index| !self.indexes.insert(*index)) {
            return Err(format!(
                "it is a duplicate: a fragment with fragment.index {index} is already waiting"
            ));
        }
        self.expected = self.expected.or(fragment.count);
        Ok(())
    }

    pub fn has_minimum(&self, strategy: Strategy) -> bool {
        let Load { entries, bytes } = self.load;
        matches!(strategy, Strategy::Pack { least, .. } if entries >= least.entries && bytes >= least.bytes)
    }

    /// Why it should take no more, if so.
    pub fn fullness(&self, strategy: Strategy) -> Option<Reason> {
        match strategy {
            Strategy::Defragment => {
                let members = self.parked + self.held.len() as u64;
                self.expected.filter(|expected| members >= *expected).map(|_| Reason::MostEntries)
            }
            Strategy::Pack { most, .. } if self.load.bytes >= most.bytes => Some(Reason::MostBytes),
            Strategy::Pack { most, .. } if self.load.entries >= most.entries => Some(Reason::MostEntries),
            _ => (self.refusals > MOST_REFUSALS && self.has_minimum(strategy)).then_some(Reason::Enough),
        }
    }
}

#[derive(Default)]
pub struct Bins {
    by_age: BTreeMap<BinId, Bin>,
    /// A group has several bins when something did not fit into its first.
    by_group: HashMap<CompactString, Vec<BinId>>,
    by_key: HashMap<CompactString, BinId>,
    serial: u64,
}

impl Bins {
    pub fn count(&self) -> usize {
        self.by_age.len()
    }

    /// The oldest first.
    pub fn select(&self, is: impl Fn(&Bin) -> bool) -> Vec<BinId> {
        self.by_age.iter().filter(|(_, bin)| is(bin)).map(|(id, _)| *id).collect()
    }

    pub fn oldest(&self) -> Option<BinId> {
        self.by_age.keys().next().copied()
    }

    pub fn of_group(&self, group: &str, position: usize) -> Option<BinId> {
        self.by_group.get(group)?.get(position).copied()
    }

    /// The bin that has members parked under the key.
    pub fn parked_under(&self, key: &str) -> Option<BinId> {
        self.by_key.get(key).copied().filter(|id| self.by_age.get(id).is_some_and(|bin| bin.parked > 0))
    }

    pub fn get(&mut self, id: BinId) -> Option<&mut Bin> {
        self.by_age.get_mut(&id)
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Bin> {
        self.by_age.values_mut()
    }

    pub fn open(&mut self, group: &str, uptime: u64) -> BinId {
        self.serial += 1;
        let id = (uptime, self.serial);
        let mut keys = (1u64..).map(|number| format_compact!("bin {number}{group}"));
        let key = keys.find(|key| !self.by_key.contains_key(key)).unwrap_or_default();
        self.by_key.insert(key.clone(), id);
        self.by_group.entry(group.into()).or_default().push(id);
        let label = Arc::new(Label { key, ..Label::default() });
        self.by_age.insert(id, Bin { group: group.into(), label, ..Bin::default() });
        id
    }

    pub fn remove(&mut self, id: BinId) -> Option<Bin> {
        let bin = self.by_age.remove(&id)?;
        self.by_key.remove(&bin.label.key);
        let siblings = self.by_group.get_mut(&bin.group)?;
        siblings.retain(|sibling| *sibling != id);
        if siblings.is_empty() {
            self.by_group.remove(&bin.group);
        }
        Some(bin)
    }
}
