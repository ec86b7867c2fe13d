//! The one choice of cryptography behind every TLS connection, and of randomness behind UUIDs.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// Makes this crate's provider the process's, unless the program has chosen one.
pub fn install_tls_provider() {
    let _ = ring().install_default();
}

pub(crate) fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(ring()))
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
fn ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// One that nobody can guess.
pub(crate) fn random_uuid() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}
