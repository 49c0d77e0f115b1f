//! The one place that builds sessions, for the command, the scheduler and the executors alike.

use std::sync::Arc;

use ballista_core::extension::SessionConfigExt;
use datafusion::error::Result;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;

use crate::files::Stores;
use crate::memory::Pool;
use crate::sql::TableFunctions;
use crate::step::StepPlanner;
use crate::{Host, Tuning, functions};

/// Plans are made the same way for one process as for a cluster.
pub fn config() -> SessionConfig {
    let mut config = SessionConfig::new_with_ballista();
    let options = config.options_mut();
    options.optimizer.prefer_hash_join = true;
    options.optimizer.hash_join_single_partition_threshold = 0;
    options.optimizer.hash_join_single_partition_threshold_rows = 0;
    options.execution.collect_statistics = false;
    // The pool keeps room for a sort's merge, so the sort need hold none back.
    options.execution.sort_spill_reservation_bytes = 0;
    config
}

/// With a submitter's settings, but only those of DataFusion's operators: none names a file or a host.
pub fn config_with<'a>(settings: impl Iterator<Item = (&'a str, &'a str)>) -> SessionConfig {
    let mut config = config();
    for (key, value) in settings.filter(|(key, _)| {
        key.starts_with("datafusion.execution.") || key.starts_with("datafusion.optimizer.")
    }) {
        // A few cannot be read back from their own text; they keep their defaults.
        _ = config.options_mut().set(key, value);
    }
    config
}

/// `partitions` is how many will share the memory at once.
pub fn runtime(host: &Host, memory: usize, partitions: usize) -> Result<Arc<RuntimeEnv>> {
    let disk = DiskManagerBuilder::default()
        .with_mode(DiskManagerMode::Directories(vec![host.scratch.path().into()]))
        .with_max_temp_directory_size(host.scratch.free_bytes());
    RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(Pool::new(memory, partitions)))
        .with_disk_manager_builder(disk)
        .with_object_store_registry(Arc::new(Stores(host.storage.clone())))
        .with_object_list_cache_limit(0)
        .with_metadata_cache_limit(0)
        .build_arc()
}

/// For decoding and running plans.
pub fn state(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> Result<SessionState> {
    let mut state = SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime)
        .with_default_features()
        .build();
    for function in functions::scalars() {
        state.register_udf(function)?;
    }
    for function in functions::aggregates() {
        state.register_udaf(function)?;
    }
    Ok(state)
}

/// For making them.
pub(crate) fn planning_state(host: &Arc<Host>, tuning: Tuning) -> Result<SessionState> {
    let config = config()
        .with_target_partitions(tuning.partitions)
        .with_batch_size(tuning.batch_rows())
        .with_extension(host.clone());
    let plain = state(config, runtime(host, tuning.memory, tuning.partitions)?)?;
    let functions = TableFunctions { host: host.clone(), tuning, plain: plain.clone() };
    Ok(SessionStateBuilder::new_from_existing(plain)
        .with_relation_planners(vec![Arc::new(functions)])
        .with_query_planner(Arc::new(StepPlanner))
        .build())
}
