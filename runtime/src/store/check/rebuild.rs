//! Writes what a survey found into a new database.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Salvage;
use super::pages::{Pages, Value};
use super::survey::{Survey, Verdict};
use crate::store::database::{Database, Table};
use crate::store::identity::BOOT_GAP;
use crate::store::{Bits, ChunkEntry, ChunkId, Content, Cut, DAMAGED_QUEUE, FileId, FlowFileData, Places};
use crate::store::{StoreError, chunk};

/// Bytes of bodies in one transaction.
const BATCH: usize = 4 << 20;

struct Builder<'a> {
    database: Database,
    cut: Cut,
    pending: usize,
    issued: u64,
    /// The next free place in each queue.
    ends: HashMap<String, u64>,
    named: HashSet<FileId>,
    salvage: &'a mut Salvage,
}

/// Returns the content files that the new database names.
pub fn rebuild(
    path: &Path,
    pages: &Pages,
    survey: Survey,
    salvage: &mut Salvage,
) -> Result<HashSet<FileId>, StoreError> {
    let Survey { head, boots, state, mut chunks, lost } = survey;
    salvage.lost = lost;
    let (mut ends, mut last_parked) = (HashMap::<String, u64>::default(), 0);
    for (queue, entry) in chunks.values().filter_map(|verdict| verdict.stays.as_ref()) {
        let end = ends.entry(queue.to_string()).or_default();
        *end = entry.places.end().max(*end);
        last_parked = entry.notes.iter().map(|note| note.parked_at).fold(last_parked, u64::max);
    }
    let [number, uptime, issued] = head.unwrap_or([0, last_parked, 0]);
    // As at a boot, past any number that was issued and not saved.
    let issued = boots.keys().chain(chunks.keys()).fold(issued, |most, number| most.max(*number));
    let mut builder = Builder {
        database: Database::open(path, true, BATCH)?,
        cut: Cut { number, uptime, rows: state, ..Cut::default() },
        pending: 0,
        issued: issued.saturating_add(BOOT_GAP),
        ends,
        named: HashSet::default(),
        salvage,
    };
    builder.database.restore_boots(&boots)?;
    let mut outcome = Ok(());
    pages.rows(Table::Bodies, |id, row| {
        if let ([Value::Null, Value::Bytes(body)], Ok(())) = (row, &outcome)
            && let Some(verdict) = chunks.remove(&id)
        {
            outcome = builder.add(id, body, verdict);
        }
    });
    outcome?;
    builder.flush()?;
    builder.database.fold_log()?;
    Ok(builder.named)
}

impl Builder<'_> {
    fn add(
        &mut self,
        id: ChunkId,
        body: &[u8],
        Verdict { stays, leaves }: Verdict,
    ) -> Result<(), StoreError> {
        let (members, _) = chunk::decode_what_is_left(body);
        for together in leaves.chunk_by(|one, other| one.1 == other.1) {
            let moved = together.iter().filter_map(|(slot, _, why)| {
                let mut member = members.get(usize::from(*slot))?.clone();
                member.attributes.set("error.message", why.as_str());
                Some(member)
            });
            self.add_moved(together[0].1, moved.collect());
        }
        if let Some((queue, entry)) = stays {
            self.push(id, &queue, entry, members);
        }
        self.pending += body.len();
        if self.pending >= BATCH { self.flush() } else { Ok(()) }
    }

    fn add_moved(&mut self, queue: &str, members: Vec<FlowFileData>) {
        let (count, end) = (members.len(), self.ends.entry(queue.to_owned()).or_default());
        let file = |(member, slot): (&FlowFileData, u8)| match member.content {
            Content::File { file, .. } => Some((slot, file)),
            _ => None,
        };
        let entry = ChunkEntry {
            places: Places::Run { first: *end, count: count as u16 },
            live: Bits::first(count),
            bytes: members.iter().map(FlowFileData::size).sum(),
            oldest: members.iter().map(|member| member.created).min().unwrap_or(0),
            weight: members.iter().map(|member| member.weight(None)).sum(),
            files: members.iter().zip(0..=u8::MAX).filter_map(file).collect(),
            notes: Default::default(),
        };
        *end += count as u64;
        let Salvage { doubtful, damaged_content, .. } = &mut *self.salvage;
        *if queue == DAMAGED_QUEUE { damaged_content } else { doubtful } += count as u64;
        self.issued = self.issued.saturating_add(1);
        self.push(self.issued - 1, queue, entry, members);
    }

    fn push(&mut self, id: ChunkId, queue: &str, entry: ChunkEntry, members: Vec<FlowFileData>) {
        self.named.extend(entry.live_files());
        self.cut.bodies.push((id, Arc::new(members), entry.live));
        self.cut.entries.push((id, queue.into(), entry));
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        let next = Cut { number: self.cut.number, uptime: self.cut.uptime, ..Cut::default() };
        self.pending = 0;
        self.database.commit(&std::mem::replace(&mut self.cut, next), self.issued)
    }
}
