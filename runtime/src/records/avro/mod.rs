//! Avro container files.
//!
//! `apache-avro` checks schemas and supplies the codecs. Blocks and values are handled here, because its
//! reader builds a tree for each record, reorders maps, and takes an empty block for the end of the file.

mod decimal;
mod decoder;
mod encoder;
mod infer;
mod layout;

use std::sync::{Arc, OnceLock};

pub(crate) use apache_avro::Codec as AvroCodec;
pub(super) use decoder::AvroDecoder;
pub(super) use encoder::AvroEncoder;
pub(super) use infer::Inference;
use layout::Layout;

const MAGIC: &[u8; 4] = b"Obj\x01";
/// One block, compressed or not.
const MAX_BLOCK_BYTES: usize = 64 << 20;

/// A schema's text, which is compiled when Avro first needs it.
#[derive(Debug)]
pub(super) struct Definition {
    text: String,
    layout: OnceLock<Result<Arc<Layout>, String>>,
}

impl Definition {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.to_owned(), layout: OnceLock::new() }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    fn layout(&self) -> Result<Arc<Layout>, String> {
        self.layout.get_or_init(|| Layout::parse(&self.text).map(Arc::new)).clone()
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.layout().map(drop)
    }
}
