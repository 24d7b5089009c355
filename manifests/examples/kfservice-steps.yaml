# Change the image, and the new revision is mirrored to, tried on a growing share, and judged.
apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: ranker
spec:
  default:
    minReplicas: 4
    maxReplicas: 4
    custom:
      container:
        image: example.com/ranker:v1
        readinessProbe:
          httpGet: {path: /health, port: 8080}
  rollout:
    maxSurge: 1
    steps:
      - {mirror: 20, duration: 2m}
      - {traffic: 5}
      - {traffic: 25, duration: 10m}
      - {traffic: 50, pause: true}
    analysis: {}
    keepPrevious: 10m
