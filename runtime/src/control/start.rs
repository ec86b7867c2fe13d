//! Start-up: reads the flow file, recovers the data folder, and brings the two into agreement.

use std::io;
use std::sync::Arc;

use sluicegate_protocol::{EventKind, Revision, Timestamp};
use tokio::sync::{mpsc, watch};

use super::changes::Changes;
use super::draft::{Draft, placed};
use super::history::History;
use super::operate::RunStates;
use super::task::{Current, Task};
use super::timeline::Timeline;
use super::{Control, Settings, Shared, batch, disk};
use crate::catalog::{Context, Secrets};
use crate::engine::{Engine, Options};
use crate::flow::FlowText;

/// The author of revisions that are found on disk at start-up.
const FILE: &str = "file";
const WAITING_REQUESTS: usize = 256;

pub fn open(settings: Settings) -> Result<(Control, Task), String> {
    let Settings { flow_file, data, until_idle, allow_exec } = settings;
    let in_file = |cause: String| format!("{}: {cause}", flow_file.display());
    let file =
        disk::read_flow(&flow_file).and_then(FlowText::parse).map_err(|problem| in_file(placed(&problem)))?;
    let absolute = std::path::absolute(&flow_file).map_err(|error| in_file(error.to_string()))?;
    let options = Options { batch_mode: until_idle, flow_file: Some(absolute.clone()), ..Options::default() };
    let engine = Engine::open(&data, options).map_err(|error| error.to_string())?;
    let run_states = RunStates::load(&engine, &file.flow);
    if until_idle {
        batch::refuse_listeners(&file.flow, &run_states).map_err(in_file)?;
    }

    let in_history = |error: io::Error| format!("cannot keep revisions in {}: {error}", data.display());
    let history = History::open(&data, &file.text).map_err(in_history)?;
    let (revision, summary) = catch_up(&history, &file).map_err(in_history)?;
    let context = Context {
        folder: disk::folder_of(&absolute).to_owned(),
        secrets: Secrets { data: Some(data.clone()), ..Secrets::default() },
        allow_exec,
        batch: until_idle,
    };
    let current = Arc::new(Current::new(revision, Draft::first(file, &context), None));
    let timeline = Timeline::open(&data);
    let shared = Arc::new(Shared { engine, history, context, flow_file: absolute, data });

    let (requests, inbox) = mpsc::channel(WAITING_REQUESTS);
    let (revisions, snapshots, ending) =
        (watch::channel(current), watch::channel(Arc::default()), watch::channel(None));
    let mut task = Task {
        shared: shared.clone(),
        inbox,
        current: revisions.0,
        snapshots: snapshots.0,
        ending: ending.0,
        run_states,
        timeline,
        observer: Default::default(),
    };
    task.note(EventKind::Info, None, None, format!("the runtime started at revision {revision}"));
    if let Some(summary) = summary {
        task.note(EventKind::Edit, None, Some(FILE), format!("revision {revision}: {summary}"));
    }
    task.note_findings(None);
    task.deploy();
    task.publish();
    Ok((Control { requests, shared, current: revisions.1, snapshots: snapshots.1, ending: ending.1 }, task))
}

/// The revision that the file is, and its summary if it is a new one.
fn catch_up(history: &History, file: &FlowText) -> io::Result<(u64, Option<String>)> {
    let newest = history.numbers()?.first().copied().unwrap_or(0);
    let summary = match history.text(newest) {
        Ok(text) if text == file.text => return Ok((newest, None)),
        text => match text.ok().and_then(|text| FlowText::parse(text).ok()) {
            Some(old) => Changes::between(&old.flow, &file.flow).summary(),
            None => "loaded the flow file".to_owned(),
        },
    };
    let revision = Revision { number: newest + 1, at: Timestamp::now(), by: FILE.to_owned(), summary };
    history.propose(&revision, &file.text)?;
    history.confirm(revision.number)?;
    Ok((revision.number, Some(revision.summary)))
}
