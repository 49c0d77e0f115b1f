//! Why `polling` is ours. When a release of Ballista makes this test fail, try its `poll_loop` again.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use ballista_core::serde::BallistaCodec;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    ExecutorRegistration, PollWorkParams, PollWorkResult, TaskDefinition,
};
use ballista_core::serde::scheduler::ExecutorSpecification;
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use http::{HeaderMap, HeaderName, Request, Response};
use http_body_util::BodyExt;
use prost::Message;
use tokio::sync::{mpsc, oneshot};

/// A flag, and a length of four bytes.
const GRPC_HEADER_BYTES: usize = 5;

/// `None` is a call that is lost.
type Answer = Option<PollWorkResult>;

fn framed(answer: Answer) -> Result<Response<Body>, std::io::Error> {
    let message = answer.ok_or(std::io::ErrorKind::ConnectionReset)?.encode_to_vec();
    let length = (message.len() as u32).to_be_bytes();
    let body = Body::from([&[0], &length[..], &message].concat());
    let status = HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), 0.into())]);
    Ok(Response::new(Body::new(body.with_trailers(async { Some(Ok(status)) }))))
}

#[tokio::test]
async fn ballistas_poll_loop_never_repeats_the_end_of_a_task_whose_poll_was_lost() {
    let (polls, mut polled) = mpsc::unbounded_channel();
    let scheduler = tower::service_fn(move |request: Request<tonic::body::Body>| {
        let polls = polls.clone();
        async move {
            let bytes = to_bytes(Body::new(request.into_body()), usize::MAX).await.unwrap();
            let (answer, answered) = oneshot::channel::<Answer>();
            _ = polls.send((PollWorkParams::decode(&bytes[GRPC_HEADER_BYTES..]).unwrap(), answer));
            framed(answered.await.unwrap_or_default())
        }
    });
    let specification = Some(ExecutorSpecification::default().with_vcores(1).into());
    let registration = ExecutorRegistration { specification, ..Default::default() };
    let runtime = Arc::new(|_: &_| RuntimeEnvBuilder::new().build_arc());
    let executor =
        Executor::new_basic(registration, "unused", runtime, Arc::new(crate::session_config), 1);
    let codec: BallistaCodec = BallistaCodec::default();
    let work = poll_loop(
        SchedulerGrpcClient::new(scheduler),
        executor.into(),
        codec,
        None,
        None,
        Default::default(),
    );

    // The task has no plan, so it ends at once.
    let with_task = PollWorkResult { tasks: vec![TaskDefinition::default()], ..Default::default() };
    let as_scheduler = async {
        let (_, reply) = polled.recv().await.unwrap();
        reply.send(Some(with_task)).unwrap();
        loop {
            let (poll, reply) = polled.recv().await.unwrap();
            if !poll.task_status.is_empty() {
                reply.send(None).unwrap();
                break;
            }
            reply.send(Some(Default::default())).unwrap();
        }
        for _ in 0..3 {
            let (poll, reply) = polled.recv().await.unwrap();
            assert_eq!(poll.task_status, []);
            reply.send(Some(Default::default())).unwrap();
        }
    };
    tokio::select! {
        ended = work => panic!("{ended:?}"),
        done = tokio::time::timeout(Duration::from_secs(60), as_scheduler) => done.unwrap(),
    }
}
