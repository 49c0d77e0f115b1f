apiVersion: v2
name: footprint
description: A scheduler, executors and SQL jobs that size caches from request logs
version: 0.3.0
appVersion: 0.3.0
# It is the first to have a CronJob's time zone and a budget that lets broken pods go.
kubeVersion: ">=1.27.0-0"
