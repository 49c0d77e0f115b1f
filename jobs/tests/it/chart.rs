//! The Helm chart, against a real Kubernetes API server. That has no kubelet, so this plays one.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::cluster::{Server, overview};
use crate::support::store::{Bucket, setting};
use crate::support::{Process, Sandbox, certificates, eventually, project};

const VALUES: &str = "
tls: {secret: tls}
s3: {endpoint: ENDPOINT, credentialsSecret: credentials, caSecret: s3-ca, keysSecret: keys}
scheduler: {port: PORT_A}
executors: {replicas: 1, slots: 2, port: PORT_B, resources: {limits: {memory: 1Gi}}}
cronJob: {enabled: true}
job:
  enabled: true
  set: {logs: 's3://BUCKET/logs', output: 's3://BUCKET/$(POD_IP)'}
  sql: COPY (SELECT * FROM stack_distance((SELECT * FROM cdn_logs($logs)))) TO $output STORED AS STDTIME;
";

fn apply(sandbox: &Sandbox, flags: &str) -> crate::support::Ran {
    let (chart, config) =
        (project().join("deploy/chart"), std::env::var("FOOTPRINT_TEST_KUBECONFIG").unwrap());
    let helm = format!("helm template test '{}' --namespace restricted {flags}", chart.display());
    sandbox.run(&format!("{helm} | kubectl --kubeconfig {config} --namespace restricted apply --dry-run=server --warnings-as-errors -o json -f -"))
}

/// A kubelet rounds a request up, and gives 0 for none.
fn whole_cpus(request: &Value) -> u64 {
    let quantity = request.as_str().unwrap_or("0");
    match quantity.strip_suffix('m') {
        Some(thousandths) => thousandths.parse::<u64>().unwrap().div_ceil(1000),
        None => quantity.parse().unwrap(),
    }
}

/// With its volumes as folders of the sandbox, and 127.0.0.1 for the pod and the service.
fn start_pod(sandbox: &Sandbox, pod: &Value) -> Process {
    let container = &pod["containers"][0];
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let local = |value: String| {
        let mounted = items(&container["volumeMounts"]).into_iter().find_map(|mount| {
            let volume = items(&pod["volumes"])
                .into_iter()
                .find(|volume| volume["name"] == mount["name"])
                .unwrap();
            let folder =
                volume["secret"]["secretName"].as_str().or(volume["name"].as_str()).unwrap();
            value
                .strip_prefix(&text(&mount["mountPath"]))
                .map(|rest| format!("{}{rest}", sandbox.path(folder).display()))
        });
        mounted.unwrap_or(value).replace("test-footprint-scheduler:", "127.0.0.1:")
    };
    let variable = |variable: Value| {
        let (from, secret) = (&variable["valueFrom"], &variable["valueFrom"]["secretKeyRef"]);
        let value = match () {
            () if from["fieldRef"]["fieldPath"] == "status.podIP" => "127.0.0.1".into(),
            () if from["resourceFieldRef"]["resource"] == "limits.memory" => (1 << 30).to_string(),
            () if from["resourceFieldRef"]["resource"] == "requests.cpu" => {
                whole_cpus(&container["resources"]["requests"]["cpu"]).to_string()
            }
            () if secret.is_object() => {
                sandbox.read(&format!("{}/{}", text(&secret["name"]), text(&secret["key"])))
            }
            // The scheduler listens on its pod's address and on loopback, which are one here.
            () if variable["name"] == "FD_BIND" => "127.0.0.1".into(),
            () => local(text(&variable["value"])),
        };
        (text(&variable["name"]), value)
    };
    let variables: BTreeMap<_, _> = items(&container["env"]).into_iter().map(variable).collect();
    let words = items(&container["command"])
        .into_iter()
        .chain(items(&container["args"]))
        .map(|word| local(text(&word)).replace("$$", "$"));
    let line = variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .chain(words)
        .map(|word| format!(" '{word}'"));
    sandbox.start(&format!("env -i PATH=\"$PATH\"{}", line.collect::<String>()))
}

#[test]
#[ignore = "needs Kubernetes and an S3 server; see scripts/server-tests"]
fn the_chart_is_admitted_and_its_pods_run_its_job() {
    let mut sandbox = Sandbox::with_logs(2000);
    let (expected, bucket) = (sandbox.computed("--input logs"), Bucket::create(&mut sandbox));
    bucket.put(
        &sandbox,
        Some(2),
        sandbox
            .names("logs")
            .iter()
            .map(|name| (format!("logs/{name}"), format!("logs/{name}.key2"))),
    );
    certificates::make(&sandbox, "tls");
    sandbox.ok("mv conf keys; mkdir s3-ca; cp $AWS_CA_BUNDLE s3-ca/ca.crt");
    sandbox.write("credentials/access-key", setting("ACCESS_KEY"));
    sandbox.write("credentials/secret-key", setting("SECRET_KEY"));
    let ports = [(); 2]
        .map(|()| Server::start(&sandbox, "footprint-scheduler --port 0"))
        .map(|server| server.port().to_string());
    sandbox.write(
        "values.yaml",
        VALUES
            .replace("ENDPOINT", &setting("ADDRESS"))
            .replace("BUCKET", &bucket.name)
            .replace("PORT_A", &ports[0])
            .replace("PORT_B", &ports[1]),
    );

    apply(&sandbox, "").fails(1, &["tls.secret"]);
    apply(&sandbox, "--set insecure=true --set data.claim=logs").ok();
    apply(&sandbox, "-f values.yaml --set securityContext.allowPrivilegeEscalation=true")
        .fails(1, &["PodSecurity"]);
    let objects = apply(&sandbox, "-f values.yaml").json()["items"].as_array().unwrap().clone();
    let find = |kind: &str, name: &str| {
        objects
            .iter()
            .find(|object| {
                object["kind"] == kind
                    && object["metadata"]["name"] == format!("test-footprint{name}")
            })
            .expect(kind)
    };
    let job = find("Job", "-job-1");
    assert_eq!(
        find("CronJob", "-job")["spec"]["jobTemplate"]["spec"]["template"]["spec"],
        job["spec"]["template"]["spec"]
    );
    find("NetworkPolicy", "");

    let sql = &job["spec"]["template"]["metadata"]["annotations"]["footprint/job.sql"];
    sandbox.write("files/job.sql", sql.as_str().unwrap());
    let pods = [find("Deployment", "-scheduler"), find("Deployment", "-executor"), job]
        .map(|object| &object["spec"]["template"]["spec"]);
    let [_scheduler, _executor, mut submitter] = pods.map(|pod| start_pod(&sandbox, pod));
    submitter.wait().ok().says(&["stage 2"]);
    assert_eq!(sandbox.ok("ENCRYPTION_KEYS_FILE=keys/encryption_keys.json footprint unshard --factor 1 --output - --input s3://$S3_BUCKET/'$(POD_IP)'/stdtime.0").out, expected["stdtime.0"]);

    for (pod, probe) in
        pods[..2].iter().flat_map(|pod| [(pod, "livenessProbe"), (pod, "readinessProbe")])
    {
        let get = &pod["containers"][0][probe]["httpGet"];
        eventually("the probe passes", || {
            sandbox
                .run(&format!("curl --fail 127.0.0.1:{}{}", get["port"], get["path"]))
                .code
                .filter(|code| *code == 0)
        });
    }
    certificates::use_those_in(&mut sandbox, "tls");
    sandbox.set("FD_SCHEDULER", format!("127.0.0.1:{}", ports[0]));
    assert_eq!(overview(&sandbox).executors[0].memory_bytes, (1 << 30) / 10 * 7);
}

#[test]
#[ignore = "needs Kubernetes; see scripts/server-tests"]
fn pods_get_a_role_variables_and_arguments_and_leave_a_log_volumes_owners_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "values.yaml",
        "{insecure: true, data: {claim: logs}, s3: {useRole: true}, job: {enabled: true, sql: SELECT 1, extraArgs: [--csv]},
          serviceAccount: {create: true, annotations: {eks.amazonaws.com/role-arn: some-role}},
          executors: {env: {AWS_STS_REGIONAL_ENDPOINTS: regional}, extraArgs: [--s3-stall-seconds, 5]}}",
    );
    let objects = apply(&sandbox, "-f values.yaml").json();
    let find = |name: &str, kind: &str| {
        let is_it = |object: &&Value| object["kind"] == kind && object["metadata"]["name"] == name;
        objects["items"].as_array().unwrap().iter().find(is_it).expect(name)
    };
    let annotations = &find("test-footprint", "ServiceAccount")["metadata"]["annotations"];
    assert_eq!(annotations["eks.amazonaws.com/role-arn"], "some-role");
    let pod = |name, kind| &find(name, kind)["spec"]["template"]["spec"];
    assert_eq!(pod("test-footprint-scheduler", "Deployment")["serviceAccountName"], Value::Null);
    let executor = pod("test-footprint-executor", "Deployment");
    let has_variable = |pod: &Value, name: &str| {
        pod["containers"][0]["env"]
            .as_array()
            .unwrap()
            .iter()
            .any(|variable| variable["name"] == name)
    };
    assert!(has_variable(executor, "AWS_STS_REGIONAL_ENDPOINTS"));
    for (pod, last_argument) in [(executor, "5"), (pod("test-footprint-job-1", "Job"), "--csv")] {
        assert_eq!(pod["serviceAccountName"], "test-footprint");
        assert_eq!(pod["securityContext"]["fsGroup"], Value::Null);
        assert_eq!(pod["containers"][0]["args"].as_array().unwrap().last().unwrap(), last_argument);
        assert!(has_variable(pod, "FD_INSTANCE_CREDENTIALS"));
    }
}

/// The API server has no controllers, so a Job there never ends.
#[test]
#[ignore = "needs Kubernetes; see scripts/server-tests"]
fn an_upgrade_keeps_a_running_job_and_a_number_of_executors_that_was_set_by_hand() {
    let mut sandbox = Sandbox::new();
    sandbox.set("KUBECONFIG", std::env::var("FOOTPRINT_TEST_KUBECONFIG").unwrap());
    sandbox.write("values.yaml", "{insecure: true, job: {enabled: true, sql: SELECT 1}}");
    let chart = project().join("deploy/chart");
    let upgrade = |flags: &str| {
        sandbox.run(&format!(
            "helm upgrade --install kept '{}' -f values.yaml {flags}",
            chart.display()
        ))
    };
    let get = |objects: &str, field: &str| {
        let selector = "--selector app.kubernetes.io/instance=kept";
        sandbox
            .ok(&format!("kubectl get {objects} {selector} -o 'jsonpath={{.items[{field}}}'"))
            .out
    };
    let jobs = || get("jobs", "*].metadata.name").replace("kept-footprint-job-", "");
    let executors = || get("deployments", "0].spec.replicas");

    upgrade("--set executors.replica=3").fails(1, &["'replica' not allowed"]);
    upgrade("").ok();
    upgrade("--set executors.replicas=3").ok();
    assert_eq!([jobs(), executors()], ["1", "3"]);
    sandbox.ok("kubectl scale deployment kept-footprint-executor --replicas 5");
    upgrade("--set executors.replicas=3,image.tag=mended").ok().says(&["scaled to 5"]);
    assert_eq!([jobs(), executors()], ["1 3", "5"]);
    upgrade("--set executors.replicas=null").ok();
    assert_eq!([jobs(), executors()], ["1 3", "5"]);
    upgrade("--set executors.replicas=4 --force-conflicts").ok();
    assert_eq!(executors(), "4");

    sandbox
        .ok("kubectl delete jobs --selector app.kubernetes.io/instance=kept --cascade=background");
    sandbox.ok("helm rollback kept 4");
    assert_eq!(jobs(), "1 3");
    sandbox.ok("helm uninstall kept");
    assert_eq!(jobs(), "");
}

#[test]
#[ignore = "needs Kubernetes; see scripts/server-tests"]
fn pods_get_labels_placement_volumes_scratch_and_other_stores() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "values.yaml",
        "{insecure: true, commonLabels: {team: edge}, gcs: {credentialsSecret: google}, azure: {account: logs, useRole: true},
          cronJob: {enabled: true}, job: {args: [plan], files: {prices.toml: 'edge_storage = 1'}, env: {FD_LOG: debug}},
          executors: {priorityClassName: batch, podAnnotations: {a: b}, scratch: {emptyDir: {sizeLimit: 3Gi}},
            affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}},
            extraVolumes: [{name: more, emptyDir: {}}], extraVolumeMounts: [{name: more, mountPath: /more}]}}",
    );
    let objects = apply(&sandbox, "-f values.yaml").json()["items"].as_array().unwrap().clone();
    assert!(objects.iter().all(|object| object["metadata"]["labels"]["team"] == "edge"));
    let first = |kind: &str| objects.iter().find(|object| object["kind"] == kind).expect(kind);
    assert_eq!(first("PodDisruptionBudget")["spec"]["maxUnavailable"], 1);
    let variable = |pod: &Value, name: &str| {
        let variables = pod["spec"]["containers"][0]["env"].as_array().unwrap();
        variables.iter().find(|variable| variable["name"] == name).expect(name)["value"].clone()
    };
    let job = &first("CronJob")["spec"]["jobTemplate"]["spec"]["template"];
    assert_eq!(job["metadata"]["annotations"]["footprint/prices.toml"], "edge_storage = 1");
    assert_eq!([variable(job, "FD_LOG"), variable(job, "FD_DATE")], ["debug", "yesterday"]);

    let executor = &first("Deployment")["spec"]["template"];
    assert_eq!(first("Deployment")["spec"]["selector"]["matchLabels"]["team"], Value::Null);
    for (path, expected) in [
        ("/metadata/labels/team", "edge"),
        ("/metadata/labels/azure.workload.identity~1use", "true"),
        ("/metadata/annotations/a", "b"),
        ("/spec/priorityClassName", "batch"),
        (
            "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/topologyKey",
            "zone",
        ),
        ("/spec/containers/0/resources/requests/ephemeral-storage", "3Gi"),
        ("/spec/containers/0/volumeMounts/2/mountPath", "/more"),
    ] {
        assert_eq!(executor.pointer(path).expect(path), expected);
    }
    assert_eq!(variable(executor, "FD_SCRATCH_LIMIT"), "3Gi");
    assert_eq!(variable(executor, "GOOGLE_APPLICATION_CREDENTIALS"), "/secrets/gcs/key.json");

    for (limit, room) in [("2500M", "2500M"), ("0.5Ti", "3Gi")] {
        let flags =
            format!("-f values.yaml --set executors.resources.limits.ephemeral-storage={limit}");
        let variable = format!(r#""FD_SCRATCH_LIMIT","value":"{room}""#);
        assert!(apply(&sandbox, &flags).json().to_string().contains(&variable), "{limit}");
    }
    apply(&sandbox, "-f values.yaml --set commonLabels=null,job.files=null,job.env=null,executors.podLabels=null").ok();

    let chart = project().join("deploy/chart");
    let monitor =
        "-f values.yaml --set podMonitor.enabled=true --show-only templates/pod-monitor.yaml";
    sandbox
        .ok(&format!("helm template test '{}' {monitor}", chart.display()))
        .says(&["port: metrics"]);
}
