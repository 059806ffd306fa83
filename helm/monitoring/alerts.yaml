# Each alert has its remedy in docs/operations.md.
groups:
  - name: coview
    rules:
      - alert: CoviewRegionDown
        expr: |
          max by (region) (coview_ready) == 0
          or (group by (region) (max_over_time(coview_ready[1d])) unless group by (region) (coview_ready))
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "No replica of {{ $labels.region }} answers."

      - alert: CoviewCalendarStale
        expr: max by (region) (coview_calendar_stale and coview_ready == 1) == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "The calendar of {{ $labels.region }} is behind Kafka."

      - alert: CoviewCallsFailing
        expr: |
          sum by (region) (rate(coview_request_duration_seconds_count{code=~"UNAVAILABLE|INTERNAL"}[5m]))
            / sum by (region) (rate(coview_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Over 1% of calls fail in {{ $labels.region }}."

      - alert: CoviewOverloaded
        expr: |
          sum by (region) (rate(coview_request_duration_seconds_count{code="RESOURCE_EXHAUSTED"}[5m]))
            / sum by (region) (rate(coview_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.region }} sheds over 1% of calls."

      - alert: CoviewSlowStrips
        expr: |
          histogram_quantile(0.99, sum by (region, le) (
            rate(coview_request_duration_seconds_bucket{method="GetSimilarListings"}[5m])
          )) > 0.05
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "The slowest 1% of strips in {{ $labels.region }} take over 50 ms."

      - alert: CoviewShortStrips
        expr: |
          sum by (region) (rate(coview_short_strips_total[15m]))
            / sum by (region) (rate(coview_eligible_listings_count[15m])) > 0.25
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "Over a quarter of the strips in {{ $labels.region }} are short."

      - alert: CoviewConsumerBehind
        expr: sum by (region) (coview_consumer_lag_events) > 10000
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The consumers of {{ $labels.region }} are over 10,000 events behind."

      - alert: CoviewDeadLetters
        expr: sum by (region) (increase(coview_dead_letters_total[15m])) > 0
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.region }} met an unreadable event, and withholds its listing."

      - alert: CoviewExportOld
        expr: |
          max by (region) (coview_export_age_seconds)
            > min by (region) (coview_kafka_retention_seconds) / 2
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "The export in {{ $labels.region }} is older than half of Kafka's retention."

      - alert: CoviewReleaseRefused
        expr: max by (region) (coview_release_refused) == 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.region }} cannot load the current release, and serves an older one."

      - alert: CoviewStripsNotLogged
        expr: |
          sum by (region) (increase(coview_strips_dropped_total[15m])) > 0
          or sum by (region) (increase(coview_strip_archive_failures_total[15m])) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Strips of {{ $labels.region }} are not reaching the log."

      - alert: CoviewVisitorsNotStored
        expr: sum by (region) (increase(coview_visitor_failures_total[5m])) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Feed histories, and their erasures, are not reaching {{ $labels.region }}."

      - alert: CoviewHousekeepingFailing
        expr: sum by (region) (increase(coview_housekeeping_failures_total[10m])) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "Erasure or retention keeps failing in {{ $labels.region }}."
