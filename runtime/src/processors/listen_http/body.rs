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
use tokio::task::spawn_blocking;
use tokio::time::timeout;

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

/// Where the bytes of a body go.
enum Sink {
    Plain(ContentWriter),
    Unpacking(Box<MultiGzDecoder<ContentWriter>>),
}

impl Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(writer) => writer.write_all(bytes),
            Self::Unpacking(decoder) => decoder.write_all(bytes),
        }
    }

    fn finish(self) -> io::Result<Content> {
        match self {
            Self::Plain(writer) => writer.finish(),
            Self::Unpacking(decoder) => decoder.finish()?.finish(),
        }
    }
}

pub async fn whole(body: &mut Incoming, is_gzip: bool, writer: ContentWriter) -> Result<Vec<Part>, Refusal> {
    let sink =
        if is_gzip { Sink::Unpacking(MultiGzDecoder::new(writer).into()) } else { Sink::Plain(writer) };
    Ok(vec![Part { content: store(body.into_data_stream(), sink, broken).await?, attributes: vec![] }])
}

pub async fn parts(
    body: &mut Incoming,
    content_type: &str,
    limit: u64,
    session: &mut Session,
) -> Result<Vec<Part>, Refusal> {
    let boundary = multer::parse_boundary(content_type).map_err(malformed)?;
    let constraints = multer::Constraints::new().size_limit(multer::SizeLimit::new().whole_stream(limit));
    let mut form = multer::Multipart::with_constraints(body.into_data_stream(), boundary, constraints);
    let mut parts = Vec::new();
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
        parts.push(Part {
            content: store(field, Sink::Plain(session.writer()), malformed).await?,
            attributes,
        });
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
        && matches!(writer, Sink::Plain(_))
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
        _ => Refusal::not_stored(error),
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
