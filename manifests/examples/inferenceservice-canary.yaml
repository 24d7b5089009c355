# Needs manifests/inferenceservice. The first model that is applied gets all traffic. Change
# storageUri, and the new one gets 10% until you remove canaryTrafficPercent or promote it.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
spec:
  predictor:
    canaryTrafficPercent: 10
    maxReplicas: 5
    model:
      modelFormat: {name: sklearn}
      storageUri: pvc://models/iris/v1
  rollout:
    maxSurge: 1
    analysis: {}
