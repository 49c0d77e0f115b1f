//! `map:serial:time:md5:size:bytes:cpcode[:status[:arlid:network:mapname:region:(max_age|vcd:product)]]`
//!
//! Each field is first read in its usual form, eight bytes at a time. Anything else, and every
//! error, goes to the plain readers that the other formats use.

use fd_core::replay::SIZE_LIMIT;

use super::{LineFormat, uncommented};
use crate::clock::Clock;
use crate::record::{Record, Reject};
use crate::value::{bytes, number, optional_number, present, size};
use crate::words::{digits, hex_id, marks};

const MOST_FIELDS: usize = 14;

pub(super) struct Storelog {
    pub(super) clock: Clock,
}

impl LineFormat for Storelog {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let line = uncommented(line)?;
        let mut fields = Fields { line, starts: [0; 16], count: 1 };
        fields.split();
        if fields.count < 7 {
            return Err(Reject::Malformed(format!(
                "a storelog line has at least 7 fields, not {}",
                fields.count
            )));
        }
        record.map = fields.word(0);
        record.serial = Some(fields.number(1, |field| number("serial", field))?);
        record.time_ms = match fields.milliseconds(2).filter(|time| self.clock.is_possible(*time)) {
            Some(time) => time,
            None => self.clock.read_seconds("time", fields.get(2))?,
        };
        record.id = hex_id(fields.word(3))
            .ok_or_else(|| Reject::field("md5", fields.get(3), "16 hex digits"))?;
        record.size = fields.number(4, |field| size("size", field))?;
        record.bytes =
            fields.number(5, |field| bytes("bytes", field).map(u64::cast_signed))?.cast_unsigned();
        record.cpcode = Some(fields.number(6, |field| number("cpcode", field))?);
        if fields.count >= 8 {
            let status = fields.word(7);
            let mut miss = false;
            for letter in status {
                miss |= matches!(letter, b'o' | b'p');
                record.peer |= *letter == b'g';
                record.prefetch |= *letter == b'K';
            }
            record.hit = (!matches!(status, b"" | b"-")).then_some(!miss);
        }
        if fields.count >= 13 {
            record.arlid = fields.number(8, |field| optional_number("arlid", field))?;
            record.network = fields.word(9);
            record.mapname = fields.word(10);
            record.region = fields.number(11, |field| optional_number("region", field))?;
            record.site =
                if record.region.is_some() { fields.word(11) } else { present(fields.get(11)) };
            match fields.count {
                13 => {
                    record.max_age = fields.number(12, |field| optional_number("max_age", field))?
                }
                _ => record.vcd = fields.number(12, |field| optional_number("vcd", field))?,
            }
        }
        Ok(())
    }
}

struct Fields<'a> {
    line: &'a [u8],
    /// Where each field starts, then where one more would.
    starts: [u32; 16],
    /// Up to 14; the last has the rest of the line.
    count: usize,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn split(&mut self) {
        for block in (0..self.line.len()).step_by(64) {
            let mut colons = marks(self.line, block, [b':']);
            while colons != 0 && self.count < MOST_FIELDS {
                self.starts[self.count] = block as u32 + colons.trailing_zeros() + 1;
                self.count += 1;
                colons &= colons - 1;
            }
        }
        self.starts[self.count] = self.line.len() as u32 + 1;
    }

    #[inline(always)]
    fn bounds(&self, place: usize) -> (usize, usize) {
        (self.starts[place] as usize, self.starts[place + 1] as usize - 1)
    }

    #[inline(always)]
    fn get(&self, place: usize) -> &'a [u8] {
        let (start, end) = self.bounds(place);
        &self.line[start..end]
    }

    #[inline(always)]
    fn word(&self, place: usize) -> &'a [u8] {
        match self.get(place) {
            word @ ([b'!'..=u8::MAX] | [b'!'..=u8::MAX, .., b'!'..=u8::MAX]) => word,
            padded => padded.trim_ascii(),
        }
    }

    #[inline(always)]
    fn number<T: From<i64>>(
        &self,
        place: usize,
        otherwise: impl FnOnce(&[u8]) -> Result<T, Reject>,
    ) -> Result<T, Reject> {
        let (start, end) = self.bounds(place);
        match digits(self.line, start, end) {
            Some(number) if number < SIZE_LIMIT => Ok(number.cast_signed().into()),
            _ => otherwise(self.get(place)),
        }
    }

    /// Of whole seconds, or seconds with three decimals.
    #[inline(always)]
    fn milliseconds(&self, place: usize) -> Option<u64> {
        let (start, end) = self.bounds(place);
        match self.get(place) {
            [_, .., b'.', _, _, _] => {
                Some(digits(self.line, start, end - 4)? * 1000 + digits(self.line, end - 3, end)?)
            }
            _ => Some(digits(self.line, start, end)? * 1000),
        }
    }
}
