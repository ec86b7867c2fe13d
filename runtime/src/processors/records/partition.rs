//! PartitionRecord: gathers the records that agree in some values.
//!
//! A rehearsal finds the partitions and any bad record. Each further pass writes as many partitions as fit
//! a budget, which bounds both memory and open files.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;

use super::{FAILURE, FRAGMENT_ATTRIBUTES, Formats, PathTemplate, READER, WRITER, added, content, fill};
use crate::engine::{
    About, Execution, Failure, FlowFile, Invalid, Next, Outcome, Processor, ProcessorType, Property,
    Relationship, Session, Setup,
};
use crate::processors::fragments::Fragments;
use crate::records::{Error, Reader, ReaderConfig, Record, RecordPath, WriterConfig};

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "PartitionRecord",
        help: "Makes one FlowFile for each combination of values that the added RecordPaths find in the records.",
        tags: &["record", "partition", "group", "split", "recordpath"],
        properties: &[READER, WRITER],
        user_defined: Some(
            Property::new(
                "Attribute",
                "A RecordPath, such as /address/state. The attribute gets its value, if that is one plain value.",
            )
            .attributes(),
        ),
        relationships: &[
            ("success", "The partitions, in the order of their first records."),
            ("original", "The input, once all its records are partitioned."),
            FAILURE,
        ],
        writes_attributes: FRAGMENT_ATTRIBUTES,
        ..About::DEFAULT
    },
    execution: Execution::Compute,
    prepare,
};

/// For what is remembered of one input's partitions: their values, and `OVERHEAD` for each.
const MAX_KEY_BYTES: usize = 128 << 20;
const OVERHEAD: usize = 256;
/// An open writer holds at most about this much, and has no file open before it has filled it.
const WRITER_BYTES: usize = 64 << 10;
const PASS_BYTES: usize = 256 * WRITER_BYTES;

struct PartitionRecord {
    formats: Formats,
    paths: Vec<(String, PathTemplate)>,
    success: Relationship,
    original: Relationship,
    failure: Relationship,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    let [success, original, failure] =
        ["success", "original", "failure"].map(|name| setup.relationship(name));
    let formats = Formats::prepare(setup);
    let paths = added(setup, "state = \"/state\"", |_, template| PathTemplate::new(template))?;
    Ok(Arc::new(PartitionRecord { formats: formats?, paths, success, original, failure }))
}

struct Partition {
    /// For each path.
    attributes: Vec<Option<String>>,
    bytes: usize,
}

/// Tells records' partitions apart.
struct Sorter {
    paths: Vec<Arc<RecordPath>>,
    key: Vec<u8>,
    positions: HashMap<Vec<u8>, usize>,
    partitions: Vec<Partition>,
    key_bytes: usize,
}

impl Sorter {
    fn position(&mut self, record: &Record) -> Result<usize, Error> {
        let select =
            |path| RecordPath::select(path, record, None).map_err(|cause| Error::at(record.line(), cause));
        self.key.clear();
        // The separators are bytes that UTF-8 never has.
        for path in &self.paths {
            for item in select(path)? {
                self.key.extend_from_slice(item.text().as_ref().map_or(&[0xfd][..], |text| text.as_bytes()));
                self.key.push(0xfe);
            }
            self.key.push(0xff);
        }
        if let Some(position) = self.positions.get(&self.key) {
            return Ok(*position);
        }
        self.key_bytes += 2 * self.key.len() + OVERHEAD;
        if self.key_bytes > MAX_KEY_BYTES {
            let cause = format!("{} partitions are the limit; split the input first", self.partitions.len());
            return Err(Error::at(record.line(), cause));
        }
        let mut attributes = Vec::new();
        for path in &self.paths {
            attributes.push(match select(path)?.as_slice() {
                [one] if !one.is_nested() => one.text().map(String::from),
                _ => None,
            });
        }
        self.positions.insert(self.key.clone(), self.partitions.len());
        self.partitions.push(Partition { attributes, bytes: 0 });
        Ok(self.partitions.len() - 1)
    }

    /// Where the pass ends that starts with this partition.
    fn end_of_pass(&self, start: usize) -> usize {
        let mut bytes = 0;
        let fits = |partition: &&Partition| {
            bytes += (partition.bytes + OVERHEAD).min(WRITER_BYTES);
            bytes <= PASS_BYTES
        };
        start + self.partitions[start..].iter().take_while(fits).count()
    }
}

struct Plan {
    source: Arc<ReaderConfig>,
    format: Arc<WriterConfig>,
    reader: Reader<'static>,
    sorter: Sorter,
}

impl PartitionRecord {
    fn rehearse(&self, session: &mut Session, input: &FlowFile) -> Result<Plan, Error> {
        let paths = self.paths.iter().map(|(name, path)| path.of(name, input)).collect::<Result<_, _>>()?;
        let mut sorter = Sorter {
            paths,
            key: Vec::new(),
            positions: HashMap::default(),
            partitions: Vec::new(),
            key_bytes: 0,
        };
        let (source, format) = self.formats.of(input)?;
        let mut reader = source.open_for(&format, || content(session, input))?;
        let mut writer = format.create(reader.names(), io::sink())?;
        while let Some(record) = reader.next_record()? {
            let position = sorter.position(record)?;
            sorter.partitions[position].bytes += record.size();
            writer.write(record)?;
        }
        Ok(Plan { source, format, reader, sorter })
    }

    fn partition(&self, session: &mut Session, input: FlowFile, plan: Plan) -> Result<(), Failure> {
        let Plan { source, format, mut reader, mut sorter } = plan;
        let family = Fragments::new(sorter.partitions.len() as u64)?.family(&input, &[]);
        let mut start = 0;
        while start < sorter.partitions.len() {
            let pass = start..sorter.end_of_pass(start);
            reader = source.reopen(reader, content(session, &input)?)?;
            let writers = pass.clone().map(|_| format.create(reader.names(), session.writer()));
            let mut writers = writers.collect::<Result<Vec<_>, _>>()?;
            while let Some(record) = reader.next_record()? {
                let position = sorter.position(record)?;
                if pass.contains(&position) {
                    writers[position - start].write(record)?;
                }
            }
            start = pass.end;
            for (index, writer) in pass.zip(writers) {
                let mut output = session.child(&family);
                for ((name, _), value) in self.paths.iter().zip(&sorter.partitions[index].attributes) {
                    if let Some(value) = value {
                        output.set(name.as_str(), value.as_str());
                    }
                }
                fill(&mut output, writer, &format)?;
                output.set("fragment.index", itoa::Buffer::new().format(index));
                session.transfer(output, self.success);
            }
        }
        session.transfer(input, self.original);
        Ok(())
    }
}

impl Processor for PartitionRecord {
    fn run(&self, session: &mut Session) -> Outcome {
        let Some(input) = session.take_one()? else { return Ok(Next::Ready) };
        match self.rehearse(session, &input) {
            Ok(plan) => self.partition(session, input, plan)?,
            Err(Error::Data(cause)) => session.reject(input, self.failure, cause),
            Err(Error::Io(error)) => return Err(error.into()),
        }
        Ok(Next::Ready)
    }
}
