use encoding_rs::{Decoder, EncoderResult, Encoding, UTF_8, WINDOWS_1252};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Charset {
    encoding: &'static Encoding,
    /// The library treats ASCII and Latin-1 as windows-1252, which has more characters than either.
    highest: char,
    /// It is a processor's own property, not that of a reader or writer.
    is_own: bool,
}

impl Default for Charset {
    fn default() -> Self {
        Self { encoding: UTF_8, highest: char::MAX, is_own: false }
    }
}

impl Charset {
    pub(crate) fn for_reading(label: &str) -> Result<Self, String> {
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            format!("{label:?} is not a known character set; examples are UTF-8, windows-1252 and Shift_JIS")
        })?;
        let highest = match encoding == WINDOWS_1252 && !label.contains("1252") {
            true if label.to_ascii_lowercase().contains("ascii") => '\x7f',
            true => '\u{ff}',
            false => char::MAX,
        };
        Ok(Self { encoding, highest, is_own: false })
    }

    pub(crate) fn for_writing(label: &str) -> Result<Self, String> {
        let charset = Self::for_reading(label)?;
        if charset.encoding.output_encoding() != charset.encoding {
            return Err(format!("{label} can be read but not written; use UTF-8"));
        }
        Ok(charset)
    }

    pub(crate) fn own(self) -> Self {
        Self { is_own: true, ..self }
    }

    /// Goes before the property's name in a message.
    pub(super) fn whose(self, service: &'static str) -> &'static str {
        if self.is_own { "" } else { service }
    }

    pub(super) fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    /// A byte order mark is removed, and outranks the configured set.
    pub(super) fn decoder(self) -> Decoder {
        self.encoding.new_decoder()
    }

    /// `None` if the bytes are not text in this set.
    pub(crate) fn decode(self, bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
        self.encoding.decode_without_bom_handling_and_without_replacement(bytes)
    }

    /// For showing only: invalid bytes become replacement characters.
    pub(crate) fn decode_lossy(self, bytes: &[u8]) -> std::borrow::Cow<'_, str> {
        self.encoding.decode(bytes).0
    }

    pub(crate) fn encode(self, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
        let whose = self.whose("the writer's ");
        let lacks = |c: char| format!("{whose}Character Set has no {c:?}; set it to UTF-8");
        if let Some(c) = text.chars().find(|&c| c > self.highest) {
            return Err(lacks(c));
        }
        let mut encoder = self.encoding.new_encoder();
        let mut rest = text;
        loop {
            out.reserve(rest.len() + 16);
            match encoder.encode_from_utf8_to_vec_without_replacement(rest, out, true) {
                (EncoderResult::InputEmpty, _) => return Ok(()),
                (EncoderResult::OutputFull, read) => rest = &rest[read..],
                (EncoderResult::Unmappable(c), _) => return Err(lacks(c)),
            }
        }
    }
}
