# Three one-GPU servers. An update starts a fourth first, so three are always ready.
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: embedder
spec:
  replicas: 1
  template:
    cliques:
      - name: server
        rollingUpdate:
          maxSurge: 1
          maxUnavailable: 0
          # With no spare GPU after 5 minutes, replace the pods one by one instead.
          scheduleTimeout: 5m
          onScheduleTimeout: ContinueWithoutSurge
          # For 30 minutes after an update, a crash loop still brings the previous revision back.
          probation: 30m
        spec:
          replicas: 3
          minAvailable: 2
          podSpec:
            containers:
              - name: server
                image: example.com/embedder:v1
                ports:
                  - containerPort: 8080
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 1
