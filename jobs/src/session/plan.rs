//! Logs and prices to a run that has a plan.

use fd_core::cache::{Model, PolicyName};
use fd_core::plan::{Plan, PlanSettings};
use fd_run::RunSpec;
use fd_udfs::{Parameter, Parameters, read_brief};

use super::compute::{ComputeOptions, Computed};
use super::error::SessionError;
use super::runner::Session;

impl Session {
    /// Each class of the spec is an edge. The run has the edges' model among its own.
    pub async fn plan(
        &self,
        spec: &RunSpec,
        settings: &PlanSettings,
        options: &ComputeOptions,
    ) -> Result<(Computed, Plan), SessionError> {
        if spec.logs.selection.served_and_misses {
            return Err(SessionError::usage(
                "a plan finds the parent's requests by itself; leave out --served-and-misses",
            ));
        }
        let brief = read_brief(&self.host.storage, settings)?;
        let mut spec = spec.clone();
        if brief.edge != Model::plain(PolicyName::Lru) && !spec.counting.cache.contains(&brief.edge)
        {
            spec.counting.cache.push(brief.edge.clone());
        }
        let parameters = Parameters::default().with("brief", Parameter::typed(brief));
        let computed =
            self.make_run(include_str!("../../sql/plan.sql"), parameters, &spec, options).await?;
        let plan = computed.run.plan()?.ok_or_else(|| fd_udfs::failure("the job gave no plan"))?;
        Ok((computed, plan))
    }
}
