//! A file of the machines that can be ordered.

use bytesize::ByteSize;
use fd_core::plan::Machine;
use fd_core::text::{LineError, decode, quoted};
use fd_settings::nearest;
use fd_store::{Storage, StoreError, StoredFile};
use toml::Spanned;
use toml::de::DeValue;

use crate::fault::RunFault;
use crate::toml_text::{TomlText, label, plain_number};

const KEYS: [&str; 6] = ["name", "monthly", "disk", "ram", "link", "writes_per_day"];
const HINT: &str = "each machine is a line [[machine]], and then lines like `disk = \"7.68TB\"`";
/// The search's time grows with their number.
const MAX_KINDS: usize = 16;
/// A smaller disk has most likely lost its unit. A thousand of the largest can still be added up.
const DISKS: std::ops::RangeInclusive<u64> = 1_000_000..=1 << 50;
const MIN_LINK: f64 = 1000.0;

pub fn read_machines(storage: &Storage, file: &StoredFile) -> Result<Vec<Machine>, StoreError> {
    parse(&decode(&storage.read(file)?)).map_err(|error| RunFault::Line(error).at(&file.location))
}

fn parse(text: &str) -> Result<Vec<Machine>, LineError> {
    let text = TomlText::new(text);
    let mut machines: Vec<Machine> = Vec::new();
    for (key, value) in &text.parse(HINT)? {
        let Some(tables) = value.get_ref().as_array().filter(|_| key.get_ref() == "machine") else {
            let cause = format!("{} is no list of machines; {HINT}", quoted(key.get_ref()));
            return Err(text.error_at(key.span().start, cause));
        };
        for table in tables {
            let machine = machine(table, &text)?;
            let refuse = |cause: String| Err(text.error_at(table.span().start, cause));
            if machines.iter().any(|other| other.name == machine.name) {
                return refuse(format!("two machines are named {}", quoted(&machine.name)));
            }
            if machines.len() == MAX_KINDS {
                return refuse(format!("a plan chooses among at most {MAX_KINDS} machines"));
            }
            machines.push(machine);
        }
    }
    if machines.is_empty() {
        return Err(text.error_at(0, format!("it has no machines; {HINT}")));
    }
    Ok(machines)
}

fn machine(table: &Spanned<DeValue<'_>>, text: &TomlText) -> Result<Machine, LineError> {
    let refuse = |cause: String| text.error_at(table.span().start, cause);
    let keys = table.get_ref().as_table().ok_or_else(|| refuse(HINT.into()))?;
    if let Some(key) = keys.keys().find(|key| !KEYS.contains(&key.get_ref().as_ref())) {
        let (name, nearest) = (quoted(key.get_ref()), nearest(key.get_ref(), KEYS));
        return Err(text.error_at(
            key.span().start,
            format!("{name} is no key of a machine; did you mean {nearest}?"),
        ));
    }
    let fields = Fields { keys, text };
    let lacking =
        |key: &str| refuse(format!("this machine has no {key}; each needs name, monthly and disk"));
    let machine = Machine {
        name: fields
            .read("name", |key, value| label(key, value, "small"))?
            .ok_or_else(|| lacking("name"))?,
        monthly: fields.read("monthly", above_zero)?.ok_or_else(|| lacking("monthly"))?,
        disk_bytes: fields.read("disk", disk)?.ok_or_else(|| lacking("disk"))?,
        ram_bytes: fields.read("ram", size)?,
        link_bits_per_second: fields.read("link", link)?,
        writes_per_day: fields.read("writes_per_day", above_zero)?,
    };
    if machine.ram_bytes.is_some_and(|ram| ram > machine.disk_bytes) {
        return Err(refuse(format!(
            "{} has more ram than disk; are the two swapped?",
            quoted(&machine.name)
        )));
    }
    Ok(machine)
}

struct Fields<'a> {
    keys: &'a toml::de::DeTable<'a>,
    text: &'a TomlText,
}

impl Fields<'_> {
    fn read<T>(
        &self,
        key: &str,
        read: impl Fn(&str, &DeValue<'_>) -> Result<T, String>,
    ) -> Result<Option<T>, LineError> {
        let of_value = |value: &Spanned<DeValue<'_>>| {
            read(key, value.get_ref())
                .map_err(|cause| self.text.error_at(value.span().start, cause))
        };
        self.keys.get(key).map(of_value).transpose()
    }
}

fn above_zero(key: &str, value: &DeValue<'_>) -> Result<f64, String> {
    Some(plain_number(key, value)?)
        .filter(|number| *number > 0.0)
        .ok_or_else(|| format!("{key} must be above 0"))
}

/// Reads a size, which must have a unit, since `ram = 128` does not mean bytes.
fn size(key: &str, value: &DeValue<'_>) -> Result<u64, String> {
    let with_unit =
        value.as_str().map(str::trim).filter(|text| text.ends_with(char::is_alphabetic));
    let size = with_unit.and_then(|text| text.parse::<ByteSize>().ok());
    size.map(|size| size.0).ok_or_else(|| {
        format!("{key} must be a size with its unit, in quotes, such as \"7.68TB\" or \"128GiB\"")
    })
}

fn disk(key: &str, value: &DeValue<'_>) -> Result<u64, String> {
    match size(key, value)? {
        bytes if bytes < *DISKS.start() => Err(format!("{key} is too small: the least is 1MB")),
        bytes if bytes > *DISKS.end() => Err(format!("{key} is too large: the most is 1PiB")),
        bytes => Ok(bytes),
    }
}

/// A capital B would be bytes, which is refused since it is as often a slip.
fn link(key: &str, value: &DeValue<'_>) -> Result<f64, String> {
    let rate = |text: &str| {
        let amount =
            ["bit/s", "bps", "b/s"].iter().find_map(|unit| text.trim().strip_suffix(unit))?;
        let prefixes =
            [(['k', 'K'], 1e3), (['M', 'M'], 1e6), (['G', 'g'], 1e9), (['T', 't'], 1e12)];
        let scaled = prefixes
            .iter()
            .find_map(|(letters, unit)| Some((amount.strip_suffix(letters)?, *unit)));
        let (number, unit) = scaled.unwrap_or((amount, 1.0));
        Some(number.trim().parse::<f64>().ok()? * unit).filter(|rate| rate.is_finite())
    };
    match value.as_str().and_then(rate) {
        Some(rate) if rate >= MIN_LINK => Ok(rate),
        Some(_) => Err(format!("{key} is too small: the least is 1kbit/s")),
        None => Err(format!("{key} must be a rate of bits in quotes, such as \"25Gbit/s\"")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEAST: &str = "[[machine]]\nname = 'small'\nmonthly = 310\ndisk = '7.68TB'\n";

    #[test]
    fn units_are_those_of_data_sheets() {
        let machines =
            parse(&format!("{LEAST}ram = '128 GiB'\r\nlink = '2.5 Gbps'\nwrites_per_day = 1"))
                .unwrap();
        let expected = Machine {
            name: "small".into(),
            monthly: 310.0,
            disk_bytes: 7_680_000_000_000,
            ram_bytes: Some(128 << 30),
            link_bits_per_second: Some(2.5e9),
            writes_per_day: Some(1.0),
        };
        assert_eq!(machines, [expected]);
    }

    #[test]
    fn a_bad_machine_is_refused_with_its_line() {
        for (more, line, cause) in [
            ("lnik = '1Gbit/s'", 5, "did you mean link?"),
            ("link = '1GB/s'", 5, "rate of bits"),
            ("link = '25bit/s'", 5, "too small"),
            ("ram = 128", 5, "with its unit"),
            ("ram = '8TB'", 1, "more ram than disk"),
            ("writes_per_day = 0", 5, "above 0"),
            (LEAST, 5, "two machines are named"),
            ("[[machine]]\nname = 'b'\nmonthly = 1", 5, "has no disk"),
            ("[[machine]]\nname = 'b'\nmonthly = -1", 7, "negative"),
            ("[[machine]]\nname = 'b'\nmonthly = 1\ndisk = '8kB'", 8, "too small"),
            ("[[machines]]", 5, "no list of machines"),
        ] {
            let error = parse(&format!("{LEAST}{more}")).unwrap_err();
            assert!(error.line == line && error.cause.contains(cause), "{more}: {error}");
        }
        assert!(parse("").unwrap_err().cause.contains("no machines"));
    }
}
