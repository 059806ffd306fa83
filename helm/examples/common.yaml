# What both regions share. Give this file first, then the region's own.
store: s3://marketplace-coview/store
kafka: kafka-1.example.com:9093,kafka-2.example.com:9093,kafka-3.example.com:9093

settings:
  kafka_tls: true
  kafka_sasl: SCRAM-SHA-512
  kafka_username: coview
  listings: [s3://marketplace-exports/latest/listings.parquet]
  blocks: [s3://marketplace-exports/latest/blocks.parquet]
  interactions: [s3://marketplace-exports/interactions/*.parquet]
  as_of_file: s3://marketplace-exports/latest/as-of.txt

env:
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector.monitoring:4317
  OTEL_METRICS_EXPORTER: none

secrets:
  access: coview-access
  services: coview-services
  tls: coview-tls

networkPolicy:
  callers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: web }
    # The other region's web tier, through an internal load balancer.
    - ipBlock: { cidr: 10.0.0.0/8 }
