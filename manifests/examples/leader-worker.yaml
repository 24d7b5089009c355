# A model that spans three pods, in two replicas. Each replica is placed and updated as one.
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: llm
spec:
  replicas: 1
  template:
    podCliqueScalingGroups:
      - name: model
        cliqueNames: [leader, worker]
        replicas: 2
        minAvailable: 1
        rollingUpdate:
          maxSurge: 1
          maxUnavailable: 0
          # A new replica that misses either deadline aborts the update, and the old ones serve on.
          scheduleTimeout: 10m
          readyTimeout: 20m
    cliques:
      - name: leader
        spec:
          replicas: 1
          podSpec:
            containers:
              - name: engine
                image: example.com/llm:v1
                args: [--role=leader, --world-size=$(GROVE_PCSG_TEMPLATE_NUM_PODS)]
                ports:
                  - containerPort: 8080
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 2
      - name: worker
        spec:
          replicas: 2
          podSpec:
            containers:
              - name: engine
                image: example.com/llm:v1
                args:
                  - --role=worker
                  - --rank=$(GROVE_PCSG_POD_INDEX)
                  - --leader=$(GROVE_PCSG_NAME)-$(GROVE_PCSG_INDEX)-leader-0.$(GROVE_HEADLESS_SERVICE)
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 2
