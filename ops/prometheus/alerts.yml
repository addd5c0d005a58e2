# Every web process reports the same figures, so the rules take max(), never sum(), across targets.
# docs/alerts.md says what to do about each alert.
groups:
  - name: webhooks
    rules:
      - alert: WebhooksMetricsMissing
        expr: absent(webhooks_processes)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The service cannot be scraped, so no other alert can fire

      - alert: WebhooksEmailStuck
        expr: max(webhooks_unsent_notices) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Emails to merchants or operators are not going out

      - alert: WebhooksDatabaseNotWritable
        expr: max(webhooks_database_writable) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: The database cannot store events

      - alert: WebhooksDispatcherStalled
        expr: max(webhooks_processes{role="dispatcher"}) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: No dispatcher is running

      - alert: WebhooksBeatStalled
        expr: max(webhooks_processes{role="beat"}) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Beat has stalled

      # Without beat a worker has no jobs to show that it is alive.
      - alert: WebhooksWorkerStalled
        expr: >
          max(webhooks_processes{role="worker"}) == 0
          and max(webhooks_processes{role="beat"}) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: No worker is running jobs

      - alert: WebhooksTasksUnread
        expr: max(webhooks_unread_sources{kind="redis_list"}) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Publish tasks are in a list that we do not read

      - alert: WebhooksKafkaTopicUnread
        expr: max(webhooks_unread_sources{kind="kafka_topic"}) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: A Kafka topic cannot be read

      - alert: WebhooksKafkaStalled
        expr: max(webhooks_processes{role="kafka"}) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: No Kafka consumer is running

      - alert: WebhooksKafkaLagging
        expr: max(webhooks_kafka_lag) >= 10000
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: Kafka records are waiting

      - alert: WebhooksOutboxUnread
        expr: max(webhooks_unread_sources{kind="outbox"}) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: An outbox cannot be read

      - alert: WebhooksOutboxStalled
        expr: max(webhooks_processes{role="outbox"}) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: No outbox reader is running

      - alert: WebhooksOutboxLagging
        expr: max by (outbox) (webhooks_outbox_lag_seconds) >= 60
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: An outbox is behind

      - alert: WebhooksJobStopped
        expr: max(webhooks_stopped_jobs) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: A recurring job is not running

      - alert: WebhooksPartitionsBehind
        expr: max(webhooks_partition_faults) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: A day's partitions could not be made or dropped

      # The counter tells of an outage during which the service could not be scraped either.
      - alert: WebhooksOwnOutage
        expr: max(webhooks_own_outage) > 0 or max(increase(webhooks_own_outages_total[10m])) > 0
        labels:
          severity: critical
        annotations:
          summary: An outage of ours keeps webhooks from merchants

      - alert: WebhooksAttemptsReduced
        expr: max(increase(webhooks_reduced_attempts_total[1h])) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: The database refused the details of an attempt

      - alert: WebhooksKeysUnavailable
        expr: max(webhooks_key_faults) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Vault or an encryption key is unavailable

      - alert: WebhooksServiceLevelMissed
        expr: >
          max(rate(webhooks_first_attempt_latency_seconds_bucket{le="60.0"}[10m]))
          / max(rate(webhooks_first_attempt_latency_seconds_count[10m])) < 0.99
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: First attempts are late

      - alert: WebhooksDeliveriesOverdue
        expr: max(webhooks_oldest_due_age_seconds) > 600
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: Deliveries are overdue

      - alert: WebhooksStopInForce
        expr: max(webhooks_oldest_stop_age_seconds) >= 900
        labels:
          severity: critical
        annotations:
          summary: A stop has been in force for 15 minutes

      - alert: WebhooksEndpointNearingSuspension
        expr: max(webhooks_endpoints_nearing_suspension) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: An endpoint is nearing suspension

      - alert: WebhooksDeadLetters
        expr: max(webhooks_dead_letters_unreplayed) >= max(webhooks_dead_letters_alert_threshold)
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: Dead letters are piling up

      - alert: WebhooksPublishesRejected
        expr: max(webhooks_recent_rejected_publishes) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: Published events were rejected

      - alert: WebhooksVersionNotSupplied
        expr: max(increase(webhooks_versions_not_supplied_total[1h])) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: Endpoints got a lower version than their own

      - alert: WebhooksVersionMissed
        expr: max(increase(webhooks_versions_missed_total[1h])) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Endpoints missed events for lack of a version

      # At least 10 in 10 minutes, and over three times the rate of the 6 hours before.
      - alert: WebhooksInboundRejectionsRising
        expr: >
          sum(max by (reason) (increase(webhooks_inbound_rejected_total{reason!="failed"}[10m])))
          >= 10
          unless
          sum(max by (reason) (rate(webhooks_inbound_rejected_total{reason!="failed"}[10m])))
          <= 3 * sum(max by (reason) (
            rate(webhooks_inbound_rejected_total{reason!="failed"}[6h] offset 10m)
          ))
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: More inbound webhooks are being rejected

      - alert: WebhooksInboundFailing
        expr: max(increase(webhooks_inbound_rejected_total{reason="failed"}[1h])) >= 3
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Inbound webhooks are failing on our side

      - alert: WebhooksInboundUnfit
        expr: max(webhooks_inbound_unfit) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Inbound webhooks do not fit their rule

      - alert: WebhooksInboundUnknownVersion
        expr: max(increase(webhooks_inbound_unknown_versions_total[1h])) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: An inbound signature has an unknown version

      - alert: WebhooksInboundAwaitingReview
        expr: max(webhooks_inbound_in_review) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: Late inbound webhooks are waiting for review
