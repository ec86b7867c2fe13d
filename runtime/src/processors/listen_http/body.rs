//! Streams a request's body into the store.

use std::fmt::Display;
use std::io::{self, Write};
use std::pin::pin;

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use futures_util::{Stream, StreamExt};
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::Incoming;
use sluicegate_protocol::units::format_size;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Endpoint;
use super::connection::PATIENCE;
use super::request::Refusal;
use crate::engine::Session;
use crate::store::{Content, ContentFiles, ContentWriter};

/// How much is gathered for one trip to the blocking pool.
const WRITE_BYTES: usize = 256 << 10;
const MOST_PARTS: usize = 1000;

/// What becomes one FlowFile.
pub struct Part {
    pub content: Content,
    pub attributes: Vec<(String, String)>,
}

/// Refuses to take more than `room` bytes.
struct Capped {
    writer: ContentWriter,
    room: u64,
    limit: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("the body is over Maximum Body Size, {}", format_size(*.0))]
struct TooLarge(u64);

impl Capped {
    fn new(writer: ContentWriter, limit: u64) -> Self {
        Self { writer, room: limit, limit }
    }
}

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self
            .room
            .checked_sub(bytes.len() as u64)
            .ok_or_else(|| io::Error::other(TooLarge(self.limit)))?;
        self.writer.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where the bytes of a body go.
enum Sink {
    Plain(Capped),
    Unpacking(Box<MultiGzDecoder<Capped>>),
}

impl Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(capped) => capped.write_all(bytes),
            Self::Unpacking(decoder) => decoder.write_all(bytes),
        }
    }

    fn finish(self) -> io::Result<Content> {
        match self {
            Self::Plain(capped) => capped.writer.finish(),
            Self::Unpacking(decoder) => decoder.finish()?.writer.finish(),
        }
    }
}

pub fn too_large(limit: u64) -> Refusal {
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, TooLarge(limit))
}

pub async fn whole(
    body: &mut Incoming,
    is_gzip: bool,
    limit: u64,
    writer: ContentWriter,
) -> Result<Vec<Part>, Refusal> {
    let capped = Capped::new(writer, limit);
    let sink =
        if is_gzip { Sink::Unpacking(MultiGzDecoder::new(capped).into()) } else { Sink::Plain(capped) };
    Ok(vec![Part { content: store(body.into_data_stream(), sink, broken).await?, attributes: vec![] }])
}

pub async fn parts(
    body: &mut Incoming,
    content_type: &str,
    endpoint: &Endpoint,
    session: &mut Session,
) -> Result<Vec<Part>, Refusal> {
    let limit = endpoint.multipart_size;
    let boundary = multer::parse_boundary(content_type).map_err(malformed)?;
    let constraints = multer::Constraints::new().size_limit(multer::SizeLimit::new().whole_stream(limit));
    let mut form = multer::Multipart::with_constraints(body.into_data_stream(), boundary, constraints);
    let (mut parts, mut room) = (Vec::new(), endpoint.body_size);
    while let Some(field) = patiently(form.next_field()).await?.map_err(malformed)? {
        if parts.len() == MOST_PARTS {
            return Err(Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("a form may have at most {MOST_PARTS} parts"),
            ));
        }
        let content_type = field.headers().get("content-type").and_then(|value| value.to_str().ok());
        let facts = [("name", field.name()), ("filename", field.file_name()), ("content.type", content_type)];
        let facts = facts
            .into_iter()
            .filter_map(|(name, value)| Some((format!("http.multipart.{name}"), value?.to_owned())));
        let headers = field.headers().iter().map(|(name, value)| {
            (format!("http.headers.multipart.{name}"), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        let attributes = facts.chain(headers).collect();
        let capped = Capped { room, ..Capped::new(session.writer(), endpoint.body_size) };
        let content = store(field, Sink::Plain(capped), malformed).await?;
        room -= content.len();
        parts.push(Part { content, attributes });
    }
    let total = parts.len() as u64;
    for (part, place) in parts.iter_mut().zip(1..) {
        let numbers = [
            ("size", part.content.len()),
            ("fragments.sequence.number", place),
            ("fragments.total.number", total),
        ];
        part.attributes
            .extend(numbers.map(|(name, number)| (format!("http.multipart.{name}"), number.to_string())));
    }
    Ok(parts)
}

async fn store<E>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
    mut writer: Sink,
    refuse: fn(E) -> Refusal,
) -> Result<Content, Refusal> {
    let (mut chunks, mut gathered, mut has_written) = (pin!(chunks), Vec::new(), false);
    while let Some(chunk) = patiently(chunks.next()).await? {
        gathered.extend_from_slice(&chunk.map_err(refuse)?);
        if gathered.len() >= WRITE_BYTES {
            (writer, gathered) =
                off_thread(move || writer.write(&gathered).map(|()| (writer, gathered))).await?;
            gathered.clear();
            has_written = true;
        }
    }
    if !has_written
        && matches!(&writer, Sink::Plain(capped) if gathered.len() as u64 <= capped.room)
        && let Some(content) = ContentFiles::small(&gathered)
    {
        return Ok(content);
    }
    off_thread(move || writer.write(&gathered).and_then(|()| writer.finish())).await
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    spawn_blocking(work).await.map_err(Refusal::not_stored)?.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidInput | io::ErrorKind::UnexpectedEof => {
            Refusal::new(StatusCode::BAD_REQUEST, format!("the body is not valid gzip: {error}"))
        }
        _ => error.downcast().map_or_else(Refusal::not_stored, |TooLarge(limit)| too_large(limit)),
    })
}

async fn patiently<T>(arrival: impl Future<Output = T>) -> Result<T, Refusal> {
    timeout(PATIENCE, arrival)
        .await
        .map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving"))
}

fn broken(error: impl Display) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, format!("the body is incomplete: {error}"))
}

fn malformed(error: multer::Error) -> Refusal {
    match error {
        multer::Error::StreamSizeExceeded { limit } => Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the form is over Multipart Request Max Size, {limit} bytes"),
        ),
        error => Refusal::new(StatusCode::BAD_REQUEST, format!("the form is malformed: {error}")),
    }
}
