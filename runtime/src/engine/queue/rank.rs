//! Prioritizers as a total order. The lower rank leaves first, and the place breaks ties.

use compact_str::CompactString;
use sluicegate_protocol::Prioritizer;

use crate::store::FlowFileData;

/// The default is the best rank. It stands for "not known yet" as well as for "first in, first out".
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank([Part; 2]);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    #[default]
    Unranked,
    Number(i64, i64),
    Text(CompactString),
    Missing,
}

/// The prioritizers that can make a difference: at most one by age, and the attribute.
#[derive(Debug, Default, PartialEq)]
pub struct Order(Vec<Prioritizer>);

impl Order {
    pub fn of(prioritizers: &[Prioritizer]) -> Self {
        let by_age = |prioritizer: &Prioritizer| *prioritizer != Prioritizer::Priority;
        let mut effective: Vec<Prioritizer> = Vec::new();
        // Arrival never ties, so nothing after it counts.
        for prioritizer in prioritizers.iter().take_while(|prioritizer| **prioritizer != Prioritizer::Fifo) {
            if effective.iter().all(|earlier| by_age(earlier) != by_age(prioritizer)) {
                effective.push(*prioritizer);
            }
        }
        Self(effective)
    }

    pub fn is_fifo(&self) -> bool {
        self.0.is_empty()
    }

    pub fn rank(&self, member: &FlowFileData) -> Rank {
        let started = member.lineage_start as i64;
        Rank(std::array::from_fn(|index| match self.0.get(index) {
            Some(Prioritizer::Oldest) => Part::Number(started, 0),
            // Within one millisecond, the later number is the newer FlowFile.
            Some(Prioritizer::Newest) if index + 1 == self.0.len() => {
                Part::Number(-started, -(member.identity.number as i64))
            }
            Some(Prioritizer::Newest) => Part::Number(-started, 0),
            Some(Prioritizer::Priority) => match member.attributes.get("priority") {
                Some(text) => text
                    .trim()
                    .parse()
                    .map_or_else(|_| Part::Text(text.into()), |number| Part::Number(number, 0)),
                None => Part::Missing,
            },
            _ => Part::Unranked,
        }))
    }
}
