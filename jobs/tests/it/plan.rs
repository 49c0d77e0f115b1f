//! The plan's shape, and the check that guards it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{binary, col, lit};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, collect, replace_children_if_necessary,
};
use datafusion::prelude::SessionConfig;
use fd_store::{Scratch, Storage, StorageSettings};
use fd_udfs::{Audit, Engine, Host, Ledger, Parameters, Remote, Spool, Tuning, message, session};

use crate::support::{Sandbox, line};

type Plan = Arc<dyn ExecutionPlan>;

#[test]
fn compute_parses_repartitions_sorts_and_replays() {
    let sandbox = Sandbox::with_logs(10);
    let requests =
        "SELECT class, time, id, size, bytes, hit FROM cdn_logs('logs') WHERE map = 'web'";
    sandbox.write(
        "explain.sql",
        format!("EXPLAIN FORMAT INDENT SELECT * FROM stack_distance(({requests}), exact => true)"),
    );
    let plans = sandbox.run("footprint run explain.sql --partitions 4 --json").json();
    insta::assert_snapshot!(plans[1]["plan"].as_str().unwrap());
}

/// A cluster that goes wrong. It runs the plan here.
#[derive(Clone, Copy)]
enum Faulty {
    Never,
    /// On their way to the stack.
    LosesTheRequestsForObject(u64),
    /// The logs give no rows, as if their tasks had not been run.
    SkipsTheScans,
    RunsEveryTaskTwice,
}

impl Faulty {
    fn damage(self, node: Plan) -> Result<Transformed<Plan>> {
        let schema = node.schema();
        match (self, node.name()) {
            (Self::LosesTheRequestsForObject(id), "SortExec") => {
                let kept = binary(col("id", &schema)?, Operator::NotEq, lit(id), &schema)?;
                let filter = FilterExec::try_new(kept, node.children()[0].clone())?;
                replace_children_if_necessary(node, vec![Arc::new(filter)]).map(Transformed::yes)
            }
            (Self::SkipsTheScans, "ParseLogsExec") => {
                let partitions = node.output_partitioning().partition_count();
                Ok(Transformed::yes(Arc::new(EmptyExec::new(schema).with_partitions(partitions))))
            }
            _ => Ok(Transformed::no(node)),
        }
    }

    /// How many rows the query gives, or its error.
    async fn answers(self, sql: &str) -> Result<usize, String> {
        let sandbox = Sandbox::new();
        sandbox.write("log", (0..10).map(|id| line(id, id, 5)).collect::<String>());
        let scratch = Scratch::new(&sandbox.path("tmp")).unwrap();
        let host = Host::new(Storage::new(StorageSettings::default()), scratch.into(), 1 << 30);
        let tuning = Tuning {
            partitions: 2,
            scan_partitions: None,
            scan_batch_rows: None,
            batch_rows: None,
            memory: 1 << 30,
            on_cluster: true,
        };
        let engine = Engine::new(host, tuning, fd_cluster::session_config(), Some(Arc::new(self)));
        let sql = sql.replace("LOG", &format!("cdn_logs('{}')", sandbox.path("log").display()));
        let statement = Parameters::default().bind(&sql).unwrap().remove(0);
        match engine.unwrap().run(statement).await {
            Ok(outcome) => Ok(outcome.rows.unwrap().rows()),
            Err(error) => Err(message(&error)),
        }
    }
}

#[async_trait]
impl Remote for Faulty {
    async fn run(
        &self,
        plan: Plan,
        config: &SessionConfig,
        host: &Host,
    ) -> Result<(Spool, Ledger)> {
        let state = session::state(config.clone(), session::runtime(host, 1 << 30, 2)?)?;
        let mut rows = host.spool(plan.schema());
        let audit = Audit::new(plan.transform_up(|node| self.damage(node))?.data)?;
        for batch in collect(audit.plan(), state.task_ctx()).await? {
            rows.push(batch)?;
        }
        let mut ledger = audit.ledger();
        if matches!(self, Self::RunsEveryTaskTwice) {
            ledger.merge(audit.ledger());
        }
        Ok((rows, ledger))
    }
}

const REPLAY: &str = "SELECT * FROM stack_distance((SELECT * FROM LOG))";

#[tokio::test(flavor = "multi_thread")]
async fn the_conservation_check_fails_when_a_request_is_lost() {
    let joined = format!("{REPLAY} JOIN (VALUES ('0')) AS t (class) USING (class)");
    for sql in [REPLAY, &joined, &format!("{REPLAY} LIMIT 5")] {
        assert_eq!(Faulty::Never.answers(sql).await, Ok(1), "{sql}");
        let error = Faulty::LosesTheRequestsForObject(9).answers(sql).await.unwrap_err();
        assert!(error.contains("10 requests entered the shuffle and 9 reached a stack"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_conservation_check_fails_when_a_partition_is_missing_or_doubled() {
    let queries = [
        (REPLAY, 1),
        ("SELECT id FROM LOG LIMIT 50", 10),
        ("SELECT id FROM LOG JOIN (VALUES (5)) AS t (size) USING (size)", 10),
    ];
    for (sql, rows) in queries {
        assert_eq!(Faulty::Never.answers(sql).await, Ok(rows), "{sql}");
        for fault in [Faulty::SkipsTheScans, Faulty::RunsEveryTaskTwice] {
            let error = fault.answers(sql).await.unwrap_err();
            assert!(error.contains("partitions are accounted for"), "{sql}: {error}");
        }
    }
}
