//! The server's end of NiFi's map cache protocol, for one client.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::engine::{Inlet, OwnCache, Ticket};
use crate::services::cache::map_cache::wire::{
    AGREED, MAGIC, NO_REVISION, OTHER_VERSION, REFUSED, VERSION, checked_length, write_bytes,
};

/// How long a client may take over one request or reply, and may be silent between requests.
const PATIENCE: Duration = Duration::from_secs(30);
const IDLE: Duration = Duration::from_secs(600);
/// Requests that arrive together share one cut, until their replies are this large.
const BUFFER: usize = 64 << 10;
const LONGEST_NAME: usize = 32;
const MOST_KEYS: usize = 1 << 20;
/// The store's keys are text. Any other key is kept in Base64, after this.
const BINARY: char = '\u{1}';

pub async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(PATIENCE, work).await?
}

pub async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    inlet: &Inlet,
    read_size: usize,
) -> io::Result<()> {
    let stream = BufReader::with_capacity(BUFFER, stream);
    let mut client = Client { stream, inlet, read_size, replies: Vec::new(), awaited: None };
    in_time(client.agree_on_version()).await?;
    loop {
        let has_more = tokio::select! {
            more = tokio::time::timeout(IDLE, client.stream.fill_buf()) => !more.unwrap_or(Ok(&[]))?.is_empty(),
            () = inlet.stopped() => false,
        };
        let outcome = if has_more { in_time(client.answer()).await } else { Ok(false) };
        let goes_on = matches!(outcome, Ok(true));
        if !goes_on || client.stream.buffer().is_empty() || client.replies.len() >= BUFFER {
            client.reply().await?;
        }
        if !goes_on {
            return outcome.and(in_time(client.stream.shutdown()).await.or(Ok(())));
        }
    }
}

struct Client<'a, S> {
    stream: BufReader<S>,
    inlet: &'a Inlet,
    read_size: usize,
    replies: Vec<u8>,
    /// The cut that must be durable before the replies go out.
    awaited: Option<Ticket>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Client<'_, S> {
    async fn agree_on_version(&mut self) -> io::Result<()> {
        if self.stream.read_u32().await?.to_be_bytes() != MAGIC {
            return Err(io::Error::other("it is no map cache client, or it expects TLS"));
        }
        loop {
            let version = self.stream.read_i32().await?;
            match version {
                ..1 => self.replies.extend([REFUSED, 0, 0]),
                1..=VERSION => self.replies.push(AGREED),
                _ => self.replies.extend([OTHER_VERSION].into_iter().chain(VERSION.to_be_bytes())),
            }
            self.reply().await?;
            match version {
                ..1 => return Err(io::Error::other(format!("there is no protocol version {version}"))),
                1..=VERSION => return Ok(()),
                _ => {}
            }
        }
    }

    /// Carries out one request. False when the client says goodbye.
    async fn answer(&mut self) -> io::Result<bool> {
        let length = self.stream.read_u16().await?;
        let name = self.exactly(length.into(), LONGEST_NAME).await?;
        match &*String::from_utf8_lossy(&name) {
            "close" => return Ok(false),
            "get" => self.get().await?,
            "subMap" => {
                for _ in 0..checked_length(self.stream.read_i32().await?, MOST_KEYS)? {
                    self.get().await?;
                    if self.replies.len() >= BUFFER {
                        self.reply().await?;
                    }
                }
            }
            "containsKey" => {
                let key = self.key().await?;
                self.with(|cache, out| out.push(cache.get(&key).is_some().into()))?;
            }
            "fetch" => {
                let key = self.key().await?;
                self.with(|cache, out| {
                    out.extend(cache.revision(&key).map_or(NO_REVISION, u64::cast_signed).to_be_bytes());
                    write_value(out, cache.get(&key));
                })?;
            }
            "keySet" => self.with(|cache, out| {
                out.extend((cache.keys().count() as u32).to_be_bytes());
                cache.keys().for_each(|key| write_bytes(out, &key_bytes(key)));
            })?,
            "put" => {
                let (key, value) = (self.key().await?, self.bytes().await?);
                self.with(|cache, out| {
                    cache.put(&key, &value);
                    out.push(true.into());
                })?;
            }
            "putIfAbsent" => {
                let (key, value) = (self.key().await?, self.bytes().await?);
                self.with(|cache, out| out.push(put_if_absent(cache, &key, &value).is_none().into()))?;
            }
            "getAndPutIfAbsent" => {
                let (key, value) = (self.key().await?, self.bytes().await?);
                self.with(|cache, out| write_value(out, put_if_absent(cache, &key, &value)))?;
            }
            "replace" => {
                let (key, revision, value) =
                    (self.key().await?, self.stream.read_i64().await?, self.bytes().await?);
                self.with(|cache, out| out.push(replace(cache, &key, revision, &value).into()))?;
            }
            "remove" => {
                let key = self.key().await?;
                self.with(|cache, out| out.push(cache.remove(&key).is_some().into()))?;
            }
            "removeAndGet" => {
                let key = self.key().await?;
                self.with(|cache, out| write_value(out, cache.remove(&key)))?;
            }
            other => return Err(io::Error::other(format!("there is no operation {other:?}"))),
        }
        Ok(true)
    }

    async fn get(&mut self) -> io::Result<()> {
        let key = self.key().await?;
        self.with(|cache, out| write_value(out, cache.get(&key)))
    }

    fn with(&mut self, act: impl FnOnce(&mut OwnCache, &mut Vec<u8>)) -> io::Result<()> {
        let ticket = self.inlet.with_cache(|cache| act(cache, &mut self.replies));
        self.awaited = Some(ticket.ok_or(ErrorKind::ConnectionAborted)?);
        Ok(())
    }

    async fn reply(&mut self) -> io::Result<()> {
        // Taken first, so that replies which never became true are never sent.
        let replies = std::mem::take(&mut self.replies);
        if let Some(ticket) = self.awaited.take() {
            self.inlet.durable(ticket).await.map_err(|failure| io::Error::other(failure.to_string()))?;
        }
        in_time(self.stream.write_all(&replies)).await?;
        in_time(self.stream.flush()).await
    }

    async fn key(&mut self) -> io::Result<String> {
        let bytes = self.bytes().await?;
        Ok(match str::from_utf8(&bytes) {
            Ok(text) if !text.starts_with(BINARY) => text.into(),
            _ => format!("{BINARY}{}", STANDARD.encode(bytes)),
        })
    }

    async fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let length = self.stream.read_i32().await?;
        self.exactly(length, self.read_size).await
    }

    async fn exactly(&mut self, length: i32, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; checked_length(length, most)?];
        self.stream.read_exact(&mut bytes).await.map(|_| bytes)
    }
}

fn key_bytes(key: &str) -> Cow<'_, [u8]> {
    let decoded = key.strip_prefix(BINARY).and_then(|encoded| STANDARD.decode(encoded).ok());
    decoded.map_or(key.as_bytes().into(), Cow::Owned)
}

fn write_value(out: &mut Vec<u8>, value: Option<Vec<u8>>) {
    write_bytes(out, &value.unwrap_or_default());
}

/// Returns the value that was there.
fn put_if_absent(cache: &mut OwnCache, key: &str, value: &[u8]) -> Option<Vec<u8>> {
    let old = cache.get(key);
    if old.is_none() {
        cache.put(key, value);
    }
    old
}

/// NiFi's client creates a key with revision 0, which no key here ever has. So of two first signals
/// one is told to try again, where NiFi's own server lets it overwrite the other.
fn replace(cache: &mut OwnCache, key: &str, revision: i64, value: &[u8]) -> bool {
    let is_current = cache.revision(key).map_or(revision <= 0, |current| current.cast_signed() == revision);
    if is_current {
        cache.put(key, value);
    }
    is_current
}
