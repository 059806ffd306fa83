# One release is one region. Redis, Kafka and the bucket are yours to provide.

image:
  repository: coview
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

region: main
# The store and Kafka are the same in every region. Redis is each region's own.
store: s3://coview/store
# Its topics, and what each needs, are listed in docs/kafka.md.
kafka: kafka:9092
# With maxmemory-policy noeviction, and with persistence if you use the feed.
# Behind Sentinel: redis+sentinel://HOST:26379,HOST:26379/NAME/0
redis: redis://redis:6379/0

# Further keys of coview.toml, for every command. Secrets belong below.
settings:
  # Each look is four requests to the bucket, from every worker.
  release_poll_seconds: 10
# Plain variables for every pod, such as AWS_ENDPOINT_URL and OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

# The names of Secrets that you create.
secrets:
  # With the keys read-token and write-token, each one token or several with commas between.
  access: coview-access
  # Its keys become variables: COVIEW_REDIS_PASSWORD, COVIEW_DATABASE, AWS_ACCESS_KEY_ID...
  services: ""
  # Its keys become files in /etc/coview-files, for settings such as kafka_ca and redis_ca.
  files: ""
  # A kubernetes.io/tls Secret for the server.
  tls: ""

# Require of callers a certificate signed by the ca.crt in the TLS Secret.
mutualTls: false
# Serve with no access Secret, for example behind a service mesh.
allowAnonymous: false

# "::" in an IPv6 cluster.
listenAddress: 0.0.0.0

server:
  # Used when autoscaling is off.
  replicas: 3
  # Each uses one core, so keep the CPU request equal to it.
  workers: 1
  ports:
    grpc: 50051
    http: 8080
    health: 50052
    metrics: 9464
  service:
    type: ClusterIP
    annotations: {}
  autoscaling:
    enabled: true
    minReplicas: 3
    maxReplicas: 12
    cpuPercent: 50
  maxUnavailable: 1
  # No CPU limit: throttling would show in the slowest strips.
  resources:
    requests: { cpu: "1", memory: 2Gi, ephemeral-storage: 10Gi }
    limits: { memory: 6Gi }

consumer:
  replicas: 2
  ports:
    metrics: 9464
  maxUnavailable: 1
  resources:
    requests: { cpu: 250m, memory: 512Mi, ephemeral-storage: 1Gi }
    limits: { memory: 2Gi }

# One region needs to run these. Their inputs are named in `settings`. Schedules are in UTC.
# A job starts as many threads as its CPU limit, or else its request, unless settings.threads says.
build:
  enabled: false
  schedule: "0 3 * * 1"
  deadlineSeconds: 14400
  resources:
    requests: { cpu: "2", memory: 8Gi, ephemeral-storage: 30Gi }
    limits: { memory: 12Gi }

reconcile:
  enabled: false
  schedule: "0 5 * * *"
  deadlineSeconds: 7200
  resources:
    requests: { cpu: "1", memory: 4Gi, ephemeral-storage: 10Gi }
    limits: { memory: 8Gi }

prune:
  enabled: false
  schedule: "0 8 * * *"
  deadlineSeconds: 1800
  resources:
    requests: { cpu: 100m, memory: 256Mi, ephemeral-storage: 100Mi }
    limits: { memory: 1Gi }

networkPolicy:
  enabled: true
  # Who may call the server. By default, the pods of this namespace.
  callers:
    - podSelector: {}
  # Who may read metrics.
  scrapers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  # Egress rules besides DNS. With none, egress is open.
  egress: []

monitoring:
  # A PodMonitor and a PrometheusRule, for the Prometheus Operator.
  prometheusOperator: false
  # A ConfigMap that Grafana's sidecar loads.
  dashboard: false
  labels: {}

# Further volumes for every pod, written as in a pod's spec. `server`, `consumer` and each job take
# these two keys too, for their own pods, and also `scratch`. That is the volume for downloads and
# temporary files, by default an emptyDir on the node's disk:
#
#   build:
#     scratch:
#       ephemeral:
#         volumeClaimTemplate:
#           spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 200Gi } } }
volumes: []
volumeMounts: []

serviceAccountAnnotations: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
