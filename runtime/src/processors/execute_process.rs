use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sluicegate_protocol::InputRule;
use sluicegate_protocol::units::parse_duration;

use super::programs::{self, ArgumentList, Program, Running};
use crate::engine::{
    About, Execution, Failure, Invalid, Next, Outcome, Processor, ProcessorType, Property, Relationship,
    Session, Setup,
};
use crate::expression::NoSubject;
use crate::store::ContentWriter;

/// An unfinished line is held back for the next batch unless it is longer than this.
const HELD_BYTES: usize = 1 << 20;

const COMMAND: Property =
    Property::new("Command", "The program: a path, or a name to look up in `PATH`.").required().environment();
const ARGUMENTS: Property = Property::new(
    "Command Arguments",
    "Its arguments. Double quotes keep one together, and so does coming from an expression.",
)
.environment();
const DELIMITER: Property = programs::DELIMITER.default(" ");
const DIRECTORY: Property = programs::DIRECTORY.environment();
const BATCH: Property = Property::new(
    "Batch Duration",
    "For a program that keeps running: makes a FlowFile of its whole lines this often. Unset, all output is one FlowFile.",
);
const MERGE: Property = Property::new(
    "Redirect Error Stream",
    "Makes its errors part of the output. Otherwise they are warnings.",
)
.flag(false);
const MIME_TYPE: Property =
    Property::new("MIME Type", "The value for `mime.type`.").older(&["Output MIME type"]);

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "ExecuteProcess",
        help: "Runs a program, without a shell, and makes FlowFiles of its output. Stopping kills it. The runtime needs `--allow-exec`.",
        tags: &["source", "command", "program", "exec"],
        properties: &[COMMAND, ARGUMENTS, DELIMITER, DIRECTORY, BATCH, MERGE, MIME_TYPE],
        user_defined: Some(Property::new("Environment variable", "Its value for the program.").environment()),
        relationships: &[("success", "The output, unless there is none.")],
        writes_attributes: &[
            ("command", "The program."),
            ("command.arguments", "Its arguments."),
            ("mime.type", "MIME Type, if that is set."),
        ],
        input: InputRule::Forbidden,
        ..About::DEFAULT
    },
    execution: Execution::Blocking,
    prepare,
};

struct ExecuteProcess {
    program: Program,
    name: String,
    arguments: ArgumentList,
    environment: Vec<(String, String)>,
    batch: Option<Duration>,
    merges: bool,
    mime_type: Option<String>,
    success: Relationship,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    Ok(Arc::new(ExecuteProcess {
        program: Program::prepare(setup, &COMMAND, &DIRECTORY)?,
        name: setup.text(&COMMAND)?,
        arguments: ArgumentList::prepare(setup, &ARGUMENTS, &DELIMITER)?,
        environment: setup.user_defined_texts()?,
        batch: setup.optional(&BATCH, parse_duration)?,
        merges: setup.flag(&MERGE)?,
        mime_type: setup.optional_text(&MIME_TYPE)?,
        success: setup.relationship("success"),
    }))
}

impl ExecuteProcess {
    fn emit(
        &self,
        session: &mut Session,
        running: &mut Running,
        output: ContentWriter,
        arguments: &str,
    ) -> Result<(), Failure> {
        let (content, errors) = (output.finish()?, running.take_errors());
        if !errors.trim().is_empty() {
            session.warn(format!("{} says: {}", self.name, errors.trim().replace(char::is_control, " ")));
        }
        if content.len() > 0 {
            let mut flowfile = session.receive(&self.name);
            flowfile.set("command", self.name.as_str());
            flowfile.set("command.arguments", arguments);
            self.mime_type.iter().for_each(|mime_type| flowfile.set("mime.type", mime_type.as_str()));
            flowfile.set_content(content);
            session.transfer(flowfile, self.success);
        }
        Ok(())
    }
}

impl Processor for ExecuteProcess {
    fn run(&self, session: &mut Session) -> Outcome {
        let (arguments, written) = self.arguments.evaluate(&NoSubject)?;
        let mut command = self.program.command(&NoSubject).map_err(Failure::new)?;
        command.args(arguments).envs(self.environment.iter().cloned());
        let mut running = Running::start(command, None, self.merges).map_err(Failure::new)?;
        session.waiting_on(&self.name);
        let (mut output, mut held, mut began) = (session.writer(), Vec::new(), Instant::now());
        let status = loop {
            if let Some(status) = running.pump(&mut held)? {
                break status;
            }
            let whole = if held.len() > HELD_BYTES {
                held.len()
            } else {
                memchr::memrchr(b'\n', &held).map_or(0, |end| end + 1)
            };
            output.write_all(held.drain(..whole).as_slice())?;
            if session.is_stopping() {
                // Half of a program's one answer would pass for all of it.
                if self.batch.is_some() {
                    self.emit(session, &mut running, output, &written)?;
                }
                return Ok(Next::Ready);
            }
            if self.batch.is_some_and(|batch| began.elapsed() >= batch) {
                self.emit(session, &mut running, output, &written)?;
                session.commit()?;
                while !session.has_room() && !session.is_stopping() {
                    std::thread::sleep(Duration::from_millis(100));
                }
                (output, began) = (session.writer(), Instant::now());
            }
        };
        output.write_all(&held)?;
        self.emit(session, &mut running, output, &written)?;
        if status != 0 {
            session.error(format!("{} ended with status {status}", self.name));
            return Ok(Next::Yield);
        }
        Ok(Next::Poll(Duration::ZERO))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::Runner;
    use crate::processors::outside::eventually;

    fn script(text: &str, more: &[(&str, &str)]) -> Runner {
        Runner::new(
            &TYPE,
            &[&[("Command", "sh"), ("Command Arguments", &*format!("-c \"{text}\""))], more].concat(),
        )
    }

    #[test]
    fn output_is_kept_and_a_failure_is_a_fault() {
        let runner = script(
            "printf $WORD; echo oops >&2; exit 3",
            &[("WORD", "hello"), ("Output MIME type", "text/plain")],
        );
        runner.engine.step();
        let seen = &runner.output("success")[0];
        assert_eq!((seen.text(), &seen["command"], &seen["mime.type"]), ("hello", "sh", "text/plain"));
        assert_eq!(runner.fault().unwrap(), "sh ended with status 3");
        assert_eq!(runner.engine.take_notices()[0].message, "sh says: oops");
    }

    #[test]
    fn a_lasting_program_gives_batches_of_lines_and_dies_with_the_stop() {
        let runner = script(
            "echo $$ >&2; printf half; exec sleep 600",
            &[(BATCH.name, "10 ms"), (MERGE.name, "true")],
        );
        std::thread::scope(|scope| {
            scope.spawn(|| runner.engine.step());
            eventually(|| runner.output("success").pop());
            runner.engine.set_running(Runner::SUBJECT, false);
        });
        let id = rustix::process::Pid::from_raw(runner.texts("success").concat().trim().parse().unwrap());
        assert!(rustix::process::test_kill_process(id.unwrap()).is_err());
    }

    #[test]
    fn a_missing_program_is_named() {
        let mut runner = Runner::new(&TYPE, &[("Command", "./missing")]);
        assert!(runner.run().fault().unwrap().contains("missing: No such file"));
    }
}
