apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: llm
spec:
  rollout:
    maxSurge: 1
    scheduleTimeout: 5m
  default:
    minReplicas: 2
    maxReplicas: 2
    gang:
      serve: {clique: leader, port: 8000}
      template:
        cliques:
          - name: leader
            spec:
              roleName: leader
              podSpec:
                containers:
                  - name: engine
                    image: example.com/engine:v1
                    readinessProbe:
                      httpGet: {path: /health, port: 8000}
                    resources:
                      limits: {nvidia.com/gpu: 8}
          - name: worker
            spec:
              roleName: worker
              podSpec:
                containers:
                  - name: engine
                    image: example.com/engine:v1
                    readinessProbe:
                      httpGet: {path: /health, port: 8000}
                    resources:
                      limits: {nvidia.com/gpu: 8}
