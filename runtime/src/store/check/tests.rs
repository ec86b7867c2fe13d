use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::store::database::{PAGE_SIZE, Table};
use crate::store::{
    Bits, ChunkEntry, Content, Cut, Durability, FlowFileData, INLINE_LIMIT, Places, Recovered, Row, Store,
};

const FRAME: usize = PAGE_SIZE + 24;
const LOG: &str = "store.db-wal";

fn open(data: &Path) -> Result<(Store, Recovered), StoreError> {
    Store::open(data, Durability { sync: false, probe: None })
}

fn content_of(number: u64) -> Vec<u8> {
    format!("<{number}>").repeat(if number % 100 == 7 { INLINE_LIMIT / 3 + 1 } else { 40 }).into_bytes()
}

/// One cut with a chunk of these FlowFiles for `orders`, and a value.
fn add(store: &Store, numbers: Range<u64>) {
    let member = |number| {
        let mut writer = store.content.writer(Arc::default());
        writer.write_all(&content_of(number)).unwrap();
        let mut member = FlowFileData { content: writer.finish().unwrap(), ..FlowFileData::default() };
        member.attributes.set("n", number.to_string());
        member
    };
    let members: Vec<_> = numbers.clone().map(member).collect();
    let file = |(member, slot): (&FlowFileData, u8)| match member.content {
        Content::File { file, .. } => Some((slot, file)),
        _ => None,
    };
    let entry = ChunkEntry {
        places: Places::of(numbers.clone().collect()),
        live: Bits::first(members.len()),
        bytes: members.iter().map(FlowFileData::size).sum(),
        files: members.iter().zip(0..).filter_map(file).collect(),
        ..ChunkEntry::default()
    };
    let id = store.ids.next();
    let cut = Cut {
        number: numbers.end,
        bodies: vec![(id, Arc::new(members), entry.live)],
        entries: vec![(id, "orders".into(), entry)],
        rows: vec![Row::state("tally", "sent", Some(format!("up to {}", numbers.end).into()))],
        ..Cut::default()
    };
    store.write(&cut).unwrap();
}

/// A data folder's files, by their path in it.
#[derive(Clone, PartialEq)]
struct Image(BTreeMap<PathBuf, Vec<u8>>);

impl Image {
    fn of(data: &Path) -> Self {
        let folders = ["", "content"].into_iter().flat_map(|folder| fs::read_dir(data.join(folder)));
        let files = folders.flatten().map(|entry| entry.unwrap().path());
        let files = files.filter(|path| path.is_file() && !path.ends_with("store.db-shm"));
        Self(files.map(|path| (path.strip_prefix(data).unwrap().into(), fs::read(&path).unwrap())).collect())
    }

    /// 300 FlowFiles in three cuts, as a clean stop leaves them, or with the cuts in the log as a crash does.
    fn after(is_crash: bool) -> Self {
        let data = tempfile::tempdir().unwrap();
        let (store, _) = open(data.path()).unwrap();
        store.database.fold_log().unwrap();
        [0..100, 100..200, 200..300].into_iter().for_each(|numbers| add(&store, numbers));
        if !is_crash {
            store.close();
        }
        Self::of(data.path())
    }

    fn file(&mut self, name: &str) -> &mut Vec<u8> {
        self.0.get_mut(Path::new(name)).unwrap()
    }

    fn with(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> TempDir {
        let (data, mut changed) = (tempfile::tempdir().unwrap(), self.clone());
        change(changed.file(name));
        fs::create_dir(data.path().join("content")).unwrap();
        changed.0.iter().for_each(|(name, bytes)| fs::write(data.path().join(name), bytes).unwrap());
        data
    }
}

fn replace(bytes: &mut [u8], old: &str, new: &str) {
    let at = memchr::memmem::find(bytes, old.as_bytes()).unwrap();
    bytes[at..][..new.len()].copy_from_slice(new.as_bytes());
}

fn check(data: &TempDir) -> Checkup {
    Inspection::of(data.path()).unwrap().checkup
}

fn findings(checkup: &Checkup) -> Vec<(&str, Option<&str>, u64)> {
    checkup.damage.iter().map(|damage| (damage.part, damage.queue.as_deref(), damage.flowfiles)).collect()
}

type Queues = BTreeMap<String, BTreeSet<u64>>;

/// Opens the store, and reads it all. What is in `orders` must be exactly what was written.
fn queues(data: &TempDir) -> Queues {
    let ((store, recovered), mut queues) = (open(data.path()).unwrap(), Queues::new());
    for (id, queue, entry) in recovered.chunks {
        let body = store.read_body(id).unwrap();
        for member in entry.live.iter().map(|slot| &body[usize::from(slot)]) {
            let number = member.get("n").and_then(|number| number.parse().ok()).unwrap_or(u64::MAX);
            let is_new = queues.entry(queue.to_string()).or_default().insert(number);
            if queue == "orders" {
                let mut bytes = Vec::new();
                store.content.reader(&member.content).unwrap().read_to_end(&mut bytes).unwrap();
                assert!(is_new && bytes == content_of(number), "FlowFile {number}");
            }
        }
    }
    store.close();
    queues
}

/// Also proves that no original is changed or lost, and that nothing is left to salvage.
fn salvage(data: &TempDir) -> (Checkup, Queues) {
    let before = Image::of(data.path());
    let inspection = Inspection::of(data.path()).unwrap();
    assert!(Image::of(data.path()) == before, "the check changed the folder");
    let checkup = inspection.salvage(&[]).unwrap();
    assert_eq!(findings(&check(data)), []);
    let queues = queues(data);
    if let Some(Salvage { originals, .. }) = &checkup.salvage {
        for (name, bytes) in &before.0 {
            let kept = fs::read(originals.join(name)).or_else(|_| fs::read(data.path().join(name)));
            assert!(kept.unwrap() == *bytes, "{name:?} is not kept");
        }
    }
    (checkup, queues)
}

fn expected<const N: usize>(queues: [(&str, Vec<Range<u64>>); N]) -> Queues {
    queues.into_iter().map(|(id, ranges)| (id.into(), ranges.into_iter().flatten().collect())).collect()
}

fn only(queue: &str, numbers: Range<u64>) -> Queues {
    [(queue.into(), numbers.collect())].into()
}

#[test]
fn a_sound_folder_is_left_alone_after_a_stop_or_a_crash() {
    for is_crash in [false, true] {
        let data = Image::after(is_crash).with(DATABASE, |_| ());
        let (checkup, queues) = salvage(&data);
        assert_eq!((findings(&checkup), checkup.flowfiles, checkup.notes.len()), (vec![], 300, 0));
        assert!(checkup.salvage.is_none() && queues == only("orders", 0..300));
    }
}

#[test]
fn pages_that_were_given_back_are_neither_missed_nor_read() {
    let data = tempfile::tempdir().unwrap();
    let (store, _) = open(data.path()).unwrap();
    let row = |key: usize, value| Row::state("many", &key.to_string(), value);
    let rows = (0..2_000).map(|key| row(key, Some(vec![1; 3_000]))).collect();
    store.write(&Cut { rows, ..Cut::default() }).unwrap();
    // These are at the file's end, so shrinking moves them.
    (0..600).for_each(|number| add(&store, number..number + 1));
    store.database.fold_log().unwrap();
    let before = Image::of(data.path()).file(DATABASE).len();
    store.write(&Cut { rows: (0..2_000).map(|key| row(key, None)).collect(), ..Cut::default() }).unwrap();
    assert!(store.shrink().unwrap());
    let crashed = Image::of(data.path());
    store.close();
    let mut stopped = Image::of(data.path());
    assert!(stopped.file(DATABASE).len() < before);
    for image in [crashed, stopped] {
        let checkup = check(&image.with(DATABASE, |_| ()));
        assert_eq!((findings(&checkup), checkup.flowfiles), (vec![], 600));
    }
}

#[test]
fn trees_of_many_pages_are_read_whole_even_without_their_roots() {
    let data = tempfile::tempdir().unwrap();
    let (store, _) = open(data.path()).unwrap();
    (0..600).for_each(|number| add(&store, number..number + 1));
    let row = |key: usize| Row::state("many", &key.to_string(), Some(vec![key as u8; key * 50]));
    store.write(&Cut { rows: (0..120).map(row).collect(), ..Cut::default() }).unwrap();
    store.close();
    let data = Image::of(data.path()).with(DATABASE, |bytes| {
        for table in [Table::Chunks, Table::Bodies] {
            let root = &mut bytes[(table as usize - 1) * PAGE_SIZE..][..PAGE_SIZE];
            assert_eq!(root[0], 5, "{table:?} has only one page");
            root.fill(0);
        }
    });
    assert_eq!(salvage(&data).1, only("orders", 0..600));
    assert_eq!(open(data.path()).unwrap().1.state.len(), 121);
}

#[test]
fn a_changed_chunk_or_content_file_costs_only_its_own_flowfiles_their_place() {
    let image = Image::after(false);
    let (checkup, queues) = salvage(&image.with(DATABASE, |bytes| replace(bytes, "<150>", "<15O>")));
    assert_eq!((findings(&checkup), checkup.flowfiles), (vec![("chunk", Some("orders"), 100)], 200));
    let mut kept = expected([("orders", vec![0..100, 200..300])]);
    kept.extend(only(SALVAGED_QUEUE, 100..200));
    assert_eq!(queues, kept);

    let file = image.0.keys().find(|name| name.starts_with("content")).unwrap().to_str().unwrap();
    let (checkup, queues) = salvage(&image.with(file, |bytes| bytes[INLINE_LIMIT] ^= 1));
    assert_eq!((findings(&checkup), checkup.flowfiles), (vec![("content", Some("orders"), 1)], 299));
    let mut kept = expected([("orders", vec![0..7, 8..300])]);
    kept.extend(only(DAMAGED_QUEUE, 7..8));
    assert_eq!(queues, kept);
}

#[test]
fn a_chunk_that_a_runtime_set_aside_is_salvaged_with_its_content_files() {
    let data = Image::after(false).with(DATABASE, |bytes| replace(bytes, "<150>", "<15O>"));
    let (store, recovered) = open(data.path()).unwrap();
    let (id, _, entry) = &recovered.chunks[1];
    let dead_files: Vec<_> = entry.live_files().collect();
    dead_files.iter().for_each(|file| store.content.keep_aside(*file).unwrap());
    store.write(&Cut { damaged: vec![(*id, "it failed".into())], dead_files, ..Cut::default() }).unwrap();
    store.close();
    assert_eq!(content::files(data.path()).unwrap().len(), 2);
    assert_eq!(salvage(&data).1[SALVAGED_QUEUE], (100..200).collect());
    assert_eq!(content::files(data.path()).unwrap().len(), 3);
}

#[test]
fn a_changed_value_is_refused_until_a_salvage_drops_it() {
    let data = Image::after(false).with(DATABASE, |bytes| replace(bytes, "up to 300", "up to 700"));
    assert!(open(data.path()).err().unwrap().to_string().contains("sluice check"));
    let (checkup, queues) = salvage(&data);
    assert_eq!((findings(&checkup), queues), (vec![("state", None, 0)], only("orders", 0..300)));
    assert_eq!(open(data.path()).unwrap().1.state, []);
}

#[test]
fn whichever_page_is_destroyed_at_most_one_pages_flowfiles_are_lost_and_all_are_counted() {
    let (mut image, mut random) = (Image::after(false), fastrand::Rng::with_seed(1));
    for page in 0..image.file(DATABASE).len() / PAGE_SIZE {
        let mut garbage = vec![0; PAGE_SIZE];
        for _zeroes_then_noise in 0..2 {
            let data = image
                .with(DATABASE, |bytes| bytes[page * PAGE_SIZE..][..PAGE_SIZE].copy_from_slice(&garbage));
            let (checkup, queues) = salvage(&data);
            let Salvage { doubtful, lost, .. } = checkup.salvage.unwrap();
            assert_eq!(queues.get("orders").map_or(0, BTreeSet::len) as u64, checkup.flowfiles);
            assert_eq!(checkup.flowfiles + doubtful + lost, 300, "page {}", page + 1);
            // The first pages hold no body, and no later one holds parts of all three.
            assert!(lost <= if page < Table::State as usize { 0 } else { 200 }, "page {}", page + 1);
            random.fill(&mut garbage);
        }
    }
}

#[test]
fn after_a_changed_byte_anywhere_the_salvaged_store_opens_and_delivers_nothing_changed() {
    let (mut image, mut random) = (Image::after(false), fastrand::Rng::with_seed(2));
    let pages = image.file(DATABASE).len() / PAGE_SIZE;
    for _ in 0..100 {
        // A page has its structure at its start, and its rows at its end.
        let within = if random.bool() { random.usize(..16) } else { PAGE_SIZE - random.usize(1..120) };
        let (at, bit) = (random.usize(..pages) * PAGE_SIZE + within, 1 << random.u8(..8));
        let (checkup, queues) = salvage(&image.with(DATABASE, |bytes| bytes[at] ^= bit));
        let is_all_there = queues.values().flatten().count() == 300;
        assert!(is_all_there || !checkup.damage.is_empty(), "byte {at}");
    }
}

#[test]
fn a_changed_byte_in_the_middle_of_the_log_is_refused_and_the_cuts_behind_it_are_salvaged() {
    let mut image = Image::after(true);
    // The log's header, each field of the first frame's header, and a page that later cuts write again.
    let head =
        image.file(LOG)[32..].chunks(FRAME).position(|frame| log::word(frame, 0) == Table::Head as u32);
    let head = 32 + head.unwrap() * FRAME;
    for at in [0, 10, 17, 25].into_iter().chain([1, 5, 9, 13, 17, 21, 5_000].map(|at| head + at)) {
        let data = image.with(LOG, |bytes| bytes[at] ^= 0x40);
        let before = Image::of(data.path());
        assert!(open(data.path()).err().unwrap().to_string().contains("sluice check"), "byte {at}");
        assert!(Image::of(data.path()) == before);
        let (checkup, queues) = salvage(&data);
        assert_eq!(
            (findings(&checkup), queues),
            (vec![("log", None, 0)], only("orders", 0..300)),
            "byte {at}"
        );
    }
}

#[test]
fn a_changed_byte_in_the_last_cut_can_be_salvaged_and_else_is_dropped_aloud() {
    let image = Image::after(true);
    let change = |bytes: &mut Vec<u8>| replace(bytes, "up to 300", "up to 700");
    let (checkup, salvaged) = salvage(&image.with(LOG, change));
    assert_eq!((checkup.damage[0].part, salvaged), ("log", only("orders", 0..300)));

    let data = image.with(LOG, change);
    assert!(open(data.path()).unwrap().0.dropped.unwrap().contains("last cut"));
    assert_eq!(queues(&data), only("orders", 0..200));
}

/// Every byte near a frame's edge and a sample of the others; with `SLUICE_EVERY_BYTE` set, all of them.
#[test]
fn a_log_cut_at_any_byte_of_its_last_record_keeps_all_before_it_and_says_what_was_cut() {
    let data = tempfile::tempdir().unwrap();
    let (store, _) = open(data.path()).unwrap();
    store.database.fold_log().unwrap();
    add(&store, 0..3);
    let start = Image::of(data.path()).file(LOG).len();
    add(&store, 3..5);
    let mut image = Image::of(data.path());
    let is_thorough = std::env::var_os("SLUICE_EVERY_BYTE").is_some();
    let is_tried = |cut: &usize| is_thorough || (cut + 2) % FRAME < 28 || cut.is_multiple_of(4_999);
    for cut in (1..image.file(LOG).len() - start).filter(is_tried) {
        let data = image.with(LOG, |bytes| bytes.truncate(start + cut));
        let (store, recovered) = open(data.path()).unwrap();
        assert!(store.dropped.unwrap().contains(&format!("its {cut} bytes are dropped")), "at {cut}");
        assert_eq!(
            (recovered.cut, recovered.chunks.len(), &recovered.state[0].2[..]),
            (3, 1, &b"up to 3"[..])
        );
    }
    let checkup = check(&image.with(LOG, |bytes| bytes.truncate(start + 100)));
    assert_eq!((findings(&checkup), checkup.flowfiles, checkup.notes.len()), (vec![], 3, 1));
}

#[test]
fn an_emptied_database_is_refused_and_its_content_kept() {
    let data = Image::after(false).with(DATABASE, Vec::clear);
    assert!(open(data.path()).err().unwrap().to_string().contains("sluice check"));
    let (checkup, queues) = salvage(&data);
    assert!(queues.is_empty());
    assert_eq!(content::files(&checkup.salvage.unwrap().originals).unwrap().len(), 3);
}

#[test]
fn a_start_finishes_a_salvage_that_was_interrupted() {
    let data = Image::after(true).with(LOG, |bytes| bytes[5_000] ^= 1);
    let damaged = Image::of(data.path());
    salvage(&data);
    fs::rename(data.path().join(DATABASE), data.path().join(FINISHED)).unwrap();
    damaged.0.iter().for_each(|(name, bytes)| fs::write(data.path().join(name), bytes).unwrap());
    assert_eq!(queues(&data), only("orders", 0..300));
}
