//! What the processors that own a socket share.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use crate::engine::{Failure, Inlet, Invalid, Property, Setup, parse_number};

pub const ADDRESS: Property = Property::new(
    "Listening Address",
    "The IP address to listen on. The default admits only this machine; `0.0.0.0` admits anyone who can reach it.",
)
.default("127.0.0.1")
.environment();

pub fn address(setup: &mut Setup, port: &Property) -> Result<SocketAddr, Invalid> {
    let port = setup.parse(port, parse_port);
    let address = setup.parse(&ADDRESS, |text| match text.trim() {
        name if name.eq_ignore_ascii_case("localhost") => Ok(IpAddr::from(Ipv4Addr::LOCALHOST)),
        text => text.trim_matches(['[', ']']).parse().map_err(|_| format!("{text:?} is not an IP address")),
    });
    Ok(SocketAddr::new(address?, port?))
}

pub fn parse_port(text: &str) -> Result<u16, String> {
    parse_number(text, 1..=65535).map(|port| port as u16)
}

pub fn cannot_listen(address: SocketAddr, error: io::Error) -> Failure {
    Failure::new(format!("cannot listen on {address}: {error}"))
}

pub async fn bind(address: SocketAddr) -> Result<TcpListener, Failure> {
    TcpListener::bind(address).await.map_err(|error| cannot_listen(address, error))
}

/// Outlasts errors, such as a shortage of file descriptors.
pub async fn accept(listener: &TcpListener, inlet: &Inlet) -> (TcpStream, SocketAddr) {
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
