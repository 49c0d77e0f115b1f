image:
  # Built from deploy/Dockerfile. The tag defaults to the chart's appVersion.
  repository: footprint
  tag: ""
  pullSecrets: []

tls:
  # A Secret with ca.crt, tls.crt and tls.key, as cert-manager makes. The certificate must be valid
  # for serverName, both as a server and as a client. A renewal needs no restart.
  secret: ""
  serverName: footprint
# Without TLS: whoever reaches a pod can read the logs.
insecure: false

# The scheduler gets nothing of s3, gcs or azure.
s3:
  endpoint: ""
  region: ""
  # The bucket of bare keys in variables such as S3_PREFIX.
  bucket: ""
  # A Secret with access-key and secret-key.
  credentialsSecret: ""
  # The same, for outputs, if they need others.
  outputCredentialsSecret: ""
  # A Secret with encryption_keys.json.
  keysSecret: ""
  # A Secret with ca.crt, for a store with a private authority.
  caSecret: ""
  # Get credentials from the service account's role, by IRSA or EKS Pod Identity.
  useRole: false

gcs:
  endpoint: ""
  # A Secret with key.json, a service account's key.
  credentialsSecret: ""
  # Get credentials by Workload Identity.
  useRole: false

azure:
  account: ""
  endpoint: ""
  # A Secret with either key or sas-token.
  credentialsSecret: ""
  # Get credentials by Workload Identity.
  useRole: false

# For the executors and the job.
serviceAccount:
  # With create, it defaults to RELEASE-footprint. Without, it names one that exists.
  name: ""
  create: false
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

data:
  # A PersistentVolumeClaim that every pod can mount, for logs or results on disk. It is at /data.
  # Its owners are never changed, so the pods' user or one of their supplementalGroups needs access.
  claim: ""

logLevel: info
# For every object and pod.
commonLabels: {}

scheduler:
  # The next port has the probes and the metrics.
  port: 50050
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 4Gi}
  # More variables, by name, and more arguments.
  env: {}
  extraArgs: []
  # From here on, each goes into the pod as it is.
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  extraVolumes: []
  extraVolumeMounts: []

executors:
  # With null, the chart sets no number, and an autoscaler may own it.
  replicas: 2
  # Tasks at once in each. With null, one for each CPU that it requests.
  slots: null
  port: 50060
  # An executor uses up to 70% of its memory limit, shared among its slots. It requests the whole limit.
  resources:
    requests: {cpu: "1"}
    limits: {memory: 2Gi}
  # A volume for shuffle files and spills. An emptyDir's sizeLimit is also the pod's request for
  # ephemeral-storage, and the executor's --scratch-limit. One in memory counts toward the memory limit.
  scratch:
    emptyDir: {sizeLimit: 10Gi}
  # Each executor that a drain takes loses its work, so drains take only so many at once.
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  env: {}
  extraArgs: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  extraVolumes: []
  extraVolumeMounts: []

job:
  # Runs once for each install or upgrade. One that still runs is kept, and no second is started
  # unless it would differ from that.
  enabled: false
  sql: ""
  # The values of its $parameters.
  set: {}
  # Another command in place of the SQL, such as [compute, --overwrite], and its variables.
  args: []
  env: {}
  # For either.
  extraArgs: []
  # Files for the command, by name, such as prices.toml. They are in /job, and may have 250 KiB in all.
  files: {}
  # It waits for so many executors before it cuts up its work. With null, for executors.replicas.
  waitForExecutors: null
  # How long it waits for those, and for the scheduler.
  clusterWait: 5m
  # It is tried again so many times, but never after a wrong call.
  backoffLimit: 2
  # All its tries together may take so long. With null there is no deadline.
  activeDeadlineSeconds: 43200
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  # A volume for its results, until they are written.
  scratch:
    emptyDir: {sizeLimit: 5Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  extraVolumes: []
  extraVolumeMounts: []

cronJob:
  # Runs the job above on a schedule. In its arguments and variables, {date} is yesterday in UTC.
  enabled: false
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  # A night that cannot start within so long is skipped. Each try works out {date} anew, so this and
  # job.activeDeadlineSeconds must together end before midnight in UTC, whatever the time zone.
  startingDeadlineSeconds: 21600
  suspend: false

podMonitor:
  # It needs the Prometheus Operator.
  enabled: false
  interval: 30s
  # Such as the label by which your Prometheus selects its monitors.
  labels: {}

networkPolicy:
  enabled: true
  # Peers, beyond this release's own pods, that may submit jobs.
  submitters: []
  # Peers that may read the metrics; none means any.
  monitors: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  # Left out of any pod that mounts data.claim, since the kubelet would give that group all its files.
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
