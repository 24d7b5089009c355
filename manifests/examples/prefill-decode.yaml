# Disaggregated serving: a frontend, and prefill and decode groups that scale apart.
# An update advances the two groups together, so old and new each have a partner to talk to.
# Change all the images at once: each frontend then finds only the engines of its own revision.
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: chat
spec:
  replicas: 1
  template:
    cliqueStartupType: CliqueStartupTypeExplicit
    podCliqueScalingGroups:
      - name: prefill
        cliqueNames: [prefill-leader, prefill-worker]
        replicas: 2
        rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
      - name: decode
        cliqueNames: [decode-leader, decode-worker]
        replicas: 2
        rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    cliques:
      - name: frontend
        rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
        spec:
          replicas: 2
          minAvailable: 1
          startsAfter: [prefill-leader, decode-leader]
          podSpec:
            containers:
              - name: frontend
                image: example.com/chat-frontend:v1
                args: [--engines=$(TIDEGATE_REVISION_SERVICE)]
                ports:
                  - containerPort: 8080
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
      - name: prefill-leader
        spec:
          replicas: 1
          podSpec:
            containers:
              - name: engine
                image: example.com/chat-engine:v1
                args: [--phase=prefill, --role=leader]
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 1
      - name: prefill-worker
        spec:
          replicas: 1
          podSpec:
            containers:
              - name: engine
                image: example.com/chat-engine:v1
                args: [--phase=prefill, --role=worker]
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 1
      - name: decode-leader
        spec:
          replicas: 1
          podSpec:
            containers:
              - name: engine
                image: example.com/chat-engine:v1
                args: [--phase=decode, --role=leader]
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 1
      - name: decode-worker
        spec:
          replicas: 1
          podSpec:
            containers:
              - name: engine
                image: example.com/chat-engine:v1
                args: [--phase=decode, --role=worker]
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 1
