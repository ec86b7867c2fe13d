//! Reads the fields of a date from text. `resolve` makes a moment of them.

use super::pattern::{Digits, Field, Item, Style, Width};
use super::zone::{NAMES, offset_seconds};
use super::{DatePattern, Zone};

/// The fields as written, not yet checked against each other.
#[derive(Clone, Default)]
pub(super) struct Fields {
    pub(super) values: Vec<(Field, i64)>,
    pub(super) zone: Option<Zone>,
}

impl Fields {
    pub(super) fn get(&self, field: Field) -> Option<i64> {
        self.values.iter().find(|(known, _)| *known == field).map(|&(_, value)| value)
    }

    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        match self.get(field) {
            Some(known) => (known == value).then_some(()),
            None => {
                self.values.push((field, value));
                Some(())
            }
        }
    }
}

impl DatePattern {
    /// Lenient reading takes any letter case, any form of a name, and numbers of any width.
    pub(super) fn read(&self, text: &str, lenient: bool) -> Option<Fields> {
        let mut reader = Reader { rest: text, lenient, fields: Fields::default() };
        self.items.iter().try_for_each(|item| reader.item(item))?;
        reader.rest.is_empty().then_some(reader.fields)
    }
}

#[derive(Clone)]
struct Reader<'a> {
    rest: &'a str,
    lenient: bool,
    fields: Fields,
}

impl<'a> Reader<'a> {
    fn item(&mut self, item: &Item) -> Option<()> {
        match *item {
            Item::Literal(character) => self.take(character.encode_utf8(&mut [0; 4])),
            Item::Number(digits) => self.number(digits),
            Item::Name(field, width) => self.name(field, width),
            Item::Offset { letters, zulu } => {
                let offset = if zulu && self.take("Z").is_some() { 0 } else { self.offset(letters)? };
                self.fields.set(Field::Offset, offset)
            }
            Item::GmtOffset { .. } => {
                self.take("GMT")?;
                let offset = if self.rest.starts_with(['+', '-']) { self.gmt_offset()? } else { 0 };
                self.fields.set(Field::Offset, offset)
            }
            Item::ZoneId | Item::ZoneName { .. } => {
                self.fields.zone = Some(self.zone(matches!(item, Item::ZoneName { .. }))?);
                Some(())
            }
            Item::Optional(ref items) => {
                let mut attempt = self.clone();
                if items.iter().try_for_each(|item| attempt.item(item)).is_some() {
                    *self = attempt;
                }
                Some(())
            }
            Item::Padded(_, ref item) => {
                self.rest = self.rest.trim_start_matches(' ');
                self.item(item)
            }
        }
    }

    fn sees(&self, word: &str) -> bool {
        self.rest
            .get(..word.len())
            .is_some_and(|seen| seen == word || self.lenient && seen.eq_ignore_ascii_case(word))
    }

    fn take(&mut self, word: &str) -> Option<()> {
        self.sees(word).then(|| self.rest = &self.rest[word.len()..])
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn number(&mut self, Digits { field, style, least, most, reserved, adjacent }: Digits) -> Option<()> {
        let takes_minus = matches!(style, Style::Signed | Style::SignedWhenWide);
        let minus = takes_minus && self.take("-").is_some();
        let plus = !minus
            && takes_minus
            && (self.lenient || style == Style::SignedWhenWide)
            && self.take("+").is_some();
        let (least, most) = match style {
            Style::Fraction if self.lenient => (0, 9),
            Style::TwoDigitYear if self.lenient => (1, 9),
            _ if self.lenient && !adjacent => (1, most.max(9)),
            _ => (least, most),
        };
        let available = self.rest.bytes().take(most + reserved).take_while(u8::is_ascii_digit).count();
        let length = available.saturating_sub(reserved).max(least);
        let sign_is_wrong =
            !self.lenient && style == Style::SignedWhenWide && !minus && plus != (length > least);
        if length > available || sign_is_wrong {
            return None;
        }
        let written: i64 = if length == 0 { 0 } else { self.advance(length).parse().ok()? };
        let value = match style {
            Style::Fraction => written * 10i64.pow(9 - length as u32),
            Style::TwoDigitYear if length == 2 => 2000 + written,
            _ if minus => -written,
            _ => written,
        };
        self.fields.set(field, value)
    }

    fn name(&mut self, field: Field, width: Width) -> Option<()> {
        let widths =
            [Width::Full, Width::Short, Width::Narrow].into_iter().filter(|&it| self.lenient || it == width);
        let mut names =
            widths.flat_map(|width| (1..).map_while(move |value| Some((field.name(value, width)?, value))));
        match names.find(|(name, _)| self.sees(name)) {
            Some((name, value)) => {
                self.advance(name.len());
                self.fields.set(field, value)
            }
            None if self.lenient && field == Field::Month => self.number(Digits {
                field,
                style: Style::Signed,
                least: 1,
                most: 19,
                reserved: 0,
                adjacent: false,
            }),
            None => None,
        }
    }

    fn offset(&mut self, letters: usize) -> Option<i64> {
        let (least, most) = match letters {
            _ if self.lenient => (1, 3),
            1 => (1, 2),
            2 | 3 => (2, 2),
            _ => (2, 3),
        };
        let step = if matches!(letters, 3 | 5) { 3 } else { 2 };
        let (length, seconds) =
            (least..=most).rev().map(|parts| 3 + (parts - 1) * step).find_map(|length| {
                let text = self
                    .rest
                    .get(..length)
                    .filter(|text| length == 3 || text.contains(':') == (step == 3))?;
                Some((length, offset_seconds(text)?))
            })?;
        self.advance(length);
        Some(seconds)
    }

    /// Here the hour may have a single digit, as in `+5:30`.
    fn gmt_offset(&mut self) -> Option<i64> {
        let length = 1 + self.rest[1..]
            .bytes()
            .take(8)
            .take_while(|byte| byte.is_ascii_digit() || *byte == b':')
            .count();
        let mut text = self.advance(length).to_owned();
        if text.find(':') == Some(2) {
            text.insert(1, '0');
        }
        offset_seconds(&text)
    }

    fn zone(&mut self, by_name: bool) -> Option<Zone> {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte);
        let word = &self.rest[..self.rest.bytes().take(40).take_while(is_part).count()];
        let names =
            NAMES.iter().filter(|_| by_name).flat_map(|&(short, _, long, id)| [(long, id), (short, id)]);
        let named = names.filter(|(name, _)| self.sees(name)).min_by_key(|(name, _)| usize::MAX - name.len());
        // The longer reading wins, so that `GMT+02:00` is not cut short at `GMT`.
        let longer = named.map_or(1, |(name, _)| name.len() + 1)..=word.len();
        let has_colon = |id: &&str| id.contains(':') || !id.contains(['+', '-']) || id.contains('/');
        let by_id = longer
            .rev()
            .map(|length| &word[..length])
            .filter(has_colon)
            .find_map(|id| Some((id, Zone::named(id).ok()?)));
        let (taken, zone) =
            by_id.or_else(|| named.and_then(|(name, id)| Some((name, Zone::named(id).ok()?))))?;
        self.advance(taken.len());
        Some(zone)
    }
}
