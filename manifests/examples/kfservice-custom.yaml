apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: ranker
  annotations:
    autoscaling.knative.dev/target: "8"
spec:
  default:
    minReplicas: 1
    maxReplicas: 10
    custom:
      container:
        image: example.com/ranker:v1
        ports: [{containerPort: 9000}]
        readinessProbe:
          httpGet: {path: /ready, port: 9000}
          periodSeconds: 1
