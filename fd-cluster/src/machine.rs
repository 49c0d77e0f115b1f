//! What a process may use of its machine.

use std::path::PathBuf;
use std::sync::Arc;

use bytesize::ByteSize;
use fd_settings::{Value, settings};
use fd_store::{Scratch, StoreError};
use fd_udfs::UsageError;
use sysinfo::System;

const MIN_MEMORY: ByteSize = ByteSize::mib(16);
/// The rest is for what the memory pool does not count, such as buffers and the allocator's own.
const DEFAULT_TENTHS_OF_MEMORY: u64 = 7;

settings! {
    #[heading = "Resources"]
    pub struct MachineSettings {
        /// Sorts spill to disk to stay within it [default: 70% of the container's or machine's memory]
        #[setting(variable = "FD_MEMORY_LIMIT")]
        memory_limit: Option<MemoryLimit>,
        /// The container's memory, if it is less than this process can see
        #[setting(variable = "FD_CONTAINER_MEMORY")]
        container_memory: Option<ByteSize>,
        /// Where a private folder for spills and shuffle files is made [default: TMPDIR, or /tmp]
        #[setting(variable = "FD_WORK_DIR", placeholder = "DIR")]
        work_dir: Option<PathBuf>,
    }
}

/// A size that is large enough to run a job in.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLimit(ByteSize);

impl Value for MemoryLimit {
    const PLACEHOLDER: &str = "SIZE";

    fn parse(text: &str) -> Result<Self, String> {
        let size = text.parse().ok().filter(|size| *size >= MIN_MEMORY);
        size.map(Self).ok_or(format!("expected a size such as 4GiB, and at least {MIN_MEMORY}"))
    }

    fn text(&self) -> String {
        self.0.text()
    }
}

impl MachineSettings {
    /// The memory limit, in bytes.
    pub fn memory(&self) -> usize {
        let bytes = match self.memory_limit {
            Some(MemoryLimit(limit)) => limit.0,
            None => {
                self.container().unwrap_or_else(|| system().total_memory()) / 10
                    * DEFAULT_TENTHS_OF_MEMORY
            }
        };
        bytes as usize
    }

    /// With a limit above its container's, a process is killed before it has begun to spill.
    pub(crate) fn check_fits_container(&self) -> Result<(), UsageError> {
        match (self.memory_limit, self.container().map(ByteSize)) {
            (Some(MemoryLimit(limit)), Some(container)) if limit > container => {
                Err(UsageError(format!(
                    "--memory-limit is {limit}, but the container has only {container}; leave it out, or give the container more"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The container's memory, if that is less than the machine's.
    fn container(&self) -> Option<u64> {
        let system = system();
        let cgroup = system.cgroup_limits().map(|limits| limits.total_memory);
        let given = self.container_memory.map(|size| size.0);
        cgroup.into_iter().chain(given).min().filter(|bytes| *bytes < system.total_memory())
    }

    /// It is those that the process may use, unless `RAYON_NUM_THREADS` says otherwise. Every pool of threads follows it.
    pub fn cores() -> usize {
        rayon::current_num_threads()
    }

    pub fn scratch(&self) -> Result<Arc<Scratch>, StoreError> {
        let parent = self.work_dir.clone().unwrap_or_else(std::env::temp_dir);
        Ok(Arc::new(Scratch::new(&parent)?))
    }
}

fn system() -> System {
    let mut system = System::new();
    system.refresh_memory();
    system
}

#[cfg(test)]
mod tests {
    use fd_settings::Settings;

    use super::*;

    #[test]
    fn the_default_limit_is_a_share_of_the_container() {
        let machine = MachineSettings::from_pairs([("container-memory", "100MB")]).unwrap();
        assert_eq!(machine.memory(), 70_000_000);
    }

    #[test]
    fn a_limit_that_no_job_fits_in_is_refused() {
        assert!(MachineSettings::from_pairs([("memory-limit", "1MiB")]).is_err());
    }
}
