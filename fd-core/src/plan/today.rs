//! The design that `--today` describes.

use bytesize::ByteSize;
use fd_settings::Value;
use itertools::Itertools;

use super::design::Design;
use super::error::PlanError;
use super::machine::{MAX_MACHINES, Machine, Order};
use super::spec::{BadPlanSpec, PlanSpec, Today};
use crate::text::quoted;

/// The error for an unknown edge lists at most this many of the known ones, to stay readable.
const MAX_NAMES_SHOWN: usize = 20;

/// What a cache has today: a size, or so many machines, as in `3xsmall`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Capacity {
    Bytes(u64),
    Machines { name: String, count: u64, adds_admission: bool },
}

/// One value of `--today`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TodayGiven {
    Edge {
        edge: Option<String>,
        capacity: Capacity,
        may_be_gone: bool,
    },
    /// This is the plan's folder.
    EarlierPlan(String),
}

impl TodayGiven {
    pub fn earlier_plan(&self) -> Option<&str> {
        match self {
            Self::Edge { .. } => None,
            Self::EarlierPlan(folder) => Some(folder),
        }
    }
}

impl Capacity {
    /// Gives its bytes, and its order in a plan of machines.
    pub(super) fn among(&self, machines: &[Machine]) -> Result<(u64, Option<Order>), BadPlanSpec> {
        match self {
            Self::Bytes(bytes) if machines.is_empty() => Ok((*bytes, None)),
            Self::Bytes(_) => Err(BadPlanSpec::TodayInBytes),
            Self::Machines { .. } if machines.is_empty() => {
                Err(BadPlanSpec::NeedsMachines("--today with machines"))
            }
            Self::Machines { name, count, adds_admission } => {
                let names = || machines.iter().map(|machine| machine.name.as_str());
                let machine = names().position(|known| known == name).ok_or_else(|| {
                    BadPlanSpec::NoSuchMachine {
                        name: quoted(name),
                        known: names().map(quoted).join(", "),
                    }
                })?;
                let order = Order { machine, count: *count, adds_admission: *adds_admission };
                Ok((order.bytes(machines), Some(order)))
            }
        }
    }
}

impl Value for Capacity {
    const PLACEHOLDER: &str = "SIZE";

    fn parse(text: &str) -> Result<Self, String> {
        let counted =
            text.split_once('x').and_then(|(count, name)| Some((count.parse().ok()?, name)));
        match counted {
            Some((count @ 1..=MAX_MACHINES, name)) => {
                Ok(Self::Machines { name: name.into(), count, adds_admission: false })
            }
            Some(_) => Err(format!("a site has from 1 to {MAX_MACHINES} machines")),
            None => ByteSize::parse(text).map(|size| Self::Bytes(size.0)),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Bytes(bytes) => bytes.to_string(),
            Self::Machines { name, count, .. } => format!("{count}x{name}"),
        }
    }
}

impl Value for TodayGiven {
    const PLACEHOLDER: &str = "[EDGE=]SIZE";

    fn parse(text: &str) -> Result<Self, String> {
        // A folder may have an equals sign in its name.
        if text.starts_with(['/', '.']) && text.contains('/') || text.contains("://") {
            return Ok(Self::EarlierPlan(text.into()));
        }
        let (edge, size) =
            text.rsplit_once('=').map_or((None, text), |(edge, size)| (Some(edge), size));
        if edge.is_some_and(|edge| edge.contains('=') && edge.contains(',')) {
            return Err("put spaces between the edges, as in --today eu=1TiB us=2TiB".into());
        }
        let is_folder =
            text.contains('/') || (edge.is_none() && text.starts_with(char::is_alphabetic));
        match Capacity::parse(size) {
            Ok(capacity) => {
                Ok(Self::Edge { edge: edge.map(String::from), capacity, may_be_gone: false })
            }
            Err(_) if is_folder => Ok(Self::EarlierPlan(text.into())),
            Err(cause) => {
                Err(format!("{cause}; for an earlier plan's folder, put ./ before its name"))
            }
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Edge { edge: Some(edge), capacity, .. } => format!("{edge}={}", capacity.text()),
            Self::Edge { edge: None, capacity, .. } => capacity.text(),
            Self::EarlierPlan(folder) => folder.clone(),
        }
    }
}

/// Fails if it names an edge that is none of these.
pub fn check_todays_names(today: &[Today], names: &[String]) -> Result<(), PlanError> {
    let mut named =
        today.iter().filter(|today| !today.may_be_gone).filter_map(|today| today.edge.as_ref());
    let Some(name) = named.find(|name| !names.contains(name)) else { return Ok(()) };
    let known: Vec<_> = names.iter().take(MAX_NAMES_SHOWN).map(|name| quoted(name)).collect();
    Err(PlanError::NoSuchEdge { name: quoted(name), known: known.join(", ") })
}

/// Gives these edges what they have today. It is `None` if nothing was given.
pub(super) fn todays_design(
    spec: &PlanSpec,
    names: &[String],
) -> Result<Option<Design>, PlanError> {
    if spec.today.is_empty() {
        return Ok(None);
    }
    check_todays_names(&spec.today, names)?;
    let given =
        |edge: Option<&String>| spec.today.iter().rfind(|today| today.edge.as_ref() == edge);
    let of_edge = |name: &String| {
        given(Some(name)).or(given(None)).ok_or_else(|| PlanError::NoSizeToday(quoted(name)))
    };
    let edges: Vec<_> = names.iter().map(of_edge).try_collect()?;
    Ok(Some(Design {
        edges: edges.iter().map(|today| today.bytes).collect(),
        parent: spec.today_parent_bytes,
        orders: edges
            .iter()
            .filter_map(|today| today.order)
            .chain(spec.today_parent_order)
            .collect(),
    }))
}
