apiVersion: v2
name: tidegate
description: Updates model servers and GPU gangs with canary traffic and surge replicas.
type: application
version: 0.1.0
appVersion: 0.1.0
annotations:
  artifacthub.io/license: Apache-2.0
