//! Selection by the lists of maps, cpcodes, vcds and regions.

use std::ops::RangeInclusive;

use fd_core::text::quoted;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::error::RulesError;
use super::side::{SideFiles, parse_list, parse_range, parsed};
use crate::field::integer;
use crate::formats::Capabilities;
use crate::record::{Record, Reject, Skip};
use crate::settings::{Combine, Selection};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lists {
    /// Each rule, and the place of its group in `--maprules`.
    maps: Vec<(MapRule, u64)>,
    cpcodes: Option<NumberList>,
    vcds: Option<NumberList>,
    regions: Option<NumberList>,
    combine: Combine,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum MapRule {
    Name(String),
    Ids(RangeInclusive<i64>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct NumberList {
    listed: HashSet<i64>,
    exclude: bool,
}

impl Lists {
    pub(super) fn new(
        settings: &Selection,
        has: Capabilities,
        side_files: &SideFiles<'_>,
    ) -> Result<Self, RulesError> {
        let read = |field: &str, text: &Option<String>, file: &Option<String>, exclude| {
            let flag = format!("--{field}s");
            let mut listed = parse_list(&flag, text.as_deref(), &[',', ':'], parsed::<i64>)?;
            listed.extend(side_files.lines(file.as_deref(), field, parsed::<i64>)?);
            Ok::<_, RulesError>(NumberList::new(listed, exclude))
        };
        let Selection { cpcodes, cpcodes_file, vcds, vcds_file, regions, regions_file, .. } =
            settings;
        Ok(Self {
            maps: settings.maprules.as_deref().map_or(Ok(vec![]), parse_map_rules)?,
            cpcodes: read("cpcode", cpcodes, cpcodes_file, settings.exclude_cpcodes)?,
            vcds: read("vcd", vcds, vcds_file, settings.exclude_vcds)?,
            regions: match has.region {
                true => read("region", regions, regions_file, settings.exclude_regions)?,
                false => None,
            },
            combine: settings.filter_combine,
        })
    }

    /// Gives the group of the line's map, if the line passes.
    #[inline(always)]
    pub(super) fn check(&self, record: &Record<'_>) -> Result<u64, Reject> {
        let has_no_list = self.maps.is_empty()
            && self.cpcodes.is_none()
            && self.vcds.is_none()
            && self.regions.is_none();
        if has_no_list { Ok(0) } else { self.check_each(record) }
    }

    fn check_each(&self, record: &Record<'_>) -> Result<u64, Reject> {
        let rule = self.maps.iter().find(|(rule, _)| rule.matches(record.map));
        // A verdict is `None` where a list has no say about this line.
        let verdicts = [
            (Skip::Maps, (!self.maps.is_empty()).then_some(rule.is_some())),
            (Skip::Cpcodes, required_verdict(&self.cpcodes, record.cpcode, "cpcode")?),
            (Skip::Vcds, required_verdict(&self.vcds, record.vcd, "vcd")?),
            (Skip::Regions, verdict(&self.regions, record.region)),
        ];
        if let Some((list, _)) = verdicts.iter().find(|(_, passes)| *passes == Some(false)) {
            let passes_another = || verdicts.iter().any(|(_, passes)| *passes == Some(true));
            match self.combine {
                Combine::And => return Err((*list).into()),
                Combine::Or if !passes_another() => return Err(Skip::NoList.into()),
                Combine::Or => {}
            }
        }
        Ok(rule.map_or(0, |(_, group)| *group))
    }
}

impl NumberList {
    fn new(listed: Vec<i64>, exclude: bool) -> Option<Self> {
        (!listed.is_empty()).then(|| Self { listed: listed.into_iter().collect(), exclude })
    }
}

/// Whether the value passes, or `None` if the list is not set or the line has no value.
#[inline(always)]
fn verdict(list: &Option<NumberList>, value: Option<i64>) -> Option<bool> {
    let list = list.as_ref()?;
    Some(list.listed.contains(&value?) != list.exclude)
}

/// Like [`verdict`], but a line that lacks the field stops the job.
#[inline(always)]
fn required_verdict(
    list: &Option<NumberList>,
    value: Option<i64>,
    field: &str,
) -> Result<Option<bool>, Reject> {
    if list.is_some() && value.is_none() {
        return Err(Reject::Fatal(format!("--{field}s is set, but the line has no {field}")));
    }
    Ok(verdict(list, value))
}

impl MapRule {
    fn parse(item: &str) -> Option<Self> {
        match parse_range(item) {
            Some(ids) => (!ids.is_empty()).then_some(Self::Ids(ids)),
            None => (!item.contains(['(', ')', ':', ' '])).then(|| Self::Name(item.into())),
        }
    }

    #[inline(always)]
    fn matches(&self, map: &[u8]) -> bool {
        match self {
            Self::Name(name) => name.as_bytes() == map,
            Self::Ids(ids) => {
                map.first().is_some_and(u8::is_ascii_digit)
                    && integer(map).is_some_and(|id| ids.contains(&id))
            }
        }
    }
}

/// `a,b` is two groups, and `(a,b)(c)` is two as well.
fn parse_map_rules(text: &str) -> Result<Vec<(MapRule, u64)>, RulesError> {
    let parse_items = |items| parse_list("--maprules", Some(items), &[','], MapRule::parse);
    let Some(groups) = text.trim().strip_prefix('(') else {
        return Ok(parse_items(text)?.into_iter().zip(0..).collect());
    };
    let mut rules = Vec::new();
    for (group, place) in groups.split('(').zip(0..) {
        let Some(items) = group.trim_end_matches([',', ' ']).strip_suffix(')') else {
            let cause = format!("--maprules {} should look like (mm1,w143)(h)", quoted(text));
            return Err(RulesError::setting(cause));
        };
        rules.extend(parse_items(items)?.into_iter().map(|rule| (rule, place)));
    }
    Ok(rules)
}
