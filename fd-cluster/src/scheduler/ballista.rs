//! All that we ask of Ballista's scheduler.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use ballista_core::JobId;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{
    ExecutorStoppedParams, PollWorkParams, PollWorkResult, job_status, task_status,
};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use ballista_scheduler::state::execution_graph::ExecutionGraphBox;
use ballista_scheduler::state::execution_stage::ExecutionStage;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::prelude::SessionContext;
use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use fd_udfs::{Host, message, session};
use itertools::Itertools;

use crate::codec::Codec;
use crate::wire::{StageView, TaskKey};
use crate::{config, rewrite};

/// For timeouts that our own watchdog takes over.
const NEVER_SECONDS: u64 = 10 * 365 * 86_400;

const FORCED_SETTINGS: [(&str, &str); 5] = [
    // Adaptive planning hangs when an executor is lost.
    ("ballista.planner.adaptive.enabled", "false"),
    // So that a shuffle file comes from one input.
    ("ballista.scheduler.max_partitions_per_task", "1"),
    // The submitter's plan is final: these would change it, or share state between tasks.
    ("ballista.optimizer.broadcast_join_threshold_rows", "0"),
    ("datafusion.optimizer.enable_round_robin_repartition", "false"),
    ("datafusion.optimizer.enable_dynamic_filter_pushdown", "false"),
];

pub(super) struct Ballista {
    server: Arc<SchedulerServer<LogicalPlanNode, PhysicalPlanNode>>,
    host: Arc<Host>,
}

impl Ballista {
    pub(super) async fn start(host: Arc<Host>) -> Result<Self> {
        let config = SchedulerConfig {
            // Pushing leaks slots when a stage is rolled back.
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            override_physical_codec: Some(Arc::new(Codec::for_tasks())),
            // Executors learn what to stop when they poll, so Ballista need dial nobody.
            override_create_grpc_client_endpoint: Some(Arc::new(|_| {
                Err("executors are not dialled".into())
            })),
            executor_timeout_seconds: NEVER_SECONDS,
            no_executors_grace_period_seconds: NEVER_SECONDS,
            stage_max_failures: 100,
            ..SchedulerConfig::default()
        };
        let runtime = session::runtime(&host, 0, 1)?;
        let sessions = Arc::new(move |config| session::state(config, runtime.clone()));
        let cluster =
            BallistaCluster::new_memory("footprint", sessions, Arc::new(config::session_config));
        Ok(Self { server: Arc::new(create_scheduler(cluster, Arc::new(config)).await?), host })
    }

    /// Without its web page, which redirects to an outside site.
    pub(super) fn rest_api(&self) -> axum::Router {
        let only_api = async |request: Request, next: Next| {
            if !request.uri().path().starts_with("/api/") {
                return StatusCode::NOT_FOUND.into_response();
            }
            next.run(request).await
        };
        ballista_scheduler::api::get_routes(self.server.clone()).route_layer(from_fn(only_api))
    }

    pub(super) async fn submit(
        &self,
        name: &str,
        settings: &BTreeMap<String, String>,
        plan: &[u8],
    ) -> Result<String> {
        let options = settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let mut config = config::from_texts(options).map_err(|error| anyhow!(message(&error)))?;
        for (key, value) in FORCED_SETTINGS {
            config.options_mut().set(key, value)?;
        }
        let mut state = session::state(config, session::runtime(&self.host, 0, 1)?)?;
        let plan = physical_plan_from_bytes_with_extension_codec(
            plan,
            &state.task_ctx(),
            &Codec::for_jobs(),
        );
        let plan = plan.map_err(|error| anyhow!(message(&error)))?;
        let broadcast_bytes = if rewrite::needs_broadcast(&plan)? { i64::MAX } else { 0 };
        state.config_mut().options_mut().set(
            "ballista.optimizer.broadcast_join_threshold_bytes",
            &broadcast_bytes.to_string(),
        )?;
        let context = SessionContext::new_with_state(state);
        Ok(self.server.submit_physical_plan(name, Arc::new(context), plan, None).await?.to_string())
    }

    pub(super) async fn status(&self, job: &str) -> Option<job_status::Status> {
        self.server.state.task_manager.get_job_status(&job.to_owned().into()).await.ok()??.status
    }

    pub(super) async fn cancel(&self, job: &str) {
        if let Err(error) = self.server.as_ref().cancel_job(job.to_owned().into()).await {
            tracing::warn!(job, %error, "could not cancel a job");
        }
    }

    pub(super) async fn poll(&self, request: PollWorkParams) -> Result<PollWorkResult> {
        let executor = request.metadata.as_ref().context("the executor does not say who it is")?;
        anyhow::ensure!(
            executor.host.is_some()
                && executor.specification.is_some()
                && executor.os_info.is_some(),
            "the executor is not fully described"
        );
        Ok(self.server.poll_work(tonic::Request::new(request)).await?.into_inner())
    }

    pub(super) async fn remove_executor(&self, id: &str, reason: &str) {
        let request = ExecutorStoppedParams { executor_id: id.into(), reason: reason.into() };
        if let Err(error) = self.server.executor_stopped(tonic::Request::new(request)).await {
            tracing::warn!(executor = id, %error, "could not remove an executor");
        }
    }

    /// `None` unless the job is running.
    async fn graph<T>(
        &self,
        job: &str,
        look: impl FnOnce(&mut ExecutionGraphBox) -> T,
    ) -> Option<T> {
        let running = self.server.state.task_manager.get_running_job_cache();
        let graph = running.get(&JobId::from(job.to_owned()))?.execution_graph.clone();
        Some(look(&mut *graph.write().await))
    }

    /// The task's input partition, if the job still wants the task.
    pub(super) async fn input_of(&self, task: &TaskKey) -> Option<u32> {
        let find = |graph: &mut ExecutionGraphBox| {
            let Some(ExecutionStage::Running(stage)) = graph.stages().get(&(task.stage as usize))
            else {
                return None;
            };
            let info = stage.task_infos.get(task.task as usize)?;
            let is_this_attempt = stage.stage_attempt_num == task.attempt as usize;
            let is_running = matches!(info.task_status, task_status::Status::Running(_));
            let partition = *info.global_input_partition_ids.first()?;
            (is_this_attempt && is_running).then_some(partition as u32)
        };
        self.graph(&task.job, find).await?
    }

    pub(super) async fn has_waiting_tasks(&self, job: &str) -> bool {
        self.graph(job, |graph| graph.revive() || graph.available_tasks() > 0)
            .await
            .unwrap_or(false)
    }

    pub(super) async fn stages(&self, job: &str) -> Option<Vec<StageView>> {
        let view = |stage: &ExecutionStage| {
            let count = |wanted: fn(&task_status::Status) -> bool| {
                stage
                    .task_infos()
                    .into_iter()
                    .flatten()
                    .filter(|task| wanted(&task.task_status))
                    .count()
            };
            let input = stage
                .plan()
                .children()
                .first()
                .map(|input| input.output_partitioning().partition_count());
            StageView {
                tasks: input.unwrap_or(1),
                running: count(|status| matches!(status, task_status::Status::Running(_))),
                done: count(|status| matches!(status, task_status::Status::Successful(_))),
            }
        };
        self.graph(job, |graph| {
            graph
                .stages()
                .iter()
                .sorted_by_key(|(id, _)| **id)
                .map(|(_, stage)| view(stage))
                .collect()
        })
        .await
    }
}
