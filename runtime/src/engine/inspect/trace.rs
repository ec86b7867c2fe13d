//! Follows a FlowFile through the lineage: backwards to its parents, then forwards to its children.

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;
use sluicegate_protocol::{Lineage, Refusal, Relation, Step, StepKind, Timestamp};
use uuid::Uuid;

use super::{failed, invalid};
use crate::engine::Engine;
use crate::store::lineage::{self, Batch, Event, Kind, NumberSet, Numbers};
use crate::store::{IdSource, Identity};

/// Of FlowFiles that share a name.
const MOST_FOLLOWED: u64 = 20;
const MOST_STEPS: usize = 1_000;

#[derive(Default)]
struct Kin {
    own: NumberSet,
    ancestors: NumberSet,
    descendants: NumberSet,
    truncated: bool,
}

impl Kin {
    /// Given the newest event first.
    fn look_back(&mut self, event: &Event, subject: &str) {
        let is_named = match event.kind {
            Kind::Named | Kind::Split => event.detail == subject,
            Kind::Received => event.detail == subject || event.detail.rsplit('/').next() == Some(subject),
            _ => false,
        };
        if is_named {
            // A fragment identifier stands for the FlowFile that was split.
            let whole =
                event.relative.filter(|_| event.kind == Kind::Split).map(|one| Numbers::from_iter([one]));
            for number in whole.as_ref().unwrap_or(&event.flowfiles).iter() {
                if !self.own.has(number) && self.own.count() >= MOST_FOLLOWED {
                    self.truncated = true;
                    break;
                }
                self.own.insert(number);
            }
        }
        let Some(relative) = event.relative else { return };
        if event.kind != Kind::Merged {
            if [&self.own, &self.ancestors].iter().any(|set| set.among(&event.flowfiles).is_some()) {
                self.ancestors.insert(relative);
            }
        } else if self.own.has(relative) || self.ancestors.has(relative) {
            self.ancestors.extend(&event.flowfiles);
        }
    }

    /// Given the oldest event first.
    fn look_ahead(&mut self, event: &Event) {
        let Some(relative) = event.relative else { return };
        if event.kind == Kind::Merged {
            if [&self.own, &self.descendants].iter().any(|set| set.among(&event.flowfiles).is_some()) {
                self.descendants.insert(relative);
            }
        } else if self.own.has(relative) || self.descendants.has(relative) {
            self.descendants.extend(&event.flowfiles);
        }
    }
}

/// Relatives' steps that are alike, however many batches they took, are told as one.
#[derive(Default)]
struct Story {
    steps: BTreeMap<usize, Step>,
    alike: HashMap<(Relation, CompactString, StepKind, CompactString), usize>,
    told: usize,
}

impl Story {
    fn tell(&mut self, step: Step) {
        let differs_by_flowfile = !matches!(
            step.kind,
            StepKind::Routed | StepKind::Terminated | StepKind::Dropped | StepKind::Moved
        );
        if step.relation != Relation::Itself {
            let detail = if differs_by_flowfile { "" } else { &step.detail };
            let key = (step.relation, step.place.as_str().into(), step.kind, detail.into());
            let number = self.alike.entry(key).or_insert(self.told);
            if let Some(earlier) = self.steps.get_mut(number) {
                earlier.count += step.count;
                return;
            }
            *number = self.told;
        }
        self.steps.insert(self.told, step);
        self.told += 1;
        if self.steps.len() > MOST_STEPS {
            self.steps.pop_first();
        }
    }
}

impl Engine {
    pub fn lineage(&self, subject: &str) -> Result<Lineage, Refusal> {
        let (store, subject) = (&self.core.store, subject.trim());
        if subject.is_empty() {
            return Err(invalid("name a uuid, a filename or a fragment identifier"));
        }
        self.write_pending();
        let (mut kin, mut story, mut kept_since) = (Kin::default(), Story::default(), None);
        if let Some(number) = number_of(&store.ids, subject) {
            kin.own.insert(number);
        }
        let look_back = |batch: Batch| {
            kept_since = Some(Timestamp(batch.at));
            batch.events.iter().rev().for_each(|event| kin.look_back(event, subject));
        };
        lineage::read_backwards(store.folder(), look_back).map_err(failed)?;
        let is_known = kin.own.count() > 0;
        let look_ahead = |batch: Batch| {
            // First, since a merged FlowFile's own steps may come before the merge that makes it kin.
            batch.events.iter().for_each(|event| kin.look_ahead(event));
            for event in &batch.events {
                let own = kin.own.among(&event.flowfiles).map(|share| (Relation::Itself, share));
                let own_count = own.map_or(0, |(_, (_, count))| count);
                let others = [(Relation::Ancestor, &kin.ancestors), (Relation::Descendant, &kin.descendants)]
                    .into_iter()
                    .filter_map(|(relation, set)| Some((relation, set.among(&event.flowfiles)?)))
                    // Of several FlowFiles with the name, one may descend from another.
                    .filter(|(_, (first, count))| !(kin.own.has(*first) && *count <= own_count));
                for (relation, (first, count)) in own.into_iter().chain(others) {
                    story.tell(Step { relation, count, ..step(&store.ids, &batch, event, first) });
                }
            }
        };
        if is_known {
            lineage::read(store.folder(), look_ahead).map_err(failed)?;
        }
        let truncated = kin.truncated || story.told > MOST_STEPS;
        Ok(Lineage { steps: story.steps.into_values().collect(), truncated, kept_since })
    }
}

/// `None` unless the text is a uuid that this data folder gave out.
fn number_of(ids: &IdSource, text: &str) -> Option<u64> {
    let uuid = Uuid::try_parse(text).ok()?;
    Some(Identity::number_of(uuid)).filter(|number| ids.identity(*number).uuid() == uuid)
}

/// The event as it happened to one of its FlowFiles.
pub fn step(ids: &IdSource, batch: &Batch, event: &Event, number: u64) -> Step {
    let kind = match event.kind {
        Kind::Created => StepKind::Created,
        Kind::Received => StepKind::Received,
        Kind::Named => StepKind::Named,
        Kind::Split => StepKind::Split,
        Kind::Cloned => StepKind::Cloned,
        Kind::Merged => StepKind::Merged,
        Kind::Routed => StepKind::Routed,
        Kind::Terminated => StepKind::Terminated,
        Kind::Held => StepKind::Held,
        Kind::Sent => StepKind::Sent,
        Kind::Expired => StepKind::Expired,
        Kind::Dropped => StepKind::Dropped,
        Kind::Moved => StepKind::Moved,
        Kind::Signalled => StepKind::Signalled,
    };
    Step {
        at: Timestamp(batch.at),
        place: batch.place.to_string(),
        kind,
        detail: event.detail.to_string(),
        relation: Relation::Itself,
        count: 1,
        uuid: ids.identity(number).uuid().to_string(),
    }
}
