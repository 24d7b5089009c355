# The two pods of each group replica share one device. A surge replica gets a claim of its own.
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: sharing
spec:
  replicas: 1
  template:
    resourceClaimTemplates:
      - name: gpu
        templateSpec:
          spec:
            devices:
              requests:
                - name: gpu
                  exactly: {deviceClassName: gpu.example.com}
    podCliqueScalingGroups:
      - name: model
        cliqueNames: [engine]
        replicas: 2
        rollingUpdate: {maxSurge: 1}
        resourceSharing:
          - {name: gpu, scope: PerReplica}
    cliques:
      - name: engine
        spec:
          roleName: engine
          replicas: 2
          podSpec:
            containers:
              - name: engine
                image: example.com/llm:v1
                readinessProbe:
                  httpGet: {path: /health, port: 8000}
