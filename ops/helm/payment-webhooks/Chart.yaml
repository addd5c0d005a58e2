apiVersion: v2
name: payment-webhooks
description: Delivers signed payment webhooks. PostgreSQL and Redis stay outside this chart.
type: application
version: 0.3.0
kubeVersion: ">=1.27.0-0"
