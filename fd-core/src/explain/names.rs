//! The names under which requests are counted: hosts, folders, types, parameters and user agents.
//!
//! These are shown to whoever reads an explanation. So whatever may be a token, a number or a person's
//! address becomes `*`, and a parameter's value is never named.

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::base::text::{changes_kind_often, is_opaque};

pub(super) const ANY: &str = "*";
const MAX_NAME_BYTES: usize = 48;
const MAX_HOST_BYTES: usize = 253;
const MAX_TYPE_BYTES: usize = 6;
/// The names of so many user agents are remembered at a time.
const MAX_AGENTS: usize = 1 << 12;

/// Appends a text of up to 4 GiB after its length, which mostly takes one byte.
#[inline]
pub(super) fn push_text(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(0);
    let start = out.len();
    write(out);
    let length = out.len() - start;
    out[start - 1] = length.min(u8::MAX.into()) as u8;
    if length >= u8::MAX.into() {
        out.splice(start..start, (length as u32).to_le_bytes());
    }
}

#[inline]
pub(super) fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match *bytes.split_off_first()? {
        u8::MAX => u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?) as usize,
        length => length.into(),
    };
    bytes.split_off(..length)
}

/// What objects may be grouped by, from the coarsest to the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Facet {
    Folder,
    Host,
    Type,
    /// The TTL that the log itself gives.
    MaxAge,
    Subfolder,
}

impl Facet {
    pub(super) const ALL: [Self; 5] =
        [Self::Folder, Self::Host, Self::Type, Self::MaxAge, Self::Subfolder];
}

/// An object's value of each [`Facet`], or empty text where it has none. A folder is like `/img/`, or
/// `/` for the files at the top, and a subfolder is like `small/`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Place(pub(super) [String; Facet::ALL.len()]);

impl Place {
    pub(super) fn of(&self, facet: Facet) -> &str {
        &self.0[facet as usize]
    }

    #[inline]
    pub(super) fn pack(host: &str, path: &str, max_age: Option<u64>, out: &mut Vec<u8>) {
        let inside = path.strip_prefix('/').unwrap_or(path);
        let (folders, file) = inside.rsplit_once('/').unwrap_or(("", inside));
        let mut folders = folders.split('/').filter(|folder| !folder.is_empty());
        let push_folder = |out: &mut Vec<u8>, folder: Option<&str>| {
            if let Some(folder) = folder {
                out.extend(shown(folder).as_bytes());
                out.push(b'/');
            }
        };
        push_text(out, |out| {
            out.extend((!path.is_empty()).then_some(b'/'));
            push_folder(out, folders.next());
        });
        push_text(out, |out| {
            out.extend(if host.len() > MAX_HOST_BYTES { ANY } else { host }.as_bytes())
        });
        push_text(out, |out| {
            out.extend(type_of(file).bytes().map(|byte| byte.to_ascii_lowercase()))
        });
        push_text(out, |out| {
            if let Some(seconds) = max_age {
                out.extend(itoa::Buffer::new().format(seconds).as_bytes());
            }
        });
        push_text(out, |out| push_folder(out, folders.next()));
    }

    pub(super) fn read(mut packed: &[u8]) -> Self {
        Self(
            Facet::ALL.map(|_| {
                String::from_utf8_lossy(take_text(&mut packed).unwrap_or_default()).into()
            }),
        )
    }

    /// It keeps only so many of the coarsest facets.
    pub(super) fn coarsened(&self, facets: usize) -> Self {
        Self(std::array::from_fn(|index| {
            if index < facets { self.0[index].clone() } else { String::new() }
        }))
    }
}

#[inline]
fn shown(name: &str) -> &str {
    const SHORTEST_TOKEN: usize = 8;
    let is_escaped_mark = |rest: &str| {
        rest.get(..2).is_some_and(|code| {
            ["40", "3a", "3b", "3d"].iter().any(|mark| mark.eq_ignore_ascii_case(code))
        })
    };
    let is_hidden = name.len() > MAX_NAME_BYTES
        || name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        || name.bytes().any(|byte| matches!(byte, b'=' | b'@' | b';' | b',' | b':'))
        || name.split('%').skip(1).any(is_escaped_mark)
        || (name.len() >= SHORTEST_TOKEN && changes_kind_often(name.as_bytes()))
        || is_opaque(name.as_bytes());
    if is_hidden { ANY } else { name }
}

#[inline]
fn type_of(file: &str) -> &str {
    let is_type = |ending: &&str| {
        ending.len() <= MAX_TYPE_BYTES
            && ending.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && ending.bytes().any(|byte| byte.is_ascii_alphabetic())
    };
    file.rsplit_once('.').map(|(_, ending)| ending).filter(is_type).unwrap_or("")
}

/// A parameter with no `=` may be nothing but a value, so it has no name.
pub(super) fn parameter_name(parameter: &str) -> &str {
    parameter.split_once('=').map_or(ANY, |(name, _)| shown(name))
}

/// Campaign parameters come several at a time, so dropping one of them would join no URLs.
fn parameter_family(name: &str) -> &str {
    if name.starts_with("utm_") { "utm_*" } else { name }
}

/// The families of one stream's parameters.
pub(super) struct Families<'a> {
    pub(super) names: Vec<&'a str>,
    /// Each parameter's name has the number of its family.
    pub(super) numbers: Vec<u32>,
}

impl<'a> Families<'a> {
    pub(super) fn of(parameters: &'a [String]) -> Self {
        let names: Vec<_> =
            parameters.iter().map(|name| parameter_family(name)).sorted().dedup().collect();
        let number_of =
            |name: &String| names.partition_point(|other| *other < parameter_family(name)) as u32;
        Self { numbers: parameters.iter().map(number_of).collect(), names }
    }
}

/// Gives the program behind a `User-Agent` header, without its version.
#[derive(Debug, Default)]
pub struct AgentNames(HashMap<Box<str>, Box<str>>);

impl AgentNames {
    pub fn of(&mut self, header: &str) -> &str {
        if header.is_empty() {
            return "";
        }
        if !self.0.contains_key(header) {
            if self.0.len() == MAX_AGENTS {
                self.0.clear();
            }
            self.0.insert(header.into(), agent_name(&header.replace("%20", " ")).into());
        }
        &self.0[header]
    }
}

/// Every browser claims to be those before it, and robots claim to be browsers.
fn agent_name(header: &str) -> &str {
    const BROWSERS: [(&str, &str); 8] = [
        ("Edg", "Edge"),
        ("OPR", "Opera"),
        ("SamsungBrowser", "Samsung Internet"),
        ("HeadlessChrome", "HeadlessChrome"),
        ("Firefox", "Firefox"),
        ("CriOS", "Chrome"),
        ("Chrome", "Chrome"),
        ("Safari", "Safari"),
    ];
    let products = || {
        let words = header.split([' ', '+', '(', ')', ';', ',', '"']);
        words.filter_map(|word| word.split('/').next()).filter(|word| !word.is_empty())
    };
    let is_robot = |product: &&str| {
        let product = product.to_ascii_lowercase();
        ["bot", "spider", "crawler"].iter().any(|word| product.contains(word))
    };
    let browser = || BROWSERS.iter().find(|(word, _)| products().any(|product| product == *word));
    let robot = products().find(is_robot).map(shown);
    robot
        .or_else(|| browser().map(|(_, name)| *name))
        .or_else(|| products().next().map(shown))
        .unwrap_or("")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(path: &str) -> [String; 3] {
        let mut packed = Vec::new();
        Place::pack("a.example", path, None, &mut packed);
        let place = Place::read(&packed);
        [Facet::Folder, Facet::Subfolder, Facet::Type].map(|facet| place.of(facet).into())
    }

    #[test]
    fn a_place_has_two_folders_and_a_type_but_no_token() {
        assert_eq!(place("/img/small/x/1.JPG"), ["/img/", "small/", "jpg"]);
        assert_eq!(place("/index"), ["/", "", ""]);
        assert_eq!(place("/9f86d081884c7d65/exp=1~hmac=2/v1.2"), ["/*/", "*/", ""]);
        assert_eq!(place("/users/ann%40a.example/a.ts"), ["/users/", "*/", "ts"]);
        assert_eq!(place(""), ["", "", ""]);
    }

    #[test]
    fn texts_of_any_length_read_back() {
        let texts = [0, 254, 255, 70_000].map(|length| vec![b'x'; length]);
        let mut packed = Vec::new();
        texts.iter().for_each(|text| push_text(&mut packed, |out| out.extend(text)));
        let mut rest = &packed[..];
        assert!(texts.iter().all(|text| take_text(&mut rest) == Some(text)) && rest.is_empty());
    }

    #[test]
    fn an_agent_is_named_for_its_program() {
        let chrome = "Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36";
        let robot =
            format!("{chrome} (compatible; Googlebot/2.1; +http://www.google.com/bot.html)");
        let mut names = AgentNames::default();
        for (header, name) in [
            (chrome, "Chrome"),
            (&chrome.replace(' ', "%20"), "Chrome"),
            (&robot, "Googlebot"),
            ("curl/8.1", "curl"),
        ] {
            assert_eq!(names.of(header), name);
        }
    }
}
