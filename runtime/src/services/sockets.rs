//! Listening on a port and serving its connections, for everything that does.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::ssl_context::{ClientAuth, SslContext};
use crate::engine::{Failure, Inlet};

/// A connection, plain or under TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for S {}

/// Reads the certificates.
pub fn acceptor(tls: Option<&(SslContext, ClientAuth)>) -> Result<Option<TlsAcceptor>, Failure> {
    let config = tls.map(|(context, clients)| context.server_config(*clients));
    Ok(config.transpose().map_err(Failure::new)?.map(|config| Arc::new(config).into()))
}

pub fn cannot_listen(address: SocketAddr, error: io::Error) -> Failure {
    Failure::new(format!("cannot listen on {address}: {error}"))
}

pub async fn bind(address: SocketAddr) -> Result<TcpListener, Failure> {
    TcpListener::bind(address).await.map_err(|error| cannot_listen(address, error))
}

/// Outlasts errors, such as a shortage of file descriptors.
async fn accept(listener: &TcpListener, inlet: &Inlet) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                inlet.warn(format!("cannot accept a connection: {error}"));
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
    }
}

/// Gives each connection a task until `closing`, and then waits for those under way. Beyond `most`,
/// clients wait to be accepted, so that the store cannot run out of file descriptors.
pub async fn serve_each<F: Future<Output: Send> + Send + 'static>(
    listener: TcpListener,
    most: usize,
    inlet: &Inlet,
    closing: impl Future<Output = ()>,
    serve: impl Fn(TcpStream, SocketAddr) -> F,
) {
    let (mut connections, mut closing) = (JoinSet::new(), pin!(closing));
    loop {
        tokio::select! {
            (stream, peer) = accept(&listener, inlet), if connections.len() < most => {
                connections.spawn(serve(stream, peer));
            }
            Some(_) = connections.join_next() => {}
            () = &mut closing => break,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}
