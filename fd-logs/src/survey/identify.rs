//! Finds the roles of the fields, from the pooled first rows of all the files of each shape.

use itertools::Itertools;

use super::head::{Content, Head};
use crate::findings::Shape;
use crate::formats::{Encoding, Format, Options, Sampled, given};
use crate::not_logs::telling_lines;
use crate::witness::{SAMPLE_ROWS, assign};

/// The heads of the files that have one shape.
pub(super) struct Alike<'a> {
    pub(super) heads: Vec<&'a Head>,
    /// What their values leave open.
    pub(super) questions: Vec<String>,
}

/// Adds a shape to the findings for each kind of file among these, and gives the heads of each in that order.
pub(super) fn identify<'a>(
    format: Format,
    heads: &[&'a Head],
    options: &mut Options,
) -> Vec<Alike<'a>> {
    let rows_each = (SAMPLE_ROWS / heads.len().max(1)).max(SAMPLE_ROWS / 10);
    let mut pools: Vec<(Vec<&Head>, Sampled)> = Vec::new();
    for &head in heads {
        let Some(sampled) = sample(format, head, rows_each, options) else { continue };
        match pools
            .iter_mut()
            .find(|(_, pool)| pool.sample.header.has_shape_of(&sampled.sample.header))
        {
            Some((heads, pool)) => {
                heads.push(head);
                pool.sample.add(sampled.sample);
            }
            None => pools.push((vec![head], sampled)),
        }
    }
    // The fields of a condition may be misspelt, which the scan reports.
    let without_fields = Options { fields: Vec::new(), ..options.clone() };
    let mut kinds = Vec::new();
    for (heads, Sampled { sample, vendor }) in pools {
        // The scan also reports a name in `--columns` that this file lacks.
        let Ok(given) = given(&sample.header, vendor, &without_fields) else { continue };
        let found = assign(&sample, &given);
        let names = |columns: &[usize]| {
            columns.iter().map(|column| sample.header.name_of(*column)).collect()
        };
        let roles = found.roles.iter().map(|(role, columns)| (*role, names(columns))).collect_vec();
        options.findings.shapes.push(Shape { header: sample.header, roles, host: found.host });
        kinds.push(Alike { heads, questions: found.questions });
    }
    kinds
}

fn sample(format: Format, head: &Head, rows: usize, options: &Options) -> Option<Sampled> {
    match (&head.content, &format.spec().encoding) {
        (Content::Text { start, lines }, Encoding::Lines(text)) => {
            let take_sample = text.sample?;
            let lines = telling_lines(lines).take(rows).collect_vec();
            take_sample(start, &lines, options)
        }
        (Content::Rows(all), _) => Some(Sampled { sample: all.first_rows(rows), vendor: None }),
        (Content::Text { .. }, Encoding::Records(_) | Encoding::External { .. }) => None,
    }
}
