//! What the processors that search content with regular expressions share.

use std::fmt::Write;
use std::io::Read;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::{Failure, FlowFile, Invalid, Property, Session, Setup};
use crate::expression::{EvalError, JavaRegex, Subject, Template};
use crate::records::Charset;

pub const CHARSET: Property = Property::new(
    "Character Set",
    "The encoding of the content, such as UTF-8 or windows-1252. A byte order mark outranks it, and is not part of the text.",
)
.default("UTF-8");

/// A regex that matches just this text.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii() && !character.is_ascii_alphanumeric() {
            let _ = write!(quoted, r"\x{:02x}", u32::from(character));
        } else {
            quoted.push(character);
        }
    }
    quoted
}

/// A regex that may hold expressions. What they give is matched literally.
pub enum Pattern {
    Fixed(Arc<JavaRegex>),
    PerFlowFile { template: Template, latest: Mutex<Option<(String, Arc<JavaRegex>)>> },
}

impl Pattern {
    pub fn new(setup: &mut Setup, field: &str, template: Template) -> Result<Self, Invalid> {
        match template.constant().map(JavaRegex::compile) {
            Some(Ok(regex)) => Ok(Self::Fixed(Arc::new(regex))),
            Some(Err(cause)) => Err(setup.problem(field, cause)),
            None => Ok(Self::PerFlowFile { template, latest: Mutex::default() }),
        }
    }

    pub fn regex(&self, subject: &dyn Subject) -> Result<Arc<JavaRegex>, EvalError> {
        let (template, latest) = match self {
            Self::Fixed(regex) => return Ok(regex.clone()),
            Self::PerFlowFile { template, latest } => (template, latest),
        };
        let parts = template.parts(subject);
        let parts =
            parts.map(|part| part.map(|(text, is_data)| if is_data { quote(&text).into() } else { text }));
        let text = parts.collect::<Result<String, _>>()?;
        if let Some((_, regex)) = latest.lock().as_ref().filter(|(known, _)| *known == text) {
            return Ok(regex.clone());
        }
        let regex = Arc::new(JavaRegex::compile(&text)?);
        *latest.lock() = Some((text, regex.clone()));
        Ok(regex)
    }
}

/// The start of a FlowFile's content, as text. It is only searched, so any bytes will do.
pub struct Excerpt {
    charset: Charset,
    most_bytes: u64,
}

impl Excerpt {
    pub fn new(setup: &mut Setup, size: &Property) -> Result<Self, Invalid> {
        let (charset, most_bytes) = (setup.parse(&CHARSET, Charset::for_reading), setup.size(size));
        Ok(Self { charset: charset?, most_bytes: most_bytes? })
    }

    pub fn read(&self, session: &mut Session, flowfile: &FlowFile) -> Result<String, Failure> {
        let mut bytes = Vec::with_capacity(flowfile.size().min(self.most_bytes) as usize);
        session.read(flowfile)?.take(self.most_bytes).read_to_end(&mut bytes)?;
        Ok(self.charset.decode_lossy(&bytes).into_owned())
    }
}
