//! What all the tasks of an executor share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use ballista_core::BALLISTA_PROTOCOL_VERSION;
use ballista_core::serde::protobuf::ExecutorRegistration;
use ballista_core::serde::scheduler::ExecutorSpecification;
use fd_store::{Scratch, Storage};

use super::scratch_limit::ScratchLimit;
use crate::link::Address;
use crate::metrics::Metrics;
use crate::shuffle::{Files, Reader};
use crate::wire::ExecutorView;

pub(super) struct Executor {
    pub(super) address: Address,
    pub(super) slots: usize,
    /// For all its slots together.
    pub(super) memory: usize,
    pub(super) storage: Storage,
    pub(super) scratch: Arc<Scratch>,
    pub(super) scratch_limit: Option<ScratchLimit>,
    pub(super) files: Arc<Files>,
    pub(super) reader: Reader,
    pub(super) metrics: Metrics,
    /// Whether its last poll reached the scheduler.
    pub(super) is_ready: AtomicBool,
}

impl Executor {
    pub(super) fn view(&self) -> ExecutorView {
        ExecutorView {
            id: self.files.executor.clone(),
            address: self.address.to_string(),
            slots: self.slots,
            running_tasks: 0,
            memory_bytes: self.memory,
            seconds_since_poll: 0.0,
        }
    }

    pub(super) fn registration(&self) -> ExecutorRegistration {
        ExecutorRegistration {
            id: self.files.executor.clone(),
            host: Some(self.address.host.clone()),
            port: self.address.port.into(),
            grpc_port: self.address.port.into(),
            specification: Some(
                ExecutorSpecification::default().with_vcores(self.slots as u32).into(),
            ),
            os_info: Some(Default::default()),
            ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
        }
    }

    /// Removes the shuffle files of each job that is not needed.
    pub(super) fn remove_files(&self, is_needed: impl Fn(&str) -> bool) -> Result<()> {
        for job in std::fs::read_dir(&self.files.folder)?.flatten() {
            if !is_needed(&job.file_name().to_string_lossy()) {
                // Whatever this leaves, the next poll finds.
                tokio::task::spawn_blocking(move || std::fs::remove_dir_all(job.path()).is_ok());
            }
        }
        Ok(())
    }
}
