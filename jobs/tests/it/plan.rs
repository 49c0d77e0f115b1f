//! The plan's shape, and the check that guards it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{binary, col, lit};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::{ExecutionPlan, collect, replace_children_if_necessary};
use datafusion::prelude::SessionConfig;
use fd_store::{Scratch, Storage, StorageSettings};
use fd_udfs::{Engine, Host, Ledger, Parameters, Remote, Spool, Tuning, message, session};

use crate::support::{Sandbox, line, project};

#[test]
fn compute_parses_repartitions_sorts_and_replays() {
    let sandbox = Sandbox::with_logs(10);
    let job = std::fs::read_to_string(project().join("jobs/sql/compute.sql")).unwrap();
    sandbox.write(
        "explain.sql",
        format!("EXPLAIN FORMAT INDENT {}", job.replace("$where", "map = 'web'")),
    );
    let set =
        "--set input=logs --set only_gzip=false --set log_settings={} --set replay_settings={}";
    let plans =
        sandbox.run(&format!("footprint run explain.sql {set} --partitions 4 --json")).json();
    insta::assert_snapshot!(plans[1]["plan"].as_str().unwrap());
}

/// Runs the plan here, but loses the requests for objects from this id up on their way to the stack.
struct Leaky(u64);

#[async_trait]
impl Remote for Leaky {
    async fn run(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
        host: &Host,
    ) -> Result<(Spool, Ledger)> {
        let leak = |node: Arc<dyn ExecutionPlan>| {
            if node.name() != "SortExec" {
                return Ok(Transformed::no(node));
            }
            let kept =
                binary(col("id", &node.schema())?, Operator::Lt, lit(self.0), &node.schema())?;
            let filter = FilterExec::try_new(kept, node.children()[0].clone())?;
            replace_children_if_necessary(node, vec![Arc::new(filter)]).map(Transformed::yes)
        };
        let context =
            session::state(config.clone(), session::runtime(host, 1 << 30, 2)?)?.task_ctx();
        let mut rows = host.spool(plan.schema());
        collect(plan.transform_up(leak)?.data, context)
            .await?
            .into_iter()
            .try_for_each(|batch| rows.push(batch))?;
        Ok((rows, host.ledger().clone()))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_conservation_check_fails_when_a_request_is_lost() {
    let sandbox = Sandbox::new();
    sandbox.write("log", (0..10).map(|id| line(id, id, 5)).collect::<String>());
    let run = async |first_lost| {
        let host = Host::new(
            Storage::new(StorageSettings::none()),
            Scratch::new(&sandbox.path("tmp")).unwrap().into(),
            1 << 30,
        );
        let tuning = Tuning {
            partitions: 2,
            scan_partitions: None,
            scan_batch_rows: None,
            batch_rows: None,
            memory: 1 << 30,
            on_cluster: true,
        };
        let sql = format!(
            "SELECT * FROM stack_distance((SELECT * FROM cdn_logs('{}')))",
            sandbox.path("log").display()
        );
        let (_, statement) = Engine::parse(&sql, &Parameters::default())?.remove(0);
        Engine::new(host, tuning, Some(Arc::new(Leaky(first_lost))))?.run(statement).await
    };
    assert_eq!(run(10).await.unwrap().ledger.taken, 10);
    let error = message(&run(9).await.unwrap_err());
    assert!(error.contains("10 requests entered the shuffle and 9 reached a stack"), "{error}");
}
