//! Revisions: what an edit, a pushed file or a rollback must satisfy, and making one current.

use std::collections::HashMap;
use std::sync::Arc;

use sluicegate_protocol::{Edit, EventKind, Id, Plan, Refusal, RefusalCode, Revision, RunState, Timestamp};

use super::changes::{self, Changes, listed};
use super::draft::{Draft, Edited, placed, unreadable};
use super::stalls::flowfiles;
use super::task::{Action, Current, Task};
use super::{disk, failed};
use crate::catalog::{secret_file, secret_file_text};

/// A draft that is about to become current.
struct Proposal {
    draft: Draft,
    plan: Plan,
    secrets: HashMap<String, String>,
    /// The revision that it restores.
    restores: Option<u64>,
}

impl Task {
    pub fn edit(
        &mut self,
        by: &str,
        edits: Vec<Edit>,
        base: Option<u64>,
        force: bool,
    ) -> Result<Action, Refusal> {
        self.require_file_unchanged(None, RefusalCode::Conflict)?;
        let current = self.current();
        let Edited { draft, edits, secrets } = current.draft.with_edits(edits, &self.shared.context)?;
        if let Some(base) = base.filter(|base| *base != current.revision) {
            let conflict = match self.shared.history.revision(base) {
                Ok(base) => changes::conflict(&base.flow, current.draft.flow(), draft.flow(), &edits),
                Err(_) => Some("the flow".to_owned()),
            };
            if let Some(item) = conflict {
                return Err(self.conflict(&item, base));
            }
        }
        let proposal = Proposal { secrets, ..self.propose(draft) };
        if !proposal.plan.orphaned.is_empty() {
            let message =
                format!("{}; let them drain, or move or drop them, first", holdings(&proposal.plan));
            return Err(Refusal::new(RefusalCode::Invalid, message));
        }
        proposal.require_nothing_broken(force)?;
        self.commit(by, proposal)
    }

    pub fn apply(&mut self, by: &str, text: String, force: bool) -> Result<Action, Refusal> {
        if !force {
            self.require_file_unchanged(Some(&text), RefusalCode::NeedsForce)?;
        }
        let proposal = self.propose_text(text)?;
        proposal.require_nothing_broken(force)?;
        if !force {
            self.require_no_new_problems(&proposal)?;
        }
        self.commit(by, proposal)
    }

    pub fn reload(&mut self, by: &str) -> Result<Action, Refusal> {
        let text = disk::read_flow(&self.shared.flow_file).map_err(|problem| unreadable(&problem))?;
        self.apply(by, text, false)
    }

    pub fn rollback(
        &mut self,
        by: &str,
        revision: u64,
        base: Option<u64>,
        force: bool,
    ) -> Result<Action, Refusal> {
        if let Some(base) = base.filter(|base| *base != self.current().revision) {
            return Err(self.conflict("the flow", base));
        }
        let text = self.shared.history.revision(revision)?.text;
        self.require_file_unchanged(Some(&text), RefusalCode::Conflict)?;
        let proposal = Proposal { restores: Some(revision), ..self.propose_text(text)? };
        proposal.require_nothing_broken(force)?;
        self.commit(by, proposal)
    }

    fn propose_text(&mut self, text: String) -> Result<Proposal, Refusal> {
        let draft = self.current().draft.with_text(text, &self.shared.context);
        Ok(self.propose(draft.map_err(|problem| unreadable(&problem))?))
    }

    fn propose(&mut self, draft: Draft) -> Proposal {
        self.publish();
        let plan = self.current().draft.plan(&draft, &self.snapshots.borrow().status);
        Proposal { draft, plan, secrets: HashMap::new(), restores: None }
    }

    fn conflict(&self, item: &str, base: u64) -> Refusal {
        let newest = self.shared.history.list(1).unwrap_or_default().pop();
        let newest = newest
            .map(|newest| format!("; revision {} is by {}", newest.number, newest.by))
            .unwrap_or_default();
        Refusal::new(RefusalCode::Conflict, format!("{item} has changed since revision {base}{newest}"))
    }

    /// Nobody's work is overwritten if the file has the running text or the one to be written, or is gone.
    fn require_file_unchanged(&self, to_write: Option<&str>, code: RefusalCode) -> Result<(), Refusal> {
        let path = &self.shared.flow_file;
        let is_safe = |text: String| text == self.current().draft.file.text || Some(&*text) == to_write;
        if disk::read_flow(path).map_or_else(|_| !path.exists(), is_safe) {
            return Ok(());
        }
        let path = path.display();
        Err(Refusal::new(
            code,
            format!("{path} has changed on disk; run `sluice apply {path}` or undo that change first"),
        ))
    }

    /// A pushed file replaces a flow that works, so whatever it means to run must be able to.
    fn require_no_new_problems(&self, proposal: &Proposal) -> Result<(), Refusal> {
        let (current, flow) = (self.current(), proposal.draft.flow());
        let known = &current.draft.checked.report.problems;
        let is_meant_to_run = |id: &Id| match flow.processor(id) {
            Some(processor) if proposal.plan.added.contains(id) => processor.state == RunState::Running,
            _ => self.run_states.of(id) == RunState::Running,
        };
        let new: Vec<String> = (proposal.plan.report.problems.iter())
            .filter(|new| {
                known.iter().all(|old| (&old.component, &old.message) != (&new.component, &new.message))
            })
            .filter(|new| is_meant_to_run(&new.component))
            .map(placed)
            .collect();
        if new.is_empty() {
            return Ok(());
        }
        Err(Refusal::new(RefusalCode::NeedsForce, format!("the new flow has problems: {}", listed(&new))))
    }

    fn commit(&mut self, by: &str, proposal: Proposal) -> Result<Action, Refusal> {
        let Proposal { draft, plan, secrets, restores } = proposal;
        let previous = self.current();
        let mut summary = Changes::between(previous.draft.flow(), draft.flow()).summary();
        if let Some(revision) = restores {
            summary = format!("restored revision {revision}: {summary}");
        }
        let is_new_text = draft.file.text != previous.draft.file.text;
        let number = previous.revision + u64::from(is_new_text);
        let revision = Revision { number, at: Timestamp::now(), by: by.to_owned(), summary };
        self.save(is_new_text.then_some(&revision), &draft.file.text, &secrets)?;

        // What an undo brings back is as its operator left it.
        self.run_states
            .adopt(&self.shared.engine, draft.flow(), |id| restores.is_none() && plan.added.contains(id));
        self.current.send_replace(Arc::new(Current::new(number, draft, Some(&previous))));
        self.deploy();
        self.note_findings(Some(&previous));

        let mut names: Vec<&String> = secrets.keys().collect();
        names.sort();
        let phrase = match (is_new_text, names.is_empty(), plan.changed.is_empty()) {
            (true, ..) => format!("revision {number}: {}", revision.summary),
            (false, false, _) => format!("set the secret {}", listed(&names)),
            (false, true, false) => format!("read new parameter values for {}", listed(&plan.changed)),
            (false, true, true) => {
                return Ok(Action { phrase: "nothing changed".to_owned(), ..Action::default() });
            }
        };
        let remark = (!plan.orphaned.is_empty()).then(|| {
            format!("{}, kept as an orphan queue until the connection is restored", holdings(&plan))
        });
        let mut touched = plan.added.into_iter().chain(plan.changed).chain(plan.removed);
        let component = touched.next().filter(|_| touched.next().is_none());
        Ok(Action { phrase, remark, kind: Some(EventKind::Edit), component, count: None })
    }

    /// Once the flow file is replaced the revision has happened. A failure before that changes nothing.
    fn save(
        &self,
        revision: Option<&Revision>,
        text: &str,
        secrets: &HashMap<String, String>,
    ) -> Result<(), Refusal> {
        let (history, path) = (&self.shared.history, &self.shared.flow_file);
        let cannot =
            |what: &std::path::Path, error| failed(format!("cannot write {}: {error}", what.display()));
        let mut replaced = Vec::new();
        let mut write = || {
            if let Some(revision) = revision {
                history.propose(revision, text).map_err(|error| cannot(&self.shared.data, error))?;
            }
            for (name, value) in secrets {
                let file = secret_file(&self.shared.data, name);
                let old = std::fs::read(&file).ok();
                disk::write_private(&file, secret_file_text(value).as_bytes())
                    .map_err(|error| cannot(&file, error))?;
                replaced.push((file, old));
            }
            if disk::read_flow(path).is_ok_and(|on_disk| on_disk == text) {
                return Ok(());
            }
            disk::write_flow(path, text).map_err(|error| cannot(path, error))
        };
        if let Err(refusal) = write() {
            history.abandon();
            for (file, old) in replaced {
                let _best_effort =
                    old.map_or_else(|| std::fs::remove_file(&file), |old| disk::write_private(&file, &old));
            }
            return Err(refusal);
        }
        if let Some(Err(error)) = revision.map(|revision| history.confirm(revision.number)) {
            tracing::error!("the newest revision is missing from the history: {error}");
        }
        Ok(())
    }
}

impl Proposal {
    fn require_nothing_broken(&self, force: bool) -> Result<(), Refusal> {
        let Some(first) = self.plan.invalidated.first().filter(|_| !force) else { return Ok(()) };
        let why = self.draft.checked.faults.get(first).map(|faults| faults.join("; ")).unwrap_or_default();
        let message =
            format!("this would stop {} as invalid ({first}: {why})", listed(&self.plan.invalidated));
        Err(Refusal::new(RefusalCode::NeedsForce, message))
    }
}

fn holdings(plan: &Plan) -> String {
    listed(
        &plan
            .orphaned
            .iter()
            .map(|(id, count)| format!("{id} holds {}", flowfiles(*count)))
            .collect::<Vec<_>>(),
    )
}
