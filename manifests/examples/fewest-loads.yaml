# Four copies of a model that is slow to load. With room for two more, an update takes two loads.
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: quick
spec:
  replicas: 4
  updateStrategy:
    maxConcurrentReplicas: 2
  template:
    cliques:
      - name: engine
        rollingUpdate:
          maxSurge: 1
          keepSurge: true # the surge pod stays, so a pod's index may be 0 or 1
        spec:
          replicas: 1
          podSpec:
            containers:
              - name: engine
                image: example.com/llm:v1
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 4
