apiVersion: v2
name: footprint
description: A scheduler, executors and SQL jobs that size caches from request logs
version: 0.1.0
appVersion: 0.1.0
