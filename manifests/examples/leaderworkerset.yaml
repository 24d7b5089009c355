# Needs `kubectl apply --server-side --force-conflicts -k manifests/leaderworkerset`.
#
# One group of two nodes. With a surge, an update starts a second group before it stops this one.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: chat
spec:
  replicas: 1
  rolloutStrategy:
    rollingUpdateConfiguration:
      maxSurge: 1
      maxUnavailable: 0
      # These are Tidegate's.
      readyTimeout: 20m
      onNodeDrain: Surge
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        containers:
          - name: engine
            image: registry.example.com/engine:v1
            args: [--leader=$(LWS_LEADER_ADDRESS), --rank=$(LWS_WORKER_INDEX)]
            readinessProbe:
              httpGet: {path: /health, port: 8000}
            resources:
              limits:
                nvidia.com/gpu: 8
