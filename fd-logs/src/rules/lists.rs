//! The lists of maps, cpcodes, vcds and regions.

use std::ops::RangeInclusive;

use fd_core::text::quoted;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::side::{SideFiles, list, parsed, range};
use super::{RulesError, wrong};
use crate::record::{Record, Reject, Skip};
use crate::settings::{Combine, Selection};
use crate::value::whole;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lists {
    /// Each rule, and the number of its group.
    maps: Vec<(MapRule, u64)>,
    cpcodes: Option<Numbers>,
    vcds: Option<Numbers>,
    regions: Option<Numbers>,
    combine: Combine,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum MapRule {
    Name(String),
    Ids(RangeInclusive<i64>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Numbers {
    listed: HashSet<i64>,
    exclude: bool,
}

impl Lists {
    pub(super) fn new(s: &Selection, side: &SideFiles<'_>) -> Result<Self, RulesError> {
        let numbers = |name: &str, text: &Option<String>, file: &Option<String>, exclude: bool| {
            let mut listed = HashSet::from_iter(list(
                &format!("--{name}s"),
                text.as_deref(),
                &[',', ':'],
                parsed::<i64>,
            )?);
            listed.extend(side.lines(file.as_deref(), name, parsed::<i64>)?);
            Ok::<_, RulesError>((!listed.is_empty()).then_some(Numbers { listed, exclude }))
        };
        Ok(Self {
            maps: s.maprules.as_deref().map_or(Ok(vec![]), map_rules)?,
            cpcodes: numbers("cpcode", &s.cpcodes, &s.cpcodes_file, s.exclude_cpcodes)?,
            vcds: numbers("vcd", &s.vcds, &s.vcds_file, s.exclude_vcds)?,
            regions: numbers("region", &s.regions, &s.regions_file, s.exclude_regions)?,
            combine: s.filter_combine,
        })
    }

    /// If the line passes, the group of its map.
    #[inline(always)]
    pub(super) fn check(&self, record: &Record<'_>) -> Result<u64, Reject> {
        if self.maps.is_empty()
            && self.cpcodes.is_none()
            && self.vcds.is_none()
            && self.regions.is_none()
        {
            return Ok(0);
        }
        self.check_each(record)
    }

    fn check_each(&self, record: &Record<'_>) -> Result<u64, Reject> {
        let group =
            self.maps.iter().find(|(rule, _)| rule.matches(record.map)).map(|(_, group)| *group);
        let required =
            |numbers: &Option<Numbers>, value: Option<i64>, name: &str| match (numbers, value) {
                (Some(_), None) => {
                    Err(Reject::Fatal(format!("--{name}s is set, but the line has no {name}")))
                }
                _ => Ok(Numbers::passes(numbers, value)),
            };
        let verdicts = [
            ((!self.maps.is_empty()).then_some(group.is_some()), Skip::Maps),
            (required(&self.cpcodes, record.cpcode, "cpcode")?, Skip::Cpcodes),
            (required(&self.vcds, record.vcd, "vcd")?, Skip::Vcds),
            (Numbers::passes(&self.regions, record.region), Skip::Regions),
        ];
        match (verdicts.iter().find(|(passes, _)| *passes == Some(false)), self.combine) {
            (Some((_, list)), Combine::And) => Err((*list).into()),
            (Some(_), Combine::Or) if !verdicts.iter().any(|(passes, _)| *passes == Some(true)) => {
                Err(Skip::NoList.into())
            }
            _ => Ok(group.unwrap_or(0)),
        }
    }
}

impl Numbers {
    /// `None` if the list is not set, or the line has no value.
    #[inline(always)]
    fn passes(numbers: &Option<Self>, value: Option<i64>) -> Option<bool> {
        numbers
            .as_ref()
            .zip(value)
            .map(|(numbers, value)| numbers.listed.contains(&value) != numbers.exclude)
    }
}

impl MapRule {
    #[inline(always)]
    fn matches(&self, map: &[u8]) -> bool {
        match self {
            Self::Name(name) => name.as_bytes() == map,
            Self::Ids(ids) => {
                map.first().is_some_and(u8::is_ascii_digit)
                    && whole(map).is_some_and(|id| ids.contains(&id))
            }
        }
    }
}

/// `a,b` is two groups, and `(a,b)(c)` is two as well.
fn map_rules(text: &str) -> Result<Vec<(MapRule, u64)>, RulesError> {
    let rule = |item: &str| match range(item) {
        Some(ids) => (!ids.is_empty()).then_some(MapRule::Ids(ids)),
        None => (!item.contains(['(', ')', ':', ' '])).then(|| MapRule::Name(item.into())),
    };
    let Some(groups) = text.trim().strip_prefix('(') else {
        return Ok(list("--maprules", Some(text), &[','], rule)?.into_iter().zip(0..).collect());
    };
    let mut rules = Vec::new();
    for (group, number) in groups.split('(').zip(0..) {
        let Some(items) = group.trim_end_matches([',', ' ']).strip_suffix(')') else {
            return wrong(format!("--maprules {} should look like (mm1,w143)(h)", quoted(text)));
        };
        rules.extend(
            list("--maprules", Some(items), &[','], rule)?.into_iter().map(|rule| (rule, number)),
        );
    }
    Ok(rules)
}
