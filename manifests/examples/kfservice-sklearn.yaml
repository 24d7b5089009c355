apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: iris
spec:
  default:
    scikitlearn:
      modelUri: pvc://models/iris/v1
