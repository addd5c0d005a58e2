# promtool test rules alerts.test.yml
rule_files:
  - alerts.yml
evaluation_interval: 15s

tests:
  - name: a failed scrape is an alert of its own
    interval: 1m
    input_series:
      - series: webhooks_processes{role="beat"}
        values: 1 1 stale
    alert_rule_test:
      - {eval_time: 3m, alertname: WebhooksMetricsMissing, exp_alerts: []}
      - eval_time: 5m
        alertname: WebhooksMetricsMissing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The service cannot be scraped, so no other alert can fire

  - name: losing one dispatcher of two is no alert, and losing both is one however many targets say so
    interval: 1m
    input_series:
      - series: webhooks_processes{role="dispatcher", instance="a"}
        values: 2 1 1 0 0 1
      - series: webhooks_processes{role="dispatcher", instance="b"}
        values: 2 1 1 0 0 1
    alert_rule_test:
      - {eval_time: 2m, alertname: WebhooksDispatcherStalled, exp_alerts: []}
      - eval_time: 4m
        alertname: WebhooksDispatcherStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No dispatcher is running
      - {eval_time: 5m, alertname: WebhooksDispatcherStalled, exp_alerts: []}

  - name: a worker is blamed only while beat gives it jobs
    interval: 1m
    input_series:
      - series: webhooks_processes{role="beat"}
        values: 1 0 0 1 1 1
      - series: webhooks_processes{role="worker"}
        values: 1 0 0 0 0 1
    alert_rule_test:
      - eval_time: 2m
        alertname: WebhooksBeatStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Beat has stalled
      - {eval_time: 2m, alertname: WebhooksWorkerStalled, exp_alerts: []}
      - {eval_time: 4m, alertname: WebhooksBeatStalled, exp_alerts: []}
      - eval_time: 4m
        alertname: WebhooksWorkerStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is running jobs
      - {eval_time: 5m, alertname: WebhooksWorkerStalled, exp_alerts: []}

  - name: 99.5% within a minute meets the service level, and 98.5% does not
    interval: 1m
    input_series:
      - series: webhooks_first_attempt_latency_seconds_count
        values: 0+1000x40
      - series: webhooks_first_attempt_latency_seconds_bucket{le="60.0"}
        values: 0+995x20 20885+985x19
    alert_rule_test:
      - {eval_time: 20m, alertname: WebhooksServiceLevelMissed, exp_alerts: []}
      - eval_time: 35m
        alertname: WebhooksServiceLevelMissed
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: First attempts are late

  - name: no traffic misses no service level
    interval: 1m
    input_series:
      - series: webhooks_first_attempt_latency_seconds_count
        values: 100x20
      - series: webhooks_first_attempt_latency_seconds_bucket{le="60.0"}
        values: 50x20
    alert_rule_test:
      - {eval_time: 15m, alertname: WebhooksServiceLevelMissed, exp_alerts: []}

  - name: deliveries are overdue after ten minutes
    interval: 1m
    input_series:
      - series: webhooks_oldest_due_age_seconds
        values: 0+60x15
    alert_rule_test:
      - {eval_time: 10m, alertname: WebhooksDeliveriesOverdue, exp_alerts: []}
      - eval_time: 12m
        alertname: WebhooksDeliveriesOverdue
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Deliveries are overdue

  - name: a stop is reported from its fifteenth minute until it is lifted
    interval: 1m
    input_series:
      - series: webhooks_oldest_stop_age_seconds
        values: 0+60x16 0
    alert_rule_test:
      - {eval_time: 14m, alertname: WebhooksStopInForce, exp_alerts: []}
      - eval_time: 15m
        alertname: WebhooksStopInForce
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A stop has been in force for 15 minutes
      - {eval_time: 17m, alertname: WebhooksStopInForce, exp_alerts: []}

  - name: one endpoint nearing suspension is enough
    interval: 1m
    input_series:
      - series: webhooks_endpoints_nearing_suspension
        values: 0 0 1 1
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksEndpointNearingSuspension, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksEndpointNearingSuspension
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An endpoint is nearing suspension

  - name: dead letters are held to the service's own threshold
    interval: 1m
    input_series:
      - series: webhooks_dead_letters_unreplayed
        values: 19 19 20 20 0
      - series: webhooks_dead_letters_alert_threshold
        values: 20x4
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksDeadLetters, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Dead letters are piling up
      - {eval_time: 4m, alertname: WebhooksDeadLetters, exp_alerts: []}

  - name: one rejected publish is enough
    interval: 1m
    input_series:
      - series: webhooks_recent_rejected_publishes
        values: 0 0 1 1
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksPublishesRejected, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksPublishesRejected
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Published events were rejected

  - name: one delivery in a lower version fires for an hour
    interval: 1m
    input_series:
      - series: webhooks_versions_not_supplied_total
        values: 0 0 1x70
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksVersionNotSupplied, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksVersionNotSupplied
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Endpoints got a lower version than their own
      - {eval_time: 65m, alertname: WebhooksVersionNotSupplied, exp_alerts: []}

  - name: steady inbound rejections are no alert, and a rise is
    interval: 1m
    input_series:
      - series: webhooks_inbound_rejected_total{reason="bad_signature"}
        values: 0+2x380 780+20x10
    alert_rule_test:
      - {eval_time: 380m, alertname: WebhooksInboundRejectionsRising, exp_alerts: []}
      - eval_time: 388m
        alertname: WebhooksInboundRejectionsRising
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More inbound webhooks are being rejected

  - name: one inbound failure is retried, and several are an alert
    interval: 1m
    input_series:
      - series: webhooks_inbound_rejected_total{reason="failed"}
        values: 0 1 1 1 1 1 1 1 1 1 4 4 4
    alert_rule_test:
      - {eval_time: 8m, alertname: WebhooksInboundFailing, exp_alerts: []}
      - eval_time: 12m
        alertname: WebhooksInboundFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Inbound webhooks are failing on our side

  - name: an email may wait for a few minutes, but not for a quarter of an hour
    interval: 1m
    input_series:
      - series: webhooks_unsent_notices
        values: 1x9 0 2x20
    alert_rule_test:
      - {eval_time: 20m, alertname: WebhooksEmailStuck, exp_alerts: []}
      - eval_time: 27m
        alertname: WebhooksEmailStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Emails to merchants or operators are not going out

  - name: a blip at Vault passes, and an outage is an alert until it ends
    interval: 15s
    input_series:
      - series: webhooks_key_faults
        values: 0 0 0 0 1 0 0 0 2x8 0x8
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksKeysUnavailable, exp_alerts: []}
      - eval_time: 4m
        alertname: WebhooksKeysUnavailable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Vault or an encryption key is unavailable
      - {eval_time: 5m, alertname: WebhooksKeysUnavailable, exp_alerts: []}

  - name: one unknown signature version is enough
    interval: 1m
    input_series:
      - series: webhooks_inbound_unknown_versions_total
        values: 0 0 1 1
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksInboundUnknownVersion, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksInboundUnknownVersion
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An inbound signature has an unknown version

  - name: a late delivery is an alert until it is reviewed
    interval: 1m
    input_series:
      - series: webhooks_inbound_in_review
        values: 0 0 1 1 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksInboundAwaitingReview, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksInboundAwaitingReview
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Late inbound webhooks are waiting for review
      - {eval_time: 4m, alertname: WebhooksInboundAwaitingReview, exp_alerts: []}

  - name: a full disk is an alert until there is room
    interval: 1m
    input_series:
      - series: webhooks_database_writable
        values: 1 1 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksDatabaseNotWritable, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksDatabaseNotWritable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The database cannot store events
      - {eval_time: 4m, alertname: WebhooksDatabaseNotWritable, exp_alerts: []}

  - name: a Kafka consumer falls behind and then stops
    interval: 1m
    input_series:
      - series: webhooks_kafka_lag
        values: 9999 9999 10000 10000 0 0
      - series: webhooks_processes{role="kafka"}
        values: 1 1 1 1 0 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksKafkaLagging, exp_alerts: []}
      - {eval_time: 3m, alertname: WebhooksKafkaStalled, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksKafkaLagging
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Kafka records are waiting
      - eval_time: 5m
        alertname: WebhooksKafkaStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Kafka consumer is running

  - name: an outbox cannot be read and falls behind, and then its reader stops
    interval: 1m
    input_series:
      - series: webhooks_unread_sources{kind="outbox"}
        values: 0 0 1 1 0 0
      - series: webhooks_outbox_lag_seconds{outbox="db:5432/shop"}
        values: 59 59 60 120 0 0
      - series: webhooks_processes{role="outbox"}
        values: 1 1 1 1 0 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksOutboxUnread, exp_alerts: []}
      - {eval_time: 1m, alertname: WebhooksOutboxLagging, exp_alerts: []}
      - {eval_time: 3m, alertname: WebhooksOutboxStalled, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksOutboxUnread
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: An outbox cannot be read
      - eval_time: 3m
        alertname: WebhooksOutboxLagging
        exp_alerts:
          - exp_labels: {severity: warning, outbox: "db:5432/shop"}
            exp_annotations:
              summary: An outbox is behind
      - eval_time: 5m
        alertname: WebhooksOutboxStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No outbox reader is running

  - name: a paused job is an alert until it is resumed
    interval: 1m
    input_series:
      - series: webhooks_stopped_jobs
        values: 0 0 1 1 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksJobStopped, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksJobStopped
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A recurring job is not running
      - {eval_time: 4m, alertname: WebhooksJobStopped, exp_alerts: []}

  - name: tasks that nobody reads are an alert until they are moved
    interval: 1m
    input_series:
      - series: webhooks_unread_sources{kind="redis_list"}
        values: 0 0 1 1 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksTasksUnread, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksTasksUnread
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Publish tasks are in a list that we do not read
      - {eval_time: 4m, alertname: WebhooksTasksUnread, exp_alerts: []}

  - name: a missing topic is an alert until it is made
    interval: 1m
    input_series:
      - series: webhooks_unread_sources{kind="kafka_topic"}
        values: 0 0 1 1 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksKafkaTopicUnread, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksKafkaTopicUnread
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A Kafka topic cannot be read
      - {eval_time: 4m, alertname: WebhooksKafkaTopicUnread, exp_alerts: []}

  - name: a missing partition is an alert until it is made
    interval: 1m
    input_series:
      - series: webhooks_partition_faults
        values: 0 0 1 1 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksPartitionsBehind, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksPartitionsBehind
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A day's partitions could not be made or dropped
      - {eval_time: 4m, alertname: WebhooksPartitionsBehind, exp_alerts: []}

  - name: our own outage is an alert at once
    interval: 1m
    input_series:
      - series: webhooks_own_outage
        values: 0 0 1 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksOwnOutage, exp_alerts: []}
      - eval_time: 2m
        alertname: WebhooksOwnOutage
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: An outage of ours keeps webhooks from merchants
      - {eval_time: 3m, alertname: WebhooksOwnOutage, exp_alerts: []}

  - name: so is one that fell between two scrapes
    interval: 1m
    input_series:
      - series: webhooks_own_outages_total
        values: 0 0 _ _ 1x20
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksOwnOutage, exp_alerts: []}
      - eval_time: 4m
        alertname: WebhooksOwnOutage
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: An outage of ours keeps webhooks from merchants
      - {eval_time: 20m, alertname: WebhooksOwnOutage, exp_alerts: []}

  - name: one reduced attempt is enough
    interval: 1m
    input_series:
      - series: webhooks_reduced_attempts_total
        values: 0 0 1 1
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksAttemptsReduced, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksAttemptsReduced
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The database refused the details of an attempt

  - name: one missed event is enough
    interval: 1m
    input_series:
      - series: webhooks_versions_missed_total
        values: 0 0 1 1
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksVersionMissed, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksVersionMissed
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Endpoints missed events for lack of a version

  - name: an event that does not fit its rule is an alert until it is handled
    interval: 1m
    input_series:
      - series: webhooks_inbound_unfit
        values: 0 0 1 1 0
    alert_rule_test:
      - {eval_time: 1m, alertname: WebhooksInboundUnfit, exp_alerts: []}
      - eval_time: 3m
        alertname: WebhooksInboundUnfit
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Inbound webhooks do not fit their rule
      - {eval_time: 4m, alertname: WebhooksInboundUnfit, exp_alerts: []}
