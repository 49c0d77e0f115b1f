//! The one place that builds sessions, for the command, the scheduler and the executors alike.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;

use crate::files::Stores;
use crate::functions;
use crate::host::{Host, Tuning};
use crate::memory::Pool;
use crate::step::StepPlanner;

/// Sorting many batches as one takes a third of the time of sorting each and merging them. It also
/// takes a second copy of them, so larger inputs are merged.
const SORTED_AS_ONE: usize = 32 << 20;

/// Adds the options that our plans and our memory pool rely on.
pub fn configured(mut config: SessionConfig) -> SessionConfig {
    let options = config.options_mut();
    // Our scans have no statistics, so no side of a join can be known to be small.
    options.optimizer.prefer_hash_join = true;
    options.optimizer.hash_join_single_partition_threshold = 0;
    options.optimizer.hash_join_single_partition_threshold_rows = 0;
    options.execution.collect_statistics = false;
    // The pool keeps room for a sort's merge, so the sort need hold none back.
    options.execution.sort_spill_reservation_bytes = 0;
    options.execution.sort_in_place_threshold_bytes = SORTED_AS_ONE;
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

/// For making plans as well.
pub(crate) fn planning_state(
    host: &Arc<Host>,
    tuning: Tuning,
    config: SessionConfig,
) -> Result<SessionState> {
    let config = config
        .with_target_partitions(tuning.partitions)
        .with_batch_size(tuning.batch_rows())
        .with_extension(host.clone());
    let state = state(config, runtime(host, tuning.memory, tuning.partitions)?)?;
    let builder = SessionStateBuilder::new_from_existing(state);
    Ok(builder.with_query_planner(Arc::new(StepPlanner)).build())
}
