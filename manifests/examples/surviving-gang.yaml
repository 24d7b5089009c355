# Two gangs that move before a node is drained, and restart whole when one of their pods fails.
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: sturdy
spec:
  replicas: 1
  template:
    podCliqueScalingGroups:
      - name: model
        cliqueNames: [leader, worker]
        replicas: 2
        restartPolicy: RecreateGroupOnPodRestart
        rollingUpdate:
          maxSurge: 1
          onNodeDrain: Surge
    cliques:
      - name: leader
        spec:
          podSpec:
            containers:
              - name: engine
                image: example.com/llm:v1
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 2
      - name: worker
        spec:
          podSpec:
            containers:
              - name: engine
                image: example.com/llm:v1
                readinessProbe:
                  httpGet: {path: /health, port: 8080}
                resources:
                  limits:
                    nvidia.com/gpu: 2
