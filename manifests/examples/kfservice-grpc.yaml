apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: speech
  annotations:
    autoscaling.knative.dev/target: "8"
spec:
  default:
    maxReplicas: 10
    custom:
      container:
        image: example.com/speech:v1
        ports: [{name: grpc, containerPort: 50051}]
        readinessProbe:
          grpc: {port: 50051}
          periodSeconds: 1
