//! Makes a request of a FlowFile.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Client, Method, Request, Url};
use tokio::time::Instant;

use super::properties::*;
use crate::engine::{Invalid, Setup};
use crate::expression::{JavaRegex, Template};
use crate::store::{ContentReader, FlowFileData, INLINE_LIMIT};

const FORM_FIELD: &str = "post:form:";
/// Attributes that never become headers by matching a pattern.
const NOT_SENT: &[&str] = &[
    "uuid",
    "filename",
    "path",
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
    "expect",
];

type Source = Box<dyn Read + Send>;

/// When the server's silence ends the request. Every piece of the body that it takes puts this off.
pub type Deadline = Arc<Mutex<Instant>>;

pub struct Recipe {
    method: Template,
    url: Template,
    credentials: Option<(String, Option<String>)>,
    headers: Vec<(HeaderName, Template)>,
    sent_attributes: Option<JavaRegex>,
    dated: bool,
    sends_content: bool,
    content_type: Template,
    form_name: Option<Template>,
    form_filename: bool,
    form_fields: Vec<(String, Template)>,
    chunked: bool,
    gzip: bool,
    write_timeout: Duration,
    pub read_timeout: Duration,
}

/// Zero means no limit.
pub fn timeout(duration: Duration) -> Duration {
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    if duration.is_zero() { YEAR } else { duration.min(YEAR) }
}

fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).map_err(|error| format!("it is not a URL: {error}"))?;
    matches!(url.scheme(), "http" | "https")
        .then_some(url)
        .ok_or("it must start with http:// or https://".into())
}

fn parse_method(text: &str) -> Result<Method, String> {
    text.trim().to_ascii_uppercase().parse().map_err(|_| format!("{text:?} is not an HTTP method"))
}

pub fn has_body(method: &Method) -> bool {
    [Method::POST, Method::PUT, Method::PATCH].contains(method)
}

impl Recipe {
    pub fn prepare(setup: &mut Setup) -> Result<Self, Invalid> {
        let (mut headers, mut form_fields) =
            (vec![(header::USER_AGENT, setup.template(&USER_AGENT)?)], Vec::new());
        for (name, value) in setup.user_defined_templates()? {
            match (name.strip_prefix(FORM_FIELD), name.parse()) {
                (Some(field), _) => form_fields.push((field.to_owned(), value)),
                (None, Ok(name)) => headers.push((name, value)),
                (None, Err(_)) => _ = setup.problem(&name, "it is neither a property nor a header's name"),
            }
        }
        let (sends_content, form_name) = (setup.flag(&SEND_BODY)?, setup.optional_template(&FORM_NAME)?);
        let form_name = form_name.filter(|name| name.constant() != Some(""));
        if sends_content && form_name.is_none() && !form_fields.is_empty() {
            setup.problem(FORM_NAME.name, "it needs a value to send the content beside form fields");
        }
        let (username, password) = (setup.optional_text(&USERNAME)?, setup.optional_text(&PASSWORD)?);
        Ok(Self {
            method: setup.checked_template(&METHOD, parse_method)?,
            url: setup.checked_template(&URL, parse_url)?,
            credentials: username.filter(|name| !name.is_empty()).map(|name| (name, password)),
            headers,
            sent_attributes: setup.regex(&SENT_ATTRIBUTES)?,
            dated: setup.flag(&DATE)?,
            sends_content,
            content_type: setup.template(&CONTENT_TYPE)?,
            form_name,
            form_filename: setup.flag(&FORM_FILENAME)?,
            form_fields,
            chunked: setup.flag(&CHUNKED)?,
            gzip: setup.text(&ENCODING)? == "GZIP",
            write_timeout: timeout(setup.duration(&WRITE_TIMEOUT)?),
            read_timeout: timeout(setup.duration(&READ_TIMEOUT)?),
        })
    }

    pub fn build(
        &self,
        client: &Client,
        flowfile: &FlowFileData,
        content: Option<ContentReader>,
        deadline: &Deadline,
    ) -> Result<Request, String> {
        let url =
            parse_url(&value(&self.url, flowfile)?).map_err(|cause| format!("{}: {cause}", URL.name))?;
        let method = parse_method(&value(&self.method, flowfile)?)?;
        let (mut request, mut headers) = (client.request(method.clone(), url), HeaderMap::new());
        if let Some((name, password)) = &self.credentials {
            request = request.basic_auth(name, password.as_ref());
        }
        if let Some(wanted) = &self.sent_attributes {
            for (name, text) in flowfile.pairs() {
                let is_ours = name.starts_with("invokehttp.")
                    || NOT_SENT.iter().any(|kept| kept.eq_ignore_ascii_case(name));
                if !is_ours && wanted.matches(name).map_err(|error| error.to_string())? {
                    set(
                        &mut headers,
                        name.parse().map_err(|_| format!("{name:?} is not a header's name"))?,
                        &text,
                    )?;
                }
            }
        }
        if self.dated {
            set(
                &mut headers,
                header::DATE,
                &jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string(),
            )?;
        }
        if has_body(&method) {
            let content = content
                .ok_or(format!("{method} sends a FlowFile's content, so it needs an incoming connection"))?;
            request = request.body(self.body(flowfile, content, &mut headers, deadline)?);
        }
        for (name, template) in &self.headers {
            set(&mut headers, name.clone(), &value(template, flowfile)?)?;
        }
        request.headers(headers).build().map_err(|error| error.without_url().to_string())
    }

    fn body(
        &self,
        flowfile: &FlowFileData,
        content: ContentReader,
        headers: &mut HeaderMap,
        deadline: &Deadline,
    ) -> Result<Body, String> {
        let mut content_type = value(&self.content_type, flowfile)?;
        if content_type.trim().is_empty() {
            content_type = "application/octet-stream".into();
        }
        set(headers, header::CONTENT_TYPE, &content_type)?;
        let mut length = if self.sends_content { flowfile.size() } else { 0 };
        let mut source: Source = Box::new(content.take(length));
        if self.form_name.is_some() || !self.form_fields.is_empty() {
            let boundary = format!("{:032x}", fastrand::u128(..));
            let (before, after) = self.form(flowfile, &boundary, &content_type)?;
            length += (before.len() + after.len()) as u64;
            source = Box::new(Cursor::new(before).chain(source).chain(Cursor::new(after)));
            set(headers, header::CONTENT_TYPE, &format!("multipart/form-data; boundary={boundary}"))?;
        }
        if self.gzip {
            source = Box::new(flate2::read::GzEncoder::new(source, flate2::Compression::fast()));
            set(headers, header::CONTENT_ENCODING, "gzip")?;
        }
        if length <= INLINE_LIMIT as u64 && !self.chunked {
            let mut bytes = Vec::new();
            source.read_to_end(&mut bytes).map_err(|error| error.to_string())?;
            headers.insert(header::CONTENT_LENGTH, bytes.len().into());
            return Ok(bytes.into());
        }
        if !self.chunked && !self.gzip {
            headers.insert(header::CONTENT_LENGTH, length.into());
        }
        Ok(self.stream(source, deadline.clone()))
    }

    /// What goes before the content, and what after.
    fn form(
        &self,
        flowfile: &FlowFileData,
        boundary: &str,
        content_type: &str,
    ) -> Result<(String, String), String> {
        let quoted = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let start =
            |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quoted(name));
        let (mut before, mut after) = (String::new(), format!("--{boundary}--\r\n"));
        for (name, template) in &self.form_fields {
            before += &format!("{}\r\n\r\n{}\r\n", start(name), value(template, flowfile)?);
        }
        if let Some(name) = self.form_name.as_ref().filter(|_| self.sends_content) {
            before += &start(&value(name, flowfile)?);
            if self.form_filename {
                before +=
                    &format!("; filename=\"{}\"", quoted(&flowfile.get("filename").unwrap_or_default()));
            }
            before += &format!("\r\nContent-Type: {}\r\n\r\n", content_type.trim());
            after.insert_str(0, "\r\n");
        }
        Ok((before, after))
    }

    fn stream(&self, source: Source, deadline: Deadline) -> Body {
        let (write_timeout, read_timeout) = (self.write_timeout, self.read_timeout);
        Body::wrap_stream(futures_util::stream::try_unfold(
            (source, deadline),
            move |(mut source, deadline)| async move {
                let read = tokio::task::spawn_blocking(move || {
                    let mut block = Vec::with_capacity(INLINE_LIMIT);
                    source.by_ref().take(INLINE_LIMIT as u64).read_to_end(&mut block).map(|_| (block, source))
                });
                let (block, source) = read.await??;
                // The last piece cannot be told from the others until the server has taken it.
                *deadline.lock() = Instant::now() + write_timeout.max(read_timeout);
                io::Result::Ok((!block.is_empty()).then_some((block, (source, deadline))))
            },
        ))
    }
}

pub fn value(template: &Template, flowfile: &FlowFileData) -> Result<String, String> {
    template.evaluate(flowfile).map(String::from).map_err(|error| error.to_string())
}

fn set(headers: &mut HeaderMap, name: HeaderName, text: &str) -> Result<(), String> {
    let value = HeaderValue::from_bytes(text.trim().as_bytes());
    headers.insert(
        &name,
        value.map_err(|_| format!("the value for the header {name} holds a control character"))?,
    );
    Ok(())
}
