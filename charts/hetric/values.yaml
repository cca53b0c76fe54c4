# No image is published. Build and push one as docs/deployment.md says.
image:
  repository: localhost/hetric
  tag: ""  # By default the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# The first pod's networks. Each item is what a network's file holds:
#   - name: lab
#     uplink: {cells: [{name: cell-1}]}
networks: []

# More pods, each with its own Service and volume. A name has up to 11 lower-case letters and digits. A shard may set
# `networks`, `nodePort`, `clientAddress`, `resources` and `nodeSelector`:
#   east:
#     networks: [{name: roof, pricing: {}}]
shards: {}

security:
  # False turns off TLS and tokens, so that whoever can reach a pod can steer the radio.
  enabled: true
  # A Secret with ca.crt, tls.crt, tls.key, admin-token and station-token. By default the chart makes one.
  existingSecret: ""
  # The name that the chart's own clients expect in the certificate. By default SERVICE.NAMESPACE.svc.
  serverName: ""
  # More names and addresses for the generated certificate, such as those that radios outside the cluster dial.
  dnsNames: []
  ipAddresses: []
  # Tokens that may drive only some networks. {east: [roof, lab]} adds the key station-token-east to the Secret, which
  # an existing Secret must have too. station-token may drive every network.
  stations: {}
  # The Secret's key whose token Prometheus sends. By default metrics-token, or station-token in an existing Secret.
  metricsTokenKey: ""
  # True serves the metrics over plain HTTP with no token, for a scraper that cannot send one.
  openMetrics: false

server:
  checkpointSeconds: 10
  # The limit on a pod's learners. Beyond them the pod needs 250 MiB, and room for six copies of a network while that
  # network is changed. The volume needs twice this, and room for what is shelved.
  maxLearnerMib: 512
  logLevel: info
  extraArgs: []
  extraEnv: []  # For every container.

# Kubernetes cannot change these once a pod exists.
persistence:
  enabled: true  # False loses all learning with the pod.
  size: 2Gi
  storageClass: null  # Null is the cluster's default, and "" is no class.

# There is no CPU limit, because throttling would stall a slot for tens of milliseconds.
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 2Gi}

# A second Service for each pod, for radios outside the cluster. It carries gRPC, and never the metrics.
external:
  enabled: false
  type: NodePort  # Or LoadBalancer.
  nodePort: null  # The first pod's. Null lets Kubernetes choose.
  trafficPolicy: Cluster  # Local saves a hop and keeps the caller's address, but answers only on the pod's node.
  sourceRanges: []  # LoadBalancer: the CIDRs that may connect.
  annotations: {}

# Lets in the release's own pods and these NetworkPolicy peers, and lets the controller call nobody.
networkPolicy:
  enabled: false
  clients: []  # May reach gRPC.
  scrapers: []  # May reach the metrics.

# This and the next need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  thresholds: {}  # By alert, such as {HetricDelayHigh: 0.05}. files/alerts.yaml has the defaults.
  disabled: []  # Names of alerts to leave out.

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# Emulated radios that run in real time. `scenario` is a bundled name, or a mapping with what a scenario's file holds.
# An item may also set `shard`, `network`, `policy` and `slots`:
#   - {name: uplink, scenario: light}
emulators: []

# Where `helm test` and the emulators dial the first pod, as host:port. By default its Service. Give the external
# address to try the path that radios take.
clientAddress: ""

# For the emulators, `helm test` and the check before an upgrade.
clientResources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
fullnameOverride: ""
