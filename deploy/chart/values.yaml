image:
  # Built from deploy/Dockerfile. The tag defaults to the chart's appVersion.
  repository: footprint
  tag: ""
  pullSecrets: []

tls:
  # A Secret with ca.crt, tls.crt and tls.key, as cert-manager makes. The certificate must be valid
  # for serverName, both as a server and as a client.
  secret: ""
  serverName: footprint
# Without TLS: whoever reaches a pod can read the logs.
insecure: false

# The scheduler gets none of these.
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

scheduler:
  # The next port has the probes and the metrics.
  port: 50050
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  # More variables, by name, and more arguments.
  env: {}
  extraArgs: []
  nodeSelector: {}
  tolerations: []

executors:
  replicas: 2
  slots: 2
  port: 50060
  # An executor uses up to 70% of its memory limit, shared among its slots. It requests the whole limit.
  resources:
    requests: {cpu: "2"}
    limits: {memory: 8Gi}
  # For shuffle files and spills.
  scratch:
    emptyDir: {sizeLimit: 100Gi}
  env: {}
  extraArgs: []
  nodeSelector: {}
  tolerations: []

job:
  # Runs once for each install or upgrade.
  enabled: false
  sql: ""
  # The values of its $parameters.
  set: {}
  # Another command in place of the SQL, such as [compute, --overwrite], and its variables.
  args: []
  env: {}
  # For either.
  extraArgs: []
  # How long it waits for the scheduler and the first executor.
  clusterWait: 5m
  backoffLimit: 2
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  scratch:
    emptyDir: {sizeLimit: 20Gi}
  nodeSelector: {}
  tolerations: []

cronJob:
  # Runs the job above on a schedule.
  enabled: false
  schedule: "0 3 * * *"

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
