//! A scheduler, three executors, a submitter and MinIO, each on a host of its own, with mutual TLS and
//! SSE-C. Hosts are cut off and killed while jobs run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::designs::PRICES;
use crate::support::cluster::{Server, overview};
use crate::support::network::{Host, Network, STORE_ADDRESS};
use crate::support::store::{Bucket, setting};
use crate::support::{Process, Sandbox, certificates, eventually};

const JOBS: [&str; 3] = [
    "compute --input s3://$S3_BUCKET/logs --reducers 12 --cache sieve --cache lru,admit=2",
    "mix --input s3://$S3_BUCKET/classes --config configs",
    "plan --input s3://$S3_BUCKET/logs --split-by site --prices prices.toml --step 256MiB",
];
/// What a job may end with, in place of its result.
const NAMED_ERRORS: [&str; 3] = ["gave up after", "the cluster lost the job", "(--cluster-wait)"];
/// Beyond the longest that anything waits for a silent peer.
const LONGEST_CUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    FromEveryone,
    FromTheScheduler,
    FromItsPeers,
    FromTheStore,
    Killed,
    SchedulerKilled,
}

const CUTS: [Fault; 4] =
    [Fault::FromEveryone, Fault::FromTheScheduler, Fault::FromItsPeers, Fault::FromTheStore];

struct Hosts {
    scheduler: Server,
    executors: Vec<Server>,
    _store: Process,
    bucket: Bucket,
    /// The digest of each job's result in one process.
    expected: Vec<String>,
    sandbox: Sandbox,
    network: Network,
}

impl Hosts {
    fn start() -> Self {
        let network = Network::new();
        let mut sandbox = Sandbox::with_logs(40_000);
        certificates::make(&sandbox, "tls");
        sandbox
            .ok("mkdir certs; cp tls/tls.crt certs/public.crt; cp tls/tls.key certs/private.key");
        sandbox.namespace = Some(network.namespace(Host::Store));
        let store = sandbox.start(&format!(
            "env MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off MINIO_ROOT_USER={} MINIO_ROOT_PASSWORD={} \
             minio server data --address {STORE_ADDRESS}:9000 --certs-dir certs",
            setting("ACCESS_KEY"),
            setting("SECRET_KEY")
        ));
        sandbox.namespace = Some(network.namespace(Host::Submitter));
        let probe = format!(
            "curl --fail --cacert tls/ca.crt https://{STORE_ADDRESS}:9000/minio/health/cluster"
        );
        eventually("the store is ready", || sandbox.run(&probe).code.filter(|code| *code == 0));
        let bucket =
            Bucket::create_at(&mut sandbox, format!("{STORE_ADDRESS}:9000"), "tls/ca.crt".into());
        let logs = sandbox
            .names("logs")
            .into_iter()
            .map(|name| (format!("logs/{name}"), format!("logs/{name}.key2")));
        bucket.put(&sandbox, Some(2), logs);
        sandbox.write("prices.toml", PRICES);
        for scale in 1..=4 {
            sandbox.write(
                &format!("configs/{scale}"),
                format!("web add 1\nvideo add {scale}\ndownload add 1\n"),
            );
        }
        sandbox.ok("footprint compute --input s3://$S3_BUCKET/logs --split-by map --output s3://$S3_BUCKET/classes");
        let alone = |(kind, job): (usize, &&str)| {
            sandbox.ok(&format!("footprint {job} --output s3://$S3_BUCKET/alone-{kind}"));
            digest(&sandbox, &bucket, &format!("alone-{kind}"))
        };
        let expected = JOBS.iter().enumerate().map(alone).collect();

        certificates::use_those_in(&mut sandbox, "tls");
        sandbox.set("FD_TLS_SERVER_NAME", "footprint");
        sandbox.set("FD_SCHEDULER", format!("{}:50050", Host::Scheduler.address()));
        let scheduler = start_server(&mut sandbox, &network, Host::Scheduler);
        let executors =
            Host::EXECUTORS.map(|host| start_server(&mut sandbox, &network, host)).into();
        Self { scheduler, executors, _store: store, bucket, expected, sandbox, network }
    }

    /// Returns the named error that the job ended with, if it gave no result.
    fn run(&mut self, seed: u64, fault: Fault, cut_for: Duration) -> Option<&'static str> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let kind = seed as usize % JOBS.len();
        eventually("all executors are there", || {
            (overview(&self.sandbox).executors.len() == 3).then_some(())
        });
        let before = self.tasks_started();
        let output = format!("out-{seed}");
        let mut job = self
            .sandbox
            .start(&format!("footprint {} --output s3://$S3_BUCKET/{output}", JOBS[kind]));

        // The fault strikes an executor that has just begun one of the job's first tasks.
        let due = random.random_range(1..=4) + before.iter().sum::<usize>();
        let mut latest = before;
        let victim = eventually("the moment comes", || {
            let now = self.tasks_started();
            let busy = (0..3).find(|index| now[*index] > latest[*index]);
            latest = now;
            assert!(busy.is_some() || !job.has_ended(), "{}", job.log());
            busy.filter(|_| latest.iter().sum::<usize>() >= due)
        });
        self.strike(fault, victim);
        let struck = Instant::now();
        eventually("it is time to heal", || {
            (job.has_ended() || struck.elapsed() > cut_for).then_some(())
        });
        self.network.heal();

        let ran = job.wait();
        let error =
            NAMED_ERRORS.into_iter().find(|error| ran.code == Some(1) && ran.err.contains(error));
        println!(
            "seed {seed}: job {kind}, {fault:?} for {cut_for:.1?}, over in {:.1?}: {error:?}",
            struck.elapsed()
        );
        if error.is_none() {
            ran.ok();
            assert_eq!(
                digest(&self.sandbox, &self.bucket, &output),
                self.expected[kind],
                "seed {seed}"
            );
        } else {
            assert_eq!(self.bucket.list(&self.sandbox, &output), [""; 0], "seed {seed}");
        }
        error
    }

    fn tasks_started(&self) -> Vec<usize> {
        self.executors
            .iter()
            .map(|executor| executor.process.log().matches("a task started").count())
            .collect()
    }

    fn strike(&mut self, fault: Fault, victim: usize) {
        let host = Host::EXECUTORS[victim];
        let cut = |others: &mut dyn Iterator<Item = Host>| {
            self.network.cut(host, &others.filter(|other| *other != host).collect::<Vec<_>>());
        };
        match fault {
            Fault::FromEveryone => cut(&mut Host::all()),
            Fault::FromTheScheduler => cut(&mut [Host::Scheduler].into_iter()),
            Fault::FromItsPeers => cut(&mut Host::EXECUTORS.into_iter()),
            Fault::FromTheStore => cut(&mut [Host::Store].into_iter()),
            Fault::Killed => {
                self.executors[victim].process.kill();
                self.executors[victim] = start_server(&mut self.sandbox, &self.network, host);
            }
            Fault::SchedulerKilled => {
                self.scheduler.process.kill();
                self.scheduler = start_server(&mut self.sandbox, &self.network, Host::Scheduler);
            }
        }
    }
}

fn start_server(sandbox: &mut Sandbox, network: &Network, host: Host) -> Server {
    let program = match host {
        Host::Scheduler => "footprint-scheduler --executor-timeout 4",
        _ => {
            "footprint-executor --log-level info --slots 1 --port 50060 --work-dir work --s3-stall-seconds 3"
        }
    };
    let submitter = sandbox.namespace.replace(network.namespace(host));
    let server = Server::start(sandbox, &format!("{program} --bind {}", host.address()));
    sandbox.namespace = submitter;
    server
}

/// Of every file but the manifest, which has the time. They must be encrypted.
fn digest(sandbox: &Sandbox, bucket: &Bucket, folder: &str) -> String {
    let names =
        bucket.list(sandbox, folder).into_iter().filter(|name| !name.starts_with("_manifest"));
    // A page has its folder's name.
    let names = names.filter(|name| !name.starts_with("report"));
    bucket.digest(sandbox, 1, names.map(|name| format!("{folder}/{name}")))
}

#[test]
#[ignore = "needs root, iproute2, nftables and MinIO; see scripts/server-tests"]
fn an_executor_that_is_cut_off_and_healed_changes_no_byte() {
    let mut hosts = Hosts::start();
    for (seed, fault) in [0, 1, 3, 2].into_iter().zip(CUTS) {
        assert_eq!(hosts.run(seed, fault, Duration::from_secs(7)), None, "{fault:?}");
    }
}

#[test]
#[ignore = "needs root, iproute2, nftables, socat and MinIO; see scripts/server-tests"]
fn a_submitter_needs_only_one_forwarded_port() {
    let Hosts { sandbox, network, bucket, expected, .. } = &mut Hosts::start();
    network.cut(Host::Submitter, &Host::EXECUTORS);
    let scheduler = Host::Scheduler.address();
    let _forward =
        sandbox.start(&format!("socat TCP-LISTEN:7000,bind=127.0.0.1,fork TCP:{scheduler}:50050"));
    sandbox.set("FD_SCHEDULER", "127.0.0.1:7000");
    for (kind, job) in JOBS.iter().enumerate() {
        let ran = sandbox.ok(&format!("footprint {job} --output s3://$S3_BUCKET/forwarded-{kind}"));
        assert!(!ran.says(&["stage 1: "]).err.contains("again"));
        assert_eq!(digest(sandbox, bucket, &format!("forwarded-{kind}")), expected[kind]);
    }
    sandbox.ok("footprint cluster jobs").says(&["succeeded"]);
}

#[test]
#[ignore = "takes minutes; see docs/development.md"]
fn slow_two_hundred_faults_end_in_the_same_bytes_or_a_named_error() {
    const NETWORKS: u64 = 5;
    let of_network = |first: u64| {
        let mut hosts = Hosts::start();
        let run = |seed: u64| {
            let mut random = ChaCha8Rng::seed_from_u64(!seed);
            let faults = [&CUTS[..], &[Fault::Killed, Fault::SchedulerKilled]].concat();
            let fault = faults[random.random_range(0..faults.len())];
            (fault, hosts.run(seed, fault, LONGEST_CUT.mul_f64(random.random::<f64>().powi(2))))
        };
        (first..200).step_by(NETWORKS as usize).map(run).collect::<Vec<_>>()
    };
    let mut counts: BTreeMap<_, u64> = BTreeMap::new();
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..NETWORKS).map(|first| scope.spawn(move || of_network(first))).collect();
        for end in threads.into_iter().flat_map(|thread| thread.join().unwrap()) {
            *counts.entry(end).or_default() += 1;
        }
    });
    println!("{counts:#?}");
}
