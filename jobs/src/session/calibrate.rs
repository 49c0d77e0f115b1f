//! One cache's log to the model that explains it.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use fd_core::calibrate::Calibration;
use fd_core::explain::{Depth, ExplainSpec, Output};
use fd_core::replay::Options;
use fd_logs::{Column, Tally};
use fd_report::Calibrated;
use fd_run::RunSpec;
use fd_settings::Unused;
use fd_store::Location;
use fd_udfs::{Parameter, Parameters, agreements, failure};

use super::error::SessionError;
use super::runner::Session;
use super::scan::{Scan, refuse_unused};

#[derive(Debug)]
pub struct CalibrationOutcome {
    pub calibrated: Calibrated,
    pub tally: Tally,
    /// Those of `may_be_unused` that had no effect.
    pub unused: Vec<Unused>,
}

impl Session {
    /// It tries the spec's caches, or the usual ones if that has none. `may_be_unused` is as in
    /// [`ComputeOptions`](super::ComputeOptions).
    pub async fn calibrate(
        &self,
        spec: &RunSpec,
        cache_bytes: NonZeroU64,
        may_be_unused: &BTreeSet<String>,
    ) -> Result<CalibrationOutcome, SessionError> {
        let options = Options {
            models: Vec::new(),
            ladder: None,
            keeps_requests: false,
            is_warmed: false,
            ..spec.options().map_err(SessionError::usage)?
        };
        if spec.input.contains(&Location::Standard) {
            return Err(SessionError::usage(
                "calibrate reads its log several times, so save it to a file first",
            ));
        }
        let mut scan = Scan::new(self, spec)?;
        scan.unused.extend(unused_by_calibration(spec));
        refuse_unused(&scan.unused, may_be_unused)?;
        scan.check_for_verdicts(self)?;

        // A model has one TTL for all objects, so the fit is told of no folders.
        let columns =
            [Column::Time, Column::Id, Column::Size, Column::CacheVerdict, Column::MaxAge];
        let asked = ExplainSpec { depth: Depth::Fit, ..ExplainSpec::default() };
        let (Output::Fit(fit), mut tally) =
            self.run_explanation(&mut scan, asked, &columns, None, may_be_unused).await?
        else {
            return Err(failure("the job gave no fit").into());
        };
        let weight = scan.logs.rules.sample_weight().map_or(1, i64::unsigned_abs);
        let mut calibration =
            Calibration::new(cache_bytes.get(), &spec.counting.cache, &fit, options.ttl, weight);
        let options = Options { ttl: calibration.uses_logged_ttls, ..options };
        while let Some(trials) = calibration.next_trials() {
            let counting = Parameter::typed(Options { trials: Some(trials), ..options.clone() });
            let parameters = scan.parameters(Parameters::default())?.with("counting", counting);
            let mut outcome =
                self.run_job(include_str!("../../sql/calibrate.sql"), &parameters).await?;
            let rows = scan.rows_of(&mut outcome, may_be_unused)?;
            if rows.rows() > 1 {
                return Err(SessionError::usage(format!(
                    "calibrate takes one cache's log, but these settings make {} caches; choose one with --where",
                    rows.rows()
                )));
            }
            calibration.record(agreements(&rows)?);
            tally = outcome.tally;
        }
        let calibrated = Calibrated::new(cache_bytes.get(), &calibration);
        Ok(CalibrationOutcome {
            calibrated: calibrated.ok_or(SessionError::NoVerdicts)?,
            tally,
            unused: scan.unused,
        })
    }
}

fn unused_by_calibration(spec: &RunSpec) -> Vec<Unused> {
    let counting = &spec.counting;
    let given = [
        ("sizes", counting.sizes.is_some()),
        ("shards", counting.shards.are_several()),
        ("thin", counting.thin.ratio() > 0.0),
        ("serial-info", counting.serial_info),
        ("keep-requests", spec.keep_requests),
        ("warm-from", spec.warm_from.is_some()),
    ];
    given
        .into_iter()
        .filter(|(_, is_given)| *is_given)
        .map(|(name, _)| Unused::new(name, "in calibrate"))
        .collect()
}
