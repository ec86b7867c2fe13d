//! Reads every row and every byte of queued content, and decides what becomes of each FlowFile.

use std::collections::BTreeMap;
use std::path::Path;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::pages::{Pages, Value};
use super::{Checkup, SALVAGED_QUEUE};
use crate::store::database::{Table, state_checksum};
use crate::store::{
    Bits, ChunkEntry, ChunkId, Content, DAMAGED_QUEUE, FileId, FlowFileData, Row, StoreError, chunk, content,
};

const ALTERED: &str = "its chunk failed its checksum, so its attributes or content may have changed";
const HOMELESS: &str = "its queue is unknown, and it may have been processed already";
const SET_ASIDE: &str = "its chunk had been set aside";

/// What a salvage does with a chunk.
#[derive(Default)]
pub struct Verdict {
    /// The queue, and the entry for the members that stay in it.
    pub stays: Option<(CompactString, ChunkEntry)>,
    /// The slots that go to another queue, and why.
    pub leaves: Vec<(u8, &'static str, String)>,
}

#[derive(Default)]
pub struct Survey {
    /// The cut, the uptime and the numbers issued.
    pub head: Option<[u64; 3]>,
    pub boots: BTreeMap<u64, u64>,
    pub state: Vec<Row>,
    pub chunks: HashMap<ChunkId, Verdict>,
    pub lost: u64,
}

/// A chunk as the database lists it.
#[derive(Default)]
struct Listing {
    queue: Option<CompactString>,
    entry: Option<ChunkEntry>,
    is_set_aside: bool,
}

struct Surveyor<'a> {
    data: &'a Path,
    pages: &'a Pages,
    checkup: &'a mut Checkup,
    survey: Survey,
    /// What is wrong with each range that has been read, since clones share theirs.
    contents: HashMap<(FileId, u64, u64), Option<String>>,
    failure: Option<StoreError>,
}

pub fn survey(data: &Path, pages: &Pages, checkup: &mut Checkup) -> Result<Survey, StoreError> {
    let mut surveyor = Surveyor {
        data,
        pages,
        checkup,
        survey: Survey::default(),
        contents: HashMap::default(),
        failure: None,
    };
    surveyor.read_state();
    surveyor.read_chunks();
    surveyor.failure.map_or(Ok(surveyor.survey), Err)
}

impl Surveyor<'_> {
    /// `visit` says whether the row has its table's shape.
    fn each_row(&mut self, table: Table, mut visit: impl FnMut(&mut Self, u64, &[Value]) -> bool) {
        let (pages, mut misshapen) = (self.pages, 0);
        let unreadable = pages.rows(table, |id, row| misshapen += u64::from(!visit(self, id, row)));
        let name = format!("{table:?}").to_lowercase();
        for (count, what) in [(unreadable, "page"), (misshapen, "row")] {
            if count > 0 {
                self.checkup
                    .found("database", format!("the table `{name}` has {count} unreadable {what}(s)"));
            }
        }
    }

    fn read_state(&mut self) {
        self.each_row(Table::Head, |this, _, row| {
            let &[Value::Number(cut), Value::Number(uptime), Value::Number(issued)] = row else {
                return false;
            };
            this.survey.head = Some([cut, uptime, issued]);
            true
        });
        if self.survey.head.is_none() {
            self.checkup.found("database", "the record of the last cut is missing");
        }
        self.each_row(Table::Boots, |this, first, row| {
            let &[Value::Null, Value::Number(salt)] = row else { return false };
            this.survey.boots.insert(first, salt);
            true
        });
        self.each_row(Table::State, |this, _, row| {
            let &[Value::Bytes(space), Value::Bytes(key), Value::Bytes(value), Value::Number(sum)] = row
            else {
                return false;
            };
            let [space, key] = [space, key].map(String::from_utf8_lossy);
            if sum == u64::from(state_checksum(&space, &key, value)) {
                this.survey.state.push(Row::state(&space, &key, Some(value.to_vec())));
            } else {
                this.checkup.found("state", format!("the value of {key:?} in {space:?} fails its checksum"));
            }
            true
        });
    }

    fn read_chunks(&mut self) {
        let mut listed = BTreeMap::new();
        for (table, is_set_aside) in [(Table::Chunks, false), (Table::Damaged, true)] {
            self.each_row(table, |_, id, row| {
                let &[Value::Null, Value::Bytes(queue), Value::Bytes(entry), ..] = row else { return false };
                let (queue, entry) = (CompactString::from_utf8(queue).ok(), ChunkEntry::decode(entry));
                listed.entry(id).or_insert(Listing { queue, entry, is_set_aside });
                true
            });
        }
        // Spilled bodies were never committed.
        let mut done = HashSet::default();
        self.each_row(Table::Spilled, |_, id, _| done.insert(id));
        self.each_row(Table::Bodies, |this, id, row| {
            let &[Value::Null, Value::Bytes(body)] = row else { return false };
            let listing = listed.remove(&id);
            if done.insert(id) || listing.is_some() {
                let verdict = this.judge(listing.unwrap_or_default(), body);
                this.survey.chunks.insert(id, verdict);
            }
            true
        });
        for Listing { queue, entry, .. } in listed.into_values() {
            let count = entry.map_or(0, |entry| entry.live.len() as u64);
            self.survey.lost += count;
            self.checkup.found_in("chunk", queue.as_deref(), count, "a chunk's body is missing".into());
        }
    }

    fn judge(&mut self, Listing { queue, entry, is_set_aside }: Listing, body: &[u8]) -> Verdict {
        let (members, present) = chunk::decode_what_is_left(body);
        let is_intact = chunk::unseal(body).is_some()
            && entry.as_ref().is_none_or(|entry| entry.places.count() == members.len());
        let (finding, doubt) = match (queue.clone(), entry.clone()) {
            _ if !is_intact => ("a chunk's body fails its checksum", ALTERED),
            (Some(queue), Some(entry)) if !is_set_aside => return self.judge_sound(queue, entry, &members),
            (Some(_), Some(_)) => ("a chunk was set aside by the runtime", SET_ASIDE),
            _ => ("a chunk's entry is missing or unreadable", HOMELESS),
        };
        let live = entry.as_ref().map_or(present, |entry| entry.live);
        let mut verdict = Verdict::default();
        for slot in (live & present).iter() {
            let content = &members[usize::from(slot)].content;
            // Without its file it has left already, or what it says of its content is garbled.
            if content::is_there(self.data, content) {
                let (to, why) = self
                    .fault_of(content)
                    .map_or((SALVAGED_QUEUE, doubt.into()), |fault| (DAMAGED_QUEUE, fault));
                verdict.leaves.push((slot, to, why));
            }
        }
        let count = if entry.is_some() { live.len() } else { verdict.leaves.len() } as u64;
        self.survey.lost += count - verdict.leaves.len() as u64;
        self.checkup.found_in("chunk", queue.as_deref(), count, finding.into());
        verdict
    }

    fn judge_sound(
        &mut self,
        queue: CompactString,
        mut entry: ChunkEntry,
        members: &[FlowFileData],
    ) -> Verdict {
        let mut leaves = Vec::new();
        if queue == DAMAGED_QUEUE {
            return Verdict { stays: Some((queue, entry)), leaves };
        }
        for slot in (entry.live & Bits::first(members.len())).iter() {
            let member = &members[usize::from(slot)];
            if let Some(fault) = self.fault_of(&member.content) {
                entry.live.remove(slot);
                entry.bytes = entry.bytes.saturating_sub(member.size());
                self.checkup.found_in("content", Some(&queue), 1, fault.clone());
                leaves.push((slot, DAMAGED_QUEUE, fault));
            }
        }
        if queue != SALVAGED_QUEUE {
            self.checkup.flowfiles += entry.live.len() as u64;
        }
        Verdict { stays: (!entry.live.is_empty()).then_some((queue, entry)), leaves }
    }

    fn fault_of(&mut self, content: &Content) -> Option<String> {
        let &Content::File { file, offset, length } = content else { return None };
        let verify = || match content::verify(self.data, file, offset, length) {
            Ok(()) => None,
            Err(StoreError::Damaged(fault)) => Some(fault),
            // Not being allowed to read a file is no reason to take it out of the flow.
            Err(error) => {
                self.failure = Some(error);
                None
            }
        };
        self.contents.entry((file, offset, length)).or_insert_with(verify).clone()
    }
}
