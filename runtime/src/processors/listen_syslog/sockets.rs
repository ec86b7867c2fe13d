//! Turns datagrams and streams into messages.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::mpsc::Sender;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::engine::{Failure, Inlet};
use crate::processors::listening::{accept, cannot_listen, secure};

const MOST_CONNECTIONS: usize = 512;

pub struct Message {
    pub sender: IpAddr,
    pub bytes: Vec<u8>,
}

pub async fn bind_udp(address: SocketAddr, buffer: usize) -> Result<UdpSocket, Failure> {
    let socket = UdpSocket::bind(address).await.map_err(|error| cannot_listen(address, error))?;
    // The system may grant less.
    let _ = SockRef::from(&socket).set_recv_buffer_size(buffer);
    Ok(socket)
}

pub async fn receive_udp(socket: UdpSocket, queue: Sender<Message>) -> Result<(), Failure> {
    let mut datagram = vec![0; 64 << 10];
    loop {
        let place = queue.reserve().await?;
        let (length, peer) = socket.recv_from(&mut datagram).await?;
        if length > 0 {
            place.send(Message { sender: peer.ip().to_canonical(), bytes: datagram[..length].into() });
        }
    }
}

pub async fn receive_tcp(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    limit: u64,
    queue: Sender<Message>,
    inlet: &Inlet,
) -> Result<(), Failure> {
    let mut connections = JoinSet::new();
    loop {
        let (stream, peer) = tokio::select! {
            accepted = accept(&listener, inlet), if connections.len() < MOST_CONNECTIONS => accepted,
            Some(_) = connections.join_next() => continue,
        };
        // A sender may rightly be silent for days, so only the system can tell that it has gone.
        let _ =
            SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(60)));
        let (tls, queue, inlet) = (tls.clone(), queue.clone(), inlet.clone());
        connections.spawn(async move {
            let mut reader = BufReader::new(secure(stream, tls, &inlet).await?);
            while let Some(bytes) = frame(&mut reader, limit).await.ok()? {
                if !bytes.is_empty() {
                    queue.send(Message { sender: peer.ip().to_canonical(), bytes }).await.ok()?;
                }
            }
            Some(())
        });
    }
}

/// A message ends with a line feed, or starts with its length, as in `9 <1>- - hi`. A longer one comes in pieces.
async fn frame(reader: &mut (impl AsyncBufRead + Unpin), limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while bytes.len() < 8 && reader.fill_buf().await?.first().is_some_and(u8::is_ascii_digit) {
        bytes.push(reader.read_u8().await?);
    }
    let length = str::from_utf8(&bytes).ok().and_then(|digits| digits.parse::<u64>().ok());
    if let Some(length) = length
        && reader.fill_buf().await?.first() == Some(&b' ')
    {
        bytes.push(reader.read_u8().await?);
        if length <= limit && reader.fill_buf().await?.first() == Some(&b'<') {
            bytes.clear();
            reader.take(length).read_to_end(&mut bytes).await?;
            return Ok(Some(bytes));
        }
    }
    reader.take(limit).read_until(b'\n', &mut bytes).await?;
    if bytes.is_empty() {
        return Ok(None);
    }
    if bytes.pop_if(|last| *last == b'\n').is_some() {
        bytes.pop_if(|last| *last == b'\r');
    }
    Ok(Some(bytes))
}
