//! Turns datagrams and streams into messages.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::mpsc::Sender;
use tokio_rustls::TlsAcceptor;

use crate::engine::{Failure, Inlet};
use crate::processors::listening::secure;
use crate::services::sockets::{cannot_listen, serve_each};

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
    let serve = |stream: TcpStream, peer: SocketAddr| {
        // A sender may rightly be silent for days, so only the system can tell that it has gone.
        let _ =
            SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(60)));
        let (tls, queue, inlet) = (tls.clone(), queue.clone(), inlet.clone());
        async move {
            let mut frames =
                Frames { reader: BufReader::new(secure(stream, tls, &inlet).await?), limit, owed: 0 };
            loop {
                let mut bytes = Vec::new();
                // What came before a connection broke is kept too.
                let goes_on = frames.next(&mut bytes).await.unwrap_or(false);
                if !bytes.is_empty() {
                    queue.send(Message { sender: peer.ip().to_canonical(), bytes }).await.ok()?;
                }
                if !goes_on {
                    return Some(());
                }
            }
        }
    };
    // A stop drops this, and with it the connections, which never end by themselves.
    serve_each(listener, MOST_CONNECTIONS, inlet, std::future::pending(), serve).await;
    Ok(())
}

/// A message ends with a line feed, or starts with its length, as in `9 <1>- - hi`.
struct Frames<R> {
    reader: R,
    /// A longer message comes in pieces.
    limit: u64,
    /// What is still to come of a message that gave its length.
    owed: u64,
}

impl<R: AsyncBufRead + Unpin> Frames<R> {
    /// False at the end of the stream.
    async fn next(&mut self, bytes: &mut Vec<u8>) -> io::Result<bool> {
        if self.owed == 0 {
            self.owed = self.length(bytes).await?;
        }
        if self.owed > 0 {
            let count = (&mut self.reader).take(self.owed.min(self.limit)).read_to_end(bytes).await?;
            self.owed -= count as u64;
            return Ok(count > 0);
        }
        let count = (&mut self.reader).take(self.limit).read_until(b'\n', bytes).await?;
        if bytes.pop_if(|last| *last == b'\n').is_some() {
            bytes.pop_if(|last| *last == b'\r');
        }
        Ok(count > 0)
    }

    /// Zero if no length comes first. Then what was read is left in `bytes`, as the start of a line.
    async fn length(&mut self, bytes: &mut Vec<u8>) -> io::Result<u64> {
        let reader = &mut self.reader;
        while bytes.len() < 8 && reader.fill_buf().await?.first().is_some_and(u8::is_ascii_digit) {
            bytes.push(reader.read_u8().await?);
        }
        let length = str::from_utf8(bytes).ok().and_then(|digits| digits.parse::<u64>().ok());
        if let Some(length @ 1..) = length
            && reader.fill_buf().await?.first() == Some(&b' ')
        {
            bytes.push(reader.read_u8().await?);
            if reader.fill_buf().await?.first() == Some(&b'<') {
                bytes.clear();
                return Ok(length);
            }
        }
        Ok(0)
    }
}
